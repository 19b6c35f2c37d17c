import type { Ledger } from '../execute/ledger.ts';
import type { Work } from '../plan/plan.ts';
import type { Identified } from '../plan/steps.ts';

/** How long controllers get to act on a change, when what remains is otherwise blocked. */
const SETTLE = 15_000;

/** The operations that stand between each target and its end, and that this run will not perform. */
function obstacles(work: Work, chosen: Set<Identified>, ledger: Ledger): Map<number, Identified[]> {
  const borrowed = new Set(ledger.borrowed.map(({ fingerprint }) => fingerprint));
  const byTarget = new Map<number, Identified[]>();
  for (const operation of work.batches.flat()) {
    const isObstacle = !chosen.has(operation) || ledger.hasFailed(operation);
    if (operation.optional || borrowed.has(operation.fingerprint) || !isObstacle) continue;
    for (const target of operation.targets) {
      if (!byTarget.has(target)) byTarget.set(target, []);
      byTarget.get(target)?.push(operation);
    }
  }
  return byTarget;
}

const isHopeless = (work: Work, target: number, inTheWay: Identified[] = []) =>
  work.blocked.has(target) || inTheWay.some(({ patience }) => patience === undefined);

/** Leaves out helpful extras for a target that is blocked and has nothing else to do: it is then not changed at all. */
export function worthRunning(work: Work, chosen: Set<Identified>, ledger: Ledger): Identified[][] {
  const inTheWay = obstacles(work, chosen, ledger);
  const busy = new Set([
    ...ledger.touched,
    ...[...chosen].flatMap(({ optional, targets }) => (optional ? [] : targets)),
  ]);
  const isWorth = (target: number) => busy.has(target) || !isHopeless(work, target, inTheWay.get(target));
  return work.batches
    .map((batch) => batch.filter((operation) => chosen.has(operation) && operation.targets.some(isWorth)))
    .filter(({ length }) => length);
}

/** Until when it is worth waiting for each target: for ever, unless something is in its way. */
export function patienceFor(
  work: Work,
  chosen: Set<Identified>,
  ledger: Ledger,
  waiting: Identified[],
  progressAt: number,
) {
  const inTheWay = obstacles(work, chosen, ledger);
  const expecting = new Set(
    waiting.flatMap(({ optional, awaits, targets }) => (awaits?.marked && !optional ? targets : [])),
  );
  return (target: number): number => {
    const own = inTheWay.get(target) ?? [];
    if (!isHopeless(work, target, own)) {
      return own.length
        ? Math.max(progressAt, ledger.changedAt) + own.reduce((most, { patience = 0 }) => Math.max(most, patience), 0)
        : Infinity;
    }
    if (!ledger.touched.has(target) || own.some(ledger.hasFailed)) return 0;
    // Approved steps may only be waiting for Kubernetes to mark their objects, and a live controller may yet act.
    if (expecting.has(target)) return ledger.changedAt + SETTLE;
    const mayClear = !work.blocked.has(target) && own.every(({ overridesController }) => overridesController);
    return mayClear ? ledger.unblockedAt + SETTLE : 0;
  };
}
