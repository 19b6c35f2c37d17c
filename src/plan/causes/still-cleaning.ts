import { unique } from '../../data/collections.ts';
import type { Needs } from '../../graph/graph.ts';
import { lineage } from '../../model/lineage.ts';
import type { Scope } from '../../model/scope.ts';
import { mustGo } from '../../model/scope.ts';
import { listOf, t } from '../../text/text.ts';
import { cleanupsNeeding, goingIn, leavingUntil } from '../effects/breaks.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { gone } from '../order/milestones.ts';
import { distinct, fullName, named } from '../phrases.ts';
import { isPending, teardownOf } from '../teardown/teardown.ts';

/**
 * A controller or storage driver stays until it has cleaned up after what no step deletes by name: the volumes of deleted
 * claims, what other cleanups take, and what somebody else is deleting just now.
 */
export const stillCleaning: Diagnose = (facts) =>
  facts.scopes.flatMap((scope): Finding[] => {
    const needed = scope.members.flatMap((part) => cleanupsNeeding(facts.graph, part).map((edge) => ({ part, edge })));
    const awaited = needed.filter(({ edge }) => isOnItsWayOut(facts, scope, edge));
    if (!awaited.length) return [];
    const { ahead, relations } = teardownOf(facts);
    const items = distinct(awaited.map(({ edge }) => edge.from));
    const leaders = new Set(items.flatMap(({ uid }) => goingIn(facts).get(uid) ?? []).flatMap(lineage));
    const later = [
      ...scope.members.filter((member) => isPending(member) && !ahead.has(member)),
      ...unique(awaited.map(({ part }) => part))
        .flatMap(relations.withOwners)
        .filter((one) => ahead.has(one) && !leaders.has(one)),
    ];
    const after = [gone(items)];
    const workloads = distinct(awaited.flatMap(({ edge }) => edge.workload ?? []));
    const ends = awaited.map(({ edge }) => leavingUntil(facts, edge)).filter((end) => end > facts.now);
    return [
      {
        targets: later.length ? [scope.index] : [],
        delays: later.map(({ item }) => ({ item, after, name: 'after the cleanups' })),
        waits: [t`${listOf(workloads, fullName)} to clean up after ${named(items)}`],
        changesAt: ends.reduce((soonest, end) => Math.min(soonest, end), Infinity),
      },
    ];
  });

function isOnItsWayOut(facts: Facts, scope: Scope, edge: Needs): boolean {
  const members = goingIn(facts).get(edge.from.uid);
  if (!members) return leavingUntil(facts, edge) > facts.now;
  if (members.some((one) => mustGo(one) || one.isPossible)) return false;
  const own = members.find((one) => one.scope === scope);
  if (!own) return true;
  // Within one target it can go first only if what takes it does. Argo CD and Flux keep an order of their own.
  const taker = lineage(own).find(mustGo);
  return own.role !== 'pruned' && !!taker && (taker.item.deletedAt !== undefined || teardownOf(facts).goesEarly(taker));
}
