import type { Item } from '../../kube/objects.ts';
import type { Member, Scope } from '../scope.ts';
import { isTooLarge, mustGo } from '../scope.ts';
import type { Graph, Takes } from './graph.ts';
import { targetVertex } from './graph.ts';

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

/** Argo CD, Flux and Helm name a propagation policy when they delete, and that overrides the finalizer `orphan`. */
function orphans(graph: Graph, scope: Scope, { to, role }: Reason): boolean {
  const isLive = to.deletedAt === undefined;
  if (!to.finalizers.includes('orphan')) return isLive && role === 'target' && !!scope.orphans;
  return !isLive || !graph.to(to, 'takes').some((edge) => edge.role === 'pruned' || edge.role === 'composed');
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
