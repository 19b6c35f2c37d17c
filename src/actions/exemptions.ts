import { unique } from '../data/collections.ts';
import { dig, digList } from '../data/dig.ts';
import { marks } from '../kubernetes/builtins.ts';
import type { Manifest, ResourceType } from '../kubernetes/objects.ts';
import type { Cover, Interceptor } from '../model/admission.ts';
import { HOME_NAMESPACE } from '../model/rules.ts';
import { exclusionIds, removeExclusions } from './exclusions.ts';

interface Conditional {
  name?: string;
  matchConditions?: { name: string; expression: string }[];
}

/** The parts of a configuration that take match conditions: each webhook, or a policy's spec. */
const conditionals = (manifest: Manifest) =>
  ('webhooks' in manifest ? digList(manifest, 'webhooks') : [dig(manifest, 'spec') ?? {}]) as Conditional[];

export const conditionalFor = (manifest: Manifest, interceptor: Interceptor): Conditional | undefined =>
  conditionals(manifest).find(({ name }) => interceptor.kind === 'policy' || name === interceptor.name);

/** The ids of the loans whose markers or conditions a configuration carries. */
export function exemptionIds(manifest: Manifest): string[] {
  const names = conditionals(manifest).flatMap(({ matchConditions = [] }) => matchConditions.map(({ name }) => name));
  const ids = [...names, ...Object.keys(manifest.metadata.annotations ?? {})].filter((name) =>
    name.startsWith(marks.loan),
  );
  return unique([...ids.map((name) => name.slice(marks.loan.length).replace(/\..*/, '')), ...exclusionIds(manifest)]);
}

/** The configuration without one loan's exemption, or without all. What others changed meanwhile stays. */
export function withoutExemptions(original: Manifest, id?: string): Manifest {
  const manifest = structuredClone(original);
  const isOurs = (name: string) => (id ? name.replace(/\..*/, '') === marks.loan + id : name.startsWith(marks.loan));
  for (const one of exclusionIds(manifest)) if (!id || one === id) removeExclusions(manifest, one);
  for (const part of conditionals(manifest)) {
    const rest = part.matchConditions?.filter(({ name }) => !isOurs(name));
    part.matchConditions = rest?.length ? rest : undefined;
  }
  const annotations = Object.entries(manifest.metadata.annotations ?? {}).filter(([name]) => !isOurs(name));
  manifest.metadata.annotations = annotations.length ? Object.fromEntries(annotations) : undefined;
  return manifest;
}

/** An expression may be 100,000 characters long. */
const UIDS_PER_CONDITION = 1500;

const cel = JSON.stringify;
// A field that is empty is absent, and reading it would fail every cluster-scoped request.
const field = (name: string) => `(has(request.${name}) ? request.${name} : "")`;
const ofType = ({ group, resource }: Pick<ResourceType, 'group' | 'resource'>) =>
  `request.resource.resource == ${cel(resource)} && ${field('resource.group')} == ${cel(group)}`;
const changes = 'request.operation in ["UPDATE", "DELETE"]';

/** Match conditions that keep the covered requests from a webhook or policy. `me` is unstick's user name. */
export function expressionsFor({ namespaces, uids, types, named, home }: Cover, me = ''): string[] {
  const isMe = `request.userInfo.username == ${cel(me)}`;
  const exempt = [
    ...(namespaces.length ? [`${changes} && ${field('namespace')} in ${cel(namespaces)}`] : []),
    ...types.map((type) => `${changes} && ${ofType(type)}`),
    ...named.map(({ type, name, namespace }) => {
      const inNamespace = namespace ? ` && ${field('namespace')} == ${cel(namespace)}` : '';
      return `${ofType(type)} && ${field('name')} == ${cel(name)}${inNamespace} && (${changes} || ${isMe})`;
    }),
    ...(home
      ? [
          `${isMe} && (${field('namespace')} == ${cel(HOME_NAMESPACE)} || request.resource.resource == "namespaces" && ${field('name')} == ${cel(HOME_NAMESPACE)})`,
        ]
      : []),
  ];
  const byUid = Array.from({ length: Math.ceil(uids.length / UIDS_PER_CONDITION) }, (_, index) => {
    const some = uids.slice(index * UIDS_PER_CONDITION, (index + 1) * UIDS_PER_CONDITION);
    return `${changes} && oldObject != null && has(oldObject.metadata) && has(oldObject.metadata.uid) && oldObject.metadata.uid in ${cel(some)}`;
  });
  return [...(exempt.length ? [exempt.map((term) => `(${term})`).join(' || ')] : []), ...byUid].map(
    (term) => `!(${term})`,
  );
}

/** Lets callers ask the API server who they are, which a catch-all webhook also blocks. It stores nothing. */
export const SELF_REVIEWS = `!(${ofType({ group: 'authentication.k8s.io', resource: 'selfsubjectreviews' })})`;
