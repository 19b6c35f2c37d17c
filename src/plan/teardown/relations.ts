import { isDeployedBy, isGitOps } from '../../catalogue/gitops.ts';
import { groupBy, memoize, unique } from '../../data/collections.ts';
import { awaitedBy } from '../../graph/queries.ts';
import { Crds, isContainer, isCustom, Namespaces } from '../../kubernetes/builtins.ts';
import { is, type Ref, refKey, typeName } from '../../kubernetes/objects.ts';
import { claimsOf } from '../../kubernetes/storage.ts';
import { lineage } from '../../model/lineage.ts';
import { type Member, mustGo } from '../../model/scope.ts';
import { guardsIn } from '../causes/guards.ts';
import type { Facts } from '../finding.ts';
import { isSupport, referencedNames } from './cleanups.ts';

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
