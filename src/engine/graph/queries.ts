import { cachedOn, uniqueBy } from '../../collections.ts';
import type { Wait } from '../../controllers/waits/types.ts';
import type { Item } from '../../kube/objects.ts';
import type { Member, Recreator, Scope } from '../scope.ts';
import { isInChain, mustGo } from '../scope.ts';
import type { Graph, Vertex, WaitsFor } from './graph.ts';
import { targetVertex } from './graph.ts';

// The small questions that planning asks of the graph. `members.ts` has the one for effects.

const distinctItems = (items: Item[]) => uniqueBy(items, ({ uid }) => uid);

/** Each target's members by UID, less what is only in its way. */
const goingWith = cachedOn(
  (members: Member[]) => new Map(members.flatMap((one) => (one.role === 'displaced' ? [] : [[one.item.uid, one]]))),
);

export const memberOf = ({ members }: Scope, { uid }: Vertex): Member | undefined => goingWith(members).get(uid);

/** The webhook configurations, APIServices and CRDs that call a Service. */
export const callersOf = (graph: Graph, service: Item): Item[] =>
  distinctItems(
    graph.to(service, 'needs').flatMap(({ from, as }) => (as === 'service' || as === 'conversion' ? from : [])),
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
    lack: graph.from(item, 'lacks').find((edge) => edge.finalizer === finalizer)?.lack,
  };
}

/** Objects outside a target that point into it, and will outlive it. */
export function referrersOf(graph: Graph, scope: Scope): Item[] {
  const ends = [...scope.members.filter(mustGo).map(({ item }) => item), targetVertex(scope)];
  const referrers = ends.flatMap((end) => graph.to(end, 'refers to')).map(({ from }) => from);
  return distinctItems(referrers).filter((item) => !memberOf(scope, item));
}

/** What stays, and will create a target again, or a member that goes ahead of its Namespace or CRD. */
export function recreatorOf(graph: Graph, made: Scope | Member): Recreator | undefined {
  const [scope, vertex] = 'item' in made ? [made.scope, made.item] : [made, targetVertex(made)];
  const edge = graph.to(vertex, 'makes again').find(({ from, goesToo }) => !goesToo && !memberOf(scope, from));
  return edge && { item: edge.from, by: edge.by, onlyAtNextSync: edge.onlyAtNextSync };
}
