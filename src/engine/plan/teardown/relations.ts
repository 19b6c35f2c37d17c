import { groupBy, memoize, unique } from '../../../collections.ts';
import { isDeployedBy, isGitOps } from '../../../controllers/gitops/deployers.ts';
import { type Judgement, judgementFor } from '../../../controllers/judge.ts';
import {
  ConfigMaps,
  Crds,
  foreignFinalizers,
  isContainer,
  isCustom,
  Namespaces,
  RBAC,
  Secrets,
  ServiceAccounts,
} from '../../../kube/builtins.ts';
import { is, type Ref, refKey, typeName } from '../../../kube/objects.ts';
import { claimsOf } from '../../../kube/storage.ts';
import { awaitedBy } from '../../graph/queries.ts';
import { distinct } from '../../phrases.ts';
import { lineage, type Member, mustGo } from '../../scope.ts';
import type { Snapshot } from '../../snapshot.ts';
import { guardsIn } from '../finalizers/guards.ts';
import type { Facts } from '../finding.ts';

export type Relations = ReturnType<typeof relationsIn>;

/** How the objects that go depend on each other, whichever targets they are under. */
export function relationsIn(facts: Facts) {
  const { doomed, bodies, graph } = facts;
  const byUid = groupBy(doomed, ({ item }) => item.uid);
  const byName = groupBy(doomed, ({ item }) => item.name);
  const deployers = doomed.filter(({ item }) => isGitOps(item));
  const guards = guardsIn(facts);
  const mounts = groupBy(
    doomed.flatMap((pod) => claimsOf(pod.item, bodies.get(pod.item.uid)).map((claim) => ({ pod, claim }))),
    ({ claim }) => refKey(claim),
  );
  const find = (ref: Ref): Member[] => (byName.get(ref.name) ?? []).filter(({ item }) => refKey(item) === refKey(ref));
  const pruned = groupBy(
    facts.scopes.flatMap(({ members }) => members.filter(({ role }) => role === 'pruned')),
    ({ item }) => refKey(item),
  );

  /** What goes of a cleanup's controller. A part that is pruned goes when its Argo CD or Flux object does. */
  const partsOf = (controller: Ref[]): Member[] =>
    controller.flatMap((ref) => [
      ...find(ref),
      ...(pruned.get(refKey(ref)) ?? []).flatMap((part) => lineage(part).find(mustGo) ?? []),
    ]);

  /** An Argo CD or Flux object stands to what it deployed as an owner does: it prunes it, or makes it again. */
  const ownersOf = memoize(({ item }: Member): Member[] =>
    [
      ...item.owners.flatMap(({ uid }) => byUid.get(uid) ?? []),
      ...deployers.filter((deployer) => isDeployedBy(item, deployer.item)),
    ].filter((owner) => owner.item.uid !== item.uid && !isContainer(owner.item)),
  );

  /** The member and its owners at every level. */
  const withOwners = memoize((member: Member): Member[] => {
    const found = new Set([member]);
    for (const one of found) for (const owner of ownersOf(one)) found.add(owner);
    return [...found];
  });

  return {
    ownersOf,
    withOwners,
    partsOf,

    /** The Namespace and CRD whose deletion would mark the object. */
    containersOf: ({ item }: Member): Member[] => [
      ...(item.namespace ? find({ type: Namespaces, name: item.namespace }) : []),
      ...find({ type: Crds, name: typeName(item.type) }),
    ],

    /** What has to go before the object can: what its finalizers wait for, and the pods that mount a claim. */
    usersOf: (member: Member): Member[] => [
      ...member.item.finalizers.flatMap((finalizer) => guards.goFirst(finalizer, member)),
      ...member.item.finalizers
        .flatMap((name) => awaitedBy(graph, member.item, 'cleanup', name))
        .flatMap(find)
        .filter((other) => !withOwners(other).includes(member)),
      ...(mounts.get(refKey(member.item)) ?? []).map(({ pod }) => pod),
    ],

    /** What the object's spec refers to, and its cleanup may read. */
    referencedBy: ({ item }: Member): Member[] =>
      unique(referencedNames(bodies.get(item.uid)?.spec))
        .flatMap((name) => byName.get(name) ?? [])
        .filter((other) => !is(other.item, item.type) && (isSupport(other.item) || isCustom(other.item.type)))
        .filter((other) => !item.namespace || !other.item.namespace || other.item.namespace === item.namespace),
  };
}

/** An object that a third party has still to clean up after. */
export interface DueCleanup {
  member: Member;
  /** Those of its finalizers whose controller is not gone. Nothing is gained by waiting for the others. */
  finalizers: string[];
  /** The workloads, accounts and roles that are or may be those controllers'. */
  controller: Ref[];
  /** The storage drivers that go too, and have to delete a claim's data first. */
  drivers: Ref[];
  /** Its CRD, if that goes ahead in its place. */
  crd?: Member;
}

export function cleanupsIn(snapshot: Snapshot, members: Member[]): DueCleanup[] {
  const partsOf = memoize(controllerParts);
  return members.flatMap((member) => {
    const { item } = member;
    const alive = foreignFinalizers(item, snapshot.bodies.get(item.uid)).flatMap((finalizer) => {
      const judgement = judgementFor(snapshot, item, finalizer);
      return judgement && judgement.verdict !== 'gone' ? { finalizer, parts: partsOf(judgement) } : [];
    });
    const driven = snapshot.graph
      .from(item, 'takes')
      .flatMap(({ to, role }) => (role === 'reclaimed' ? snapshot.graph.from(to, 'needs') : []));
    if (!alive.length && !driven.length) return [];
    return {
      member,
      finalizers: alive.map(({ finalizer }) => finalizer),
      controller: [...alive.flatMap(({ parts }) => parts), ...driven.map(({ to }) => to)],
      drivers: distinct(driven.flatMap(({ workload }) => workload ?? [])),
    };
  });
}

function controllerParts({ workloads, doubts }: Judgement): Ref[] {
  const possible = doubts.flatMap((doubt) => (doubt.kind === 'workloads' ? doubt.candidates : []));
  return [...workloads, ...possible].flatMap(({ workload, account, role }) => [
    workload,
    account,
    ...(role ? [role] : []),
  ]);
}

/** Rights, credentials and configuration. A cleanup can need these without anything saying so. */
export const isSupport = (ref: Ref): boolean =>
  ref.type.group === RBAC || [Secrets, ConfigMaps, ServiceAccounts].some((type) => is(ref, type));

/** A controller stops when a type that it watches goes, and it may watch any of its object's API group. */
export const sharesGroup = (crd: Ref, { type }: Ref): boolean => crd.name.endsWith(`.${type.group}`);

const REFERENCE = /(refs?|secret|secretname|configmap|configmapname|classname)$/i;

/** The names in a spec's fields such as `providerConfigRef.name` or `secretName`. */
function referencedNames(value: unknown, isReference = false): string[] {
  if (typeof value === 'string') return isReference ? [value] : [];
  if (Array.isArray(value)) return value.flatMap((one) => referencedNames(one, isReference));
  if (!value || typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([key, field]) =>
    referencedNames(field, REFERENCE.test(key) || (isReference && key === 'name')),
  );
}
