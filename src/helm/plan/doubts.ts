import { speaksFor } from '../../catalogue/gitops.ts';
import type { Graph } from '../../graph/graph.ts';
import { callersOf } from '../../graph/queries.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { firstInLineage } from '../../model/lineage.ts';
import { isBegun, type Member } from '../../model/scope.ts';
import type { ReleaseScope } from '../release.ts';

/** Only the newest record says which delete hooks are due, and one of them may be a guard or a backup. */
export const hasUnknownHooks = ({ target, release: { latest } }: ReleaseScope): boolean =>
  !!latest?.undecodable && latest.status !== 'uninstalled' && !target.noHooks;

/**
 * What only an untrusted record ties to the release from beyond its own namespace, and what goes with that. While its
 * hooks are unknown, it is everything.
 */
export function doubtfulObjects(graph: Graph, scope: ReleaseScope): Item[] {
  const { members, target, memory, release } = scope;
  if (hasUnknownHooks(scope)) return members.map(({ item }) => item);
  const claimedOwners = new Set(memory.owners?.flatMap(({ uid, unproven }) => (unproven ? uid : [])));
  const isDoubtful = ({ item }: Member) =>
    (release.unproven.has(item.uid) && item.namespace !== target.namespace) ||
    item.owners.some(({ uid }) => claimedOwners.has(uid));
  return members.filter(firstInLineage(isDoubtful)).flatMap(({ item }) => [item, ...callersOf(graph, item)]);
}

/** The deleted HelmReleases that ask for this uninstall from another namespace, with nothing to show for their claim. */
export function doubtfulManagers(scope: ReleaseScope): Item[] {
  const own = scope.members.filter(({ role }) => role === 'target' || role === 'record');
  const asking = isBegun(scope) ? [] : scope.release.managers.filter(({ deletedAt }) => deletedAt !== undefined);
  return asking.filter((manager) => !own.some(({ item }) => speaksFor(manager, item)));
}
