import { groupBy, memoize } from '../data/collections.ts';
import type { Node } from '../plan/order/graph.ts';
import type { Planned } from '../plan/plan.ts';
import { finalFailure, hasFailed, type Results } from './results.ts';

/** How long controllers get to act on a change, when what remains is otherwise blocked. */
const SETTLE = 15_000;

export interface Prospect {
  /** A target that cannot finish is not changed at all, if only nudges and the like are approved for it. */
  isWorthChanging: boolean;
  /** Until when it is worth waiting. `expectsMark`: an approved operation waits for Kubernetes to mark its object. */
  waitUntil(expectsMark: boolean): number;
}

/** Makes the function that tells how each target stands in this run. */
export function prospects(planned: Planned, approved: Node[], results: Results): (target: number) => Prospect {
  const willRun = new Set(
    [...approved.filter((node) => !hasFailed(results, node)), ...results.borrowed].map(
      ({ fingerprint }) => fingerprint,
    ),
  );
  const needed = planned.batches.flat().filter((node) => !node.optional || finalFailure(results, node));
  const obstaclesOf = groupBy(
    needed.flatMap((node) => (willRun.has(node.fingerprint) ? [] : node.targets.map((target) => ({ target, node })))),
    ({ target }) => target,
  );
  const hasWork = new Set(approved.flatMap(({ optional, targets }) => (optional ? [] : targets)));

  return memoize((target): Prospect => {
    const obstacles = obstaclesOf.get(target)?.map(({ node }) => node) ?? [];
    const blocked = planned.blocked.has(target);
    const touched = results.touched.has(target);
    // Nothing is in the way.
    if (!blocked && !obstacles.length) return { isWorthChanging: true, waitUntil: () => Infinity };
    // What is not approved would only hurry Kubernetes, which gets its time.
    if (!blocked && obstacles.every(({ patience }) => patience !== undefined)) {
      const patience = obstacles.reduce((most, node) => Math.max(most, node.patience ?? 0), 0);
      return { isWorthChanging: true, waitUntil: () => Math.max(results.progress.at, results.changedAt) + patience };
    }
    // It cannot finish by this run's steps. Those are seen through, and a live controller may yet do the rest.
    function waitUntil(expectsMark: boolean): number {
      if (!touched || obstacles.some((node) => hasFailed(results, node))) return 0;
      if (expectsMark) return results.changedAt + SETTLE;
      const mayClear = !blocked && obstacles.every(({ overridesController }) => overridesController);
      return mayClear ? results.unblockedAt + SETTLE : 0;
    }
    return { isWorthChanging: touched || hasWork.has(target), waitUntil };
  });
}
