import { groupBy, memoize, unique } from '../../../collections.ts';
import { type Judgement, judgementFor } from '../../../controllers/judge.ts';
import { Crds, foreignFinalizers, Namespaces } from '../../../kube/builtins.ts';
import { type Ref, refKey, typeName } from '../../../kube/objects.ts';
import type { Vertex } from '../../graph/graph.ts';
import { distinct } from '../../phrases.ts';
import { isFinished, isTakenDown, lineage, type Member, mustGo } from '../../scope.ts';
import type { Snapshot } from '../../snapshot.ts';
import { guardsIn } from '../finalizers/waits.ts';
import type { Facts } from '../finding.ts';

export type Relations = ReturnType<typeof relationsIn>;

/** The query for the order of a teardown: how the objects that go depend on each other, under whichever targets. */
export function relationsIn(facts: Facts) {
  const { doomed, graph } = facts;
  const byUid = groupBy(doomed, ({ item }) => item.uid);
  const membersAt = (ends: Vertex[]) => unique(ends.flatMap(({ uid }) => byUid.get(uid) ?? []));
  const byKey = groupBy(
    doomed.length ? facts.scopes.flatMap((scope) => (isFinished(scope) ? [] : scope.members.filter(isTakenDown))) : [],
    ({ item }) => refKey(item),
  );
  const find = (ref: Ref): Member[] => byKey.get(refKey(ref)) ?? [];
  const guards = guardsIn(facts);

  const ownersOf = memoize(({ item }: Member) => membersAt(graph.to(item, 'makes again').map(({ from }) => from)));

  /** The member and its owners at every level. */
  const withOwners = memoize((member: Member): Member[] => {
    const found = new Set([member]);
    for (const one of found) for (const owner of ownersOf(one)) found.add(owner);
    return [...found];
  });

  return {
    ownersOf,
    withOwners,

    /** What goes of a cleanup's controller. A part that is pruned goes when its Argo CD or Flux object does. */
    partsOf: (controller: Ref[]): Member[] =>
      controller.flatMap(find).flatMap((part) => lineage(part).find(mustGo) ?? []),

    /** The Namespace and CRD whose deletion would mark the object. */
    containersOf: ({ item }: Member): Member[] =>
      [
        { type: Namespaces, name: item.namespace ?? '' },
        { type: Crds, name: typeName(item.type) },
      ]
        .flatMap(find)
        .filter(mustGo),

    /** What has to go before the object can: what its finalizers wait for, and the pods that mount a claim. */
    usersOf: (member: Member): Member[] => [
      ...member.item.finalizers.flatMap((finalizer) => guards.goFirst(finalizer, member)),
      ...membersAt(
        graph.from(member.item, 'waits for').flatMap(({ as, to }) => (as === 'cleanup' || as === 'mount' ? to : [])),
      ).filter((other) => !withOwners(other).includes(member)),
    ],

    /** What the object's spec refers to, and its cleanup may read. */
    referencedBy: ({ item }: Member): Member[] =>
      membersAt(graph.from(item, 'refers to').flatMap(({ to, goesToo }) => (goesToo ? to : []))),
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

/** A controller stops when a type that it watches goes, and it may watch any of its object's API group. */
export const sharesGroup = (crd: Ref, { type }: Ref): boolean => crd.name.endsWith(`.${type.group}`);
