import { unique } from '../../collections.ts';
import { HOME_NAMESPACE } from '../../config/rules.ts';
import { username } from '../../kube/api/cluster.ts';
import { asApiError } from '../../kube/api/errors.ts';
import { marks } from '../../kube/builtins.ts';
import type { Manifest, ResourceType } from '../../kube/objects.ts';
import type { Interception } from '../../kube/refusals.ts';
import { stringifyExact } from '../../text/json.ts';
import { Problem, t } from '../../text/text.ts';
import type { Write } from '../scope.ts';
import type { Cover, Interceptor } from '../snapshot.ts';
import {
  type Action,
  type ActionContext,
  Intercepted,
  type Outcome,
  poll,
  replaceCurrent,
  updating,
} from './action.ts';
import { canTry, dryRun } from './dry-run.ts';
import { addExclusions, matchingOf } from './exclusions.ts';
import { conditionalFor, withoutExemptions } from './exemptions.ts';

interface Exemption extends Action {
  cover: Cover;
}

/** Lets the covered requests past a webhook or policy. `confirm` is one of them, to try afterwards. */
export const exempt = (interceptor: Interceptor, cover: Cover, confirm?: Write): Exemption => ({
  kind: 'exempt',
  ...updating(interceptor.item),
  borrows: 'for the run',
  cover,
  // One edit serves all the targets that a webhook blocks.
  merge: (all) => exempt(interceptor, jointCover(all.map((one) => one.cover)), confirm),
  perform: (context) => perform(context, interceptor, cover, confirm),
});

const jointCover = (covers: Cover[]): Cover => ({
  namespaces: unique(covers.flatMap(({ namespaces }) => namespaces)),
  uids: unique(covers.flatMap(({ uids }) => uids)),
  types: covers.flatMap(({ types }) => types),
  named: covers.flatMap(({ named }) => named),
  home: covers.some(({ home }) => home),
});

async function perform(
  context: ActionContext,
  interceptor: Interceptor,
  cover: Cover,
  confirm?: Write,
): Promise<Outcome> {
  const { kube, signal, borrow, identity } = context;
  const { type, name } = interceptor.item;
  const what = { kind: 'exemption', resource: type.resource, version: type.version, name } as const;
  const loan = await borrow({ ...what, original: undefined });
  /** `edit` changes the configuration, and gives what it was before. */
  const write = (edit: (manifest: Manifest) => object | undefined) =>
    replaceCurrent(kube, interceptor.item, (current) => {
      const manifest = withoutExemptions(current, loan.id);
      const original = edit(manifest);
      if (!original) return undefined;
      const marker = stringifyExact({ ...loan, what: { ...what, original } });
      manifest.metadata.annotations = { ...manifest.metadata.annotations, [marks.loan + loan.id]: marker };
      return manifest;
    });
  const apply = (expressions: string[]) =>
    write((manifest) => {
      const part = conditionalFor(manifest, interceptor);
      if (!part) return undefined;
      const { matchConditions = [] } = part;
      const ours = expressions.map((expression, index) => ({ name: `${marks.loan}${loan.id}.${index}`, expression }));
      part.matchConditions = [...matchConditions, ...ours];
      return { gate: interceptor.name, matchConditions };
    });
  function exclude(manifest: Manifest) {
    const matching = matchingOf(manifest) ?? null;
    addExclusions(manifest, loan.id, cover);
    return { matching };
  }

  /** Learns our own name, past this webhook if it stands in the way of that too. */
  async function whoAmI(): Promise<string | undefined> {
    let answer = await username(kube).catch(asApiError);
    if (answer instanceof Error) {
      await apply([SELF_REVIEWS]);
      await poll(2000, signal, async () => {
        answer = await username(kube).catch(asApiError);
        return !(answer instanceof Error);
      });
    }
    return answer instanceof Error ? undefined : answer;
  }
  const needsName = !interceptor.unconfigured && (cover.home || cover.named.length > 0);
  if (needsName) identity.username ??= await whoAmI();
  const me = identity.username;
  // Another webhook blocks the question too. Once that is lifted, this exemption is made again.
  if (needsName && !me)
    throw new Intercepted(t`The API server would not tell unstick its own user name, which the exemption needs.`);
  if (!(await (interceptor.unconfigured ? write(exclude) : apply(expressionsFor(cover, me))))) return 'unneeded';
  if (confirm && canTry(confirm)) await awaitEffect(context, interceptor, confirm);
  return 'changed';
}

/** The same policy can go on to refuse in another way, or through another binding, which takes another exemption. */
function isBy({ name, item, unconfigured }: Interceptor, by?: Interception): boolean {
  if (by?.name !== name) return false;
  return by.failure === 'unconfigured' ? !!unconfigured && (by.binding ?? name) === item.name : !unconfigured;
}

async function awaitEffect({ kube, signal }: ActionContext, interceptor: Interceptor, confirm: Write): Promise<void> {
  let stillBlocks = false;
  const started = Date.now();
  await poll(10_000, signal, async () => {
    const { error, readded } = await dryRun(kube, confirm, { timeout: 1000 });
    stillBlocks = isBy(interceptor, error?.interceptor);
    // A timeout or a changed result names nobody, and may be another webhook's doing.
    const anonymous = readded || (error && !error.interceptor && [0, 422].includes(error.status));
    return !stillBlocks && (!anonymous || Date.now() - started > 1500);
  });
  if (stillBlocks)
    throw new Problem(
      t`The exemption from ${interceptor.name} did not take effect. Something, such as GitOps, may be reverting it.`,
    );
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
function expressionsFor({ namespaces, uids, types, named, home }: Cover, me = ''): string[] {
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
const SELF_REVIEWS = `!(${ofType({ group: 'authentication.k8s.io', resource: 'selfsubjectreviews' })})`;
