import type { V1APIResource, V1APIResourceList } from '@kubernetes/client-node';
import { flatMapAsync, groups, unique } from '../../collections.ts';
import { list, Problem, t } from '../../text/text.ts';
import { isCustom } from '../builtins.ts';
import { groupOf, type ResourceType, typeName, versionOf } from '../objects.ts';
import { type Kube, notKubernetes } from './client.ts';
import { asApiError } from './errors.ts';

export interface ServedType extends ResourceType {
  /** Every version that serves it, the preferred one first. */
  versions: string[];
  /** Its singular and short names. */
  aliases: string[];
  verbs: string[];
}

export interface Discovery {
  types: ServedType[];
  /** Each `group/version` that could not be discovered. */
  failed: string[];
  /** Those of them that the API server itself cannot reach. */
  down: string[];
}

interface Root {
  items?: { metadata: { name?: string }; versions?: AggregatedVersion[] }[];
  /** The forms of `/apis` and `/api` on servers without aggregated discovery. */
  groups?: { versions: { groupVersion: string }[] }[];
  versions?: string[];
}

interface AggregatedVersion {
  version: string;
  freshness?: string;
  resources?: (Pick<Partial<V1APIResource>, 'shortNames' | 'verbs'> & {
    resource: string;
    responseKind?: { kind: string };
    scope: string;
    singularResource?: string;
  })[];
}

const accept = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');

export async function discover(kube: Kube): Promise<Discovery> {
  const failed: string[] = [];
  const down: string[] = [];

  function aggregated(group: string, { version, freshness, resources = [] }: AggregatedVersion) {
    if (freshness === 'Stale') down.push(`${group}/${version}`);
    return (freshness === 'Stale' ? [] : resources).map((entry) => ({
      group,
      version,
      resource: entry.resource,
      kind: entry.responseKind?.kind ?? '',
      namespaced: entry.scope === 'Namespaced',
      aliases: [entry.singularResource ?? '', ...(entry.shortNames ?? [])],
      verbs: entry.verbs ?? [],
    }));
  }

  async function single(path: string, apiVersion: string) {
    const reply = await kube.send<V1APIResourceList>({ path, timeout: 10_000 }).catch(asApiError);
    // Without Kubernetes' own types, everything would look gone.
    if (reply instanceof Error && !isCustom({ group: groupOf(apiVersion) })) throw reply;
    if (reply instanceof Error && reply.status !== 404) failed.push(apiVersion);
    return (reply instanceof Error ? [] : (reply.resources ?? []))
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, singularName, shortNames, verbs }) => ({
        group: groupOf(apiVersion),
        version: versionOf(apiVersion),
        resource: name,
        kind,
        namespaced,
        aliases: [singularName ?? '', ...(shortNames ?? [])],
        verbs: verbs ?? [],
      }));
  }

  const served = await flatMapAsync(['/api', '/apis'], async (path) => {
    const root = await kube.send<Root>({ path, accept });
    if (root.items) {
      return root.items.flatMap(({ metadata, versions = [] }) =>
        versions.flatMap((version) => aggregated(metadata.name ?? '', version)),
      );
    }
    const apiVersions = root.versions ?? root.groups?.flatMap((g) => g.versions.map((v) => v.groupVersion));
    if (!apiVersions) notKubernetes({ path }, 'a list');
    return flatMapAsync(apiVersions, (apiVersion) => single(`${path}/${apiVersion}`, apiVersion));
  });
  const types = groups(served, typeName).map((same) => ({ ...same[0], versions: same.map(({ version }) => version) }));
  return { types, failed: [...down, ...failed], down };
}

/** The groups that CRDs and extension servers have added. Only `discoverWithExtensions` tells those two apart. */
export function addedGroups({ types, failed }: Discovery, only?: 'without extension servers'): string[] {
  const extensions = [...types.flatMap(({ group, aggregated }) => (aggregated ? group : [])), ...failed.map(groupOf)];
  const all = unique([...types.flatMap(({ group, verbs }) => (verbs.includes('list') ? group : [])), ...extensions]);
  return all.filter((group) => isCustom({ group }) && !(only && extensions.includes(group))).sort();
}

/** Two groups can serve the same objects. These are the second names. */
export const isAlias = ({ group }: ResourceType): boolean => group === 'events.k8s.io' || group === 'extensions';

/** The type that serves a kind today, whichever version or former group a manifest names. */
export function typeOfKind({ types }: Discovery, group: string, kind: string): ServedType | undefined {
  const candidates = group === 'extensions' ? ['apps', 'networking.k8s.io', 'policy', group] : [group];
  return candidates.flatMap((name) => types.filter((type) => type.group === name && type.kind === kind))[0];
}

/** Whether discovery shows this `plural.group` now. */
export const isDiscovered = async (kube: Kube, name: string): Promise<boolean> =>
  (await discover(kube)).types.some((type) => typeName(type) === name);

/** The type that someone means, spelled in any way that kubectl accepts. */
export function findType({ types }: Discovery, spelled: string): ServedType | undefined {
  const [word = '', ...rest] = spelled.toLowerCase().split('.');
  const qualifier = rest.join('.');
  const inGroup = ({ group, versions }: ServedType) =>
    !qualifier || qualifier === group || versions.some((version) => qualifier === `${version}.${group}`);
  const named = types.filter((type) => namesOf(type).includes(word));
  const exact = named.filter(inGroup);
  const matches = exact.length ? exact : named.filter(({ group }) => group.startsWith(`${qualifier}.`));
  // A core type has no group to qualify it with, so its names always mean it.
  const core = matches.find(({ group }) => group === '');
  const candidates = matches.length > 1 ? matches.filter((type) => !isAlias(type)) : matches;
  if (core || candidates.length < 2) return core ?? candidates[0];
  throw new Problem(t`${spelled} is ambiguous. Name one of these: ${list(candidates.map(typeName), 10)}.`, 'usage');
}

export const namesOf = (type: ServedType): string[] =>
  [type.resource, type.kind.toLowerCase(), ...type.aliases].filter(Boolean);
