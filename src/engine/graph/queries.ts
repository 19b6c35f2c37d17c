import { cachedOn, uniqueBy } from '../../collections.ts';
import type { Log, Wait } from '../../controllers/waits/types.ts';
import type { Item } from '../../kube/objects.ts';
import { isInChain, isTooLarge, lineage, type Member, mustGo, type Recreator, type Scope } from '../scope.ts';
import { type Graph, type Keeps, type SameAs, type Takes, targetVertex, type Vertex, type WaitsFor } from './graph.ts';

const distinctItems = (items: Item[]) => uniqueBy(items, ({ uid }) => uid);

/** Each target's members by UID, less what is only in its way. */
const goingWith = cachedOn(
  (members: Member[]) => new Map(members.flatMap((one) => (one.role === 'displaced' ? [] : [[one.item.uid, one]]))),
);

export const memberOf = ({ members }: Scope, { uid }: Vertex): Member | undefined => goingWith(members).get(uid);

/** The webhook configurations, APIServices and CRDs that call a Service, or a workload through one. */
export const callersOf = (graph: Graph, service: Item): Item[] =>
  distinctItems(
    graph.to(service, 'needs').flatMap(({ from, as }) => (as === 'controller' || as === 'driver' ? [] : from)),
  );

/** What one finalizer of an object waits for in some way. */
export const awaitedBy = (graph: Graph, item: Item, as: WaitsFor['as'], finalizer?: string): Item[] =>
  distinctItems(
    graph.from(item, 'waits for').flatMap((edge) => (edge.as === as && edge.finalizer === finalizer ? edge.to : [])),
  );

/** The live objects that keep a claim or volume in use, and stay. */
export function usersOf(graph: Graph, member: Member): Item[] {
  if (!mustGo(member) || member.role === 'content') return [];
  return awaitedBy(graph, member.item, 'user').filter((item) => {
    const user = memberOf(member.scope, item);
    // A controller that waits for the claim does not get as far as pruning its user.
    return !user || (!mustGo(user) && isInChain(member));
  });
}

/** Why a controller that may be at work does not release an object that is being deleted. */
export function waitOf(graph: Graph, item: Item, finalizer: string): Wait {
  const evictions = graph
    .from(item, 'waits for')
    .flatMap((edge) =>
      edge.as === 'eviction' && edge.finalizer === finalizer ? { pod: edge.to, budget: edge.budget } : [],
    );
  return {
    blockers: awaitedBy(graph, item, 'blocker', finalizer),
    users: awaitedBy(graph, item, 'user', finalizer),
    evictions: uniqueBy(evictions, ({ pod, budget }) => `${pod.uid} ${budget?.uid}`),
    referrers: awaitedBy(graph, item, 'referrer', finalizer),
    lack: graph.from(item, 'lacks').find((edge) => edge.finalizer === finalizer)?.lack,
    leads: graph.from(item, 'suggests').flatMap((edge) => (edge.finalizer === finalizer ? edge.lead : [])),
  };
}

export const logOf = (graph: Graph, item: Item, finalizer: string): Log | undefined =>
  graph.from(item, 'logs').findLast((edge) => edge.finalizer === finalizer)?.log;

/** The volumes whose data a storage operator's object may hold. */
export const storedIn = (graph: Graph, item: Item): SameAs[] =>
  uniqueBy(
    graph.to(item, 'same as').filter(({ users }) => users),
    ({ from }) => from.uid,
  );

/** Objects outside a target that point into it, and will outlive it. */
export function referrersOf(graph: Graph, scope: Scope): Item[] {
  const ends = [...scope.members.filter(mustGo).map(({ item }) => item), targetVertex(scope)];
  const referrers = ends
    .flatMap((end) => graph.to(end, 'refers to'))
    .flatMap((edge) => (edge.goesToo ? [] : edge.from));
  return distinctItems(referrers).filter((item) => !memberOf(scope, item) && !graph.to(item, 'keeps').length);
}

/** The volumes and snapshot contents that a target keeps. One whose own object goes too would lose its mark. */
export function keptBy(graph: Graph, scope: Scope): Keeps[] {
  const claims = [...scope.members.map(({ item }) => item), targetVertex(scope)];
  const edges = claims.flatMap((claim) => graph.from(claim, 'keeps')).filter(({ to }) => !memberOf(scope, to));
  return uniqueBy(edges, ({ to }) => to.uid);
}

/** Those of them that a step marks. While a claim is live, the run that made its mark may take that back, unless it is renewed. */
export function markedBy(graph: Graph, scope: Scope): Keeps[] {
  const isLive = (member?: Member) => member && member.item.deletedAt === undefined;
  return keptBy(graph, scope).filter(({ from }) => scope.memory.keepData || isLive(memberOf(scope, from)));
}

/** What stays, and will create a target again, or a member that goes ahead of its Namespace or CRD. */
export function recreatorOf(graph: Graph, made: Scope | Member): Recreator | undefined {
  const [scope, vertex] = 'item' in made ? [made.scope, made.item] : [made, targetVertex(made)];
  const edge = graph.to(vertex, 'makes again').find(({ from, goesToo }) => !goesToo && !memberOf(scope, from));
  return edge && { item: edge.from, by: edge.by, onlyAtNextSync: edge.onlyAtNextSync };
}

/** An object can go for several reasons. It gets the first of these that applies, and within one row the closest. */
const ROLES: Member['role'][][] = [
  ['target', 'record', 'dependent'],
  ['content', 'holder'],
  ['awaited', 'blocker'],
  ['reclaimed', 'pruned', 'attached', 'composed'],
  ['displaced'],
  ['caller'],
  ['released'],
];
const rankOf = new Map(ROLES.flatMap((row, rank) => row.map((role) => [role, rank])));

/** One reason for an object to be a member. */
type Reason = Pick<Takes, 'to' | 'role' | 'onlyWith' | 'isPossible' | 'stored'> & { parent?: Member };

/** The query for effects: all that goes with each target. A dependent's owners may be under different ones. */
export function membersOf(graph: Graph, scopes: Scope[]): Member[][] {
  for (let going = new Set<string>(); ; ) {
    const walks = scopes.map((scope) => {
      // What would go in any case tells the two kinds of blocker apart.
      const anyway = walk(graph, scope, going);
      return anyway.hasBlockers ? walk(graph, scope, going, anyway.members) : anyway;
    });
    const spared = walks.flatMap(({ spared, members }) => spared.filter(({ to }) => !members.has(to.uid)));
    const all = walks.map(({ members }) => [...members.values()]);
    if (spared.length) going = new Set(all.flatMap((members) => members.map(({ item }) => item.uid)));
    if (!spared.some(({ onlyWith }) => onlyWith?.every((uid) => going.has(uid)))) return all;
  }
}

/** Blockers are followed only once it is known what goes `anyway`. */
function walk(graph: Graph, scope: Scope, going: Set<string>, anyway?: Map<string, Member>) {
  const members = new Map<string, Member>();
  const queues = ROLES.map((): Reason[] => []);
  const spared: Reason[] = [];
  let hasBlockers = false;
  const offer = (reason: Reason) => queues[rankOf.get(reason.role) ?? 0]?.push(reason);

  function offerBelow(parent: Member): void {
    for (const edge of graph.from(parent.item, 'takes')) {
      const role = roleBelow(parent, edge);
      if (role && !members.has(edge.to.uid)) offer({ ...edge, role, parent });
    }
    if (!mustGo(parent)) return;
    for (const { to, as, isFollowed, onlyWith } of graph.from(parent.item, 'waits for')) {
      if (!isFollowed) continue;
      if (as === 'holder') {
        if (parent.role !== 'content') offer({ to, role: 'holder', onlyWith, parent });
        continue;
      }
      hasBlockers = true;
      if (anyway) offer({ to, role: anyway.has(to.uid) ? 'awaited' : 'blocker', parent });
    }
  }

  for (const edge of graph.from(targetVertex(scope), 'takes')) offer(edge);
  for (let queue = queues.find(isFilled); queue; queue = queues.find(isFilled)) {
    for (const reason of queue.splice(0)) {
      const { to: item, role, parent, stored, onlyWith, isPossible = parent?.isPossible } = reason;
      if (members.has(item.uid)) continue;
      if (onlyWith?.some((uid) => !members.has(uid) && !going.has(uid))) {
        spared.push(reason);
        continue;
      }
      const leavesDependents = orphans(graph, scope, reason);
      const member: Member = {
        leavesDependents,
        item,
        role,
        parent,
        scope,
        stored,
        isPossible,
        ...deploymentOf(graph, item),
      };
      members.set(item.uid, member);
      if (isTooLarge(scope)) return { members, spared: [], hasBlockers: false };
      offerBelow(member);
    }
  }
  return { members, spared, hasBlockers };
}

/** The finalizer `orphan` gives way to the policy that a controller names, and to a foreground deletion from above. */
function orphans(graph: Graph, scope: Scope, { to, role, parent }: Reason): boolean {
  const isLive = to.deletedAt === undefined;
  if (!to.finalizers.includes('orphan')) return isLive && role === 'target' && !!scope.orphans;
  const above = parent ? lineage(parent).map(({ item }) => item) : [];
  const byController = (item: Item) =>
    graph.to(item, 'takes').some(({ role }) => role === 'pruned' || role === 'composed');
  return (
    !isLive ||
    !([to, ...above].some(byController) || above.some(({ finalizers }) => finalizers.includes('foregroundDeletion')))
  );
}

const isFilled = (queue: Reason[]) => queue.length > 0;

/** What goes with something that the target does not wait for is not waited for either. */
function roleBelow(parent: Member, { role, to }: Takes): Member['role'] | undefined {
  if (role === 'dependent' && parent.leavesDependents) return undefined;
  if (mustGo(parent) || role === 'reclaimed' || role === 'released') return role;
  // A deletion that only waited for the target has deleted the rest without its help.
  return parent.role === 'released' && to.deletedAt !== undefined ? undefined : parent.role;
}

function deploymentOf(graph: Graph, item: Item): Pick<Member, 'deployed' | 'prunes'> | undefined {
  const edges = graph.from(item, 'deploys');
  const deployed = edges[0]?.deployed;
  return deployed && { deployed, prunes: edges.some(({ prunes }) => prunes) ? deployed.inventory : undefined };
}
