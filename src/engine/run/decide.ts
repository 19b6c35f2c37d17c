import { cachedOn, groupBy, memoize } from '../../collections.ts';
import { beyond } from '../approval/automatic.ts';
import { approvedFingerprints, covers, exceeds, isWork, withoutDependants } from '../approval/steps.ts';
import type { Approval } from '../approval/types.ts';
import type { Batch, Node } from '../plan/order/graph.ts';
import { conditionTest, gone, type ObjectCondition } from '../plan/order/milestones.ts';
import type { Planned } from '../plan/plan.ts';
import { isVerified } from '../plan/types.ts';
import { finalFailure, hasFailed, isDone, type Results } from './results.ts';

/** What a run does next. */
type Decision =
  | { kind: 'inspect' }
  /** `upcoming`: all that may run before the next inspection, and so has to be backed up first. */
  | { kind: 'perform'; nodes: Batch; upcoming: Node[] }
  /** Read whether these hold by now. */
  | { kind: 'check'; conditions: ObjectCondition[] }
  /** Watch until one of these holds, and at most so long. */
  | { kind: 'wait'; conditions: ObjectCondition[][]; milliseconds: number }
  | { kind: 'done' }
  | { kind: 'blocked' }
  | { kind: 'timed-out' };

/** How long what goes with a target gets to follow it, before it is reported as still there. */
const LINGER = 3000;

/** Watches wake a run. It also looks again after these pauses, for what no watch shows. */
const PAUSE = { first: 10_000, longest: 30_000 };

/**
 * The whole logic of a run, as a pure function of the latest plan, the approval, the results so far and the time.
 * `until` is when waiting has to end.
 */
export function decide(planned: Planned, approval: Approval, results: Results, now: number, until: number): Decision {
  if (results.since.outdated) return { kind: 'inspect' };
  const unfinished = planned.plan.targets.flatMap((target, index) => (isVerified(target) ? [] : index));
  if (!unfinished.length) {
    const milliseconds = Math.min(results.progress.at + LINGER, until) - now;
    const isWorthWaiting = planned.lingering.length > 0 && milliseconds > 0;
    return isWorthWaiting ? { kind: 'wait', conditions: [[gone(planned.lingering)]], milliseconds } : { kind: 'done' };
  }

  const approved = approvedNodes(planned, approval);
  const prospect = prospects(planned, approved, results);
  const upcoming = approved.filter((node) => node.targets.some((target) => prospect(target).isWorthChanging));
  const holds = conditionTest(({ uid }) => results.since.states.get(uid) ?? 'live', results.serverErrors);
  const { ready, waiting } = frontier(planned, upcoming, results, holds);
  const nodes = nextStep(planned, ready, results);
  if (nodes) return { kind: 'perform', nodes, upcoming };
  // Only a change of ours can have met a condition so soon.
  const watched = waiting.filter(({ conditions }) => conditions.every(({ kind }) => kind !== 'failed'));
  if (watched.length && results.since.unchecked)
    return { kind: 'check', conditions: watched.flatMap((node) => node.conditions) };

  const wait = worthWaitingFor(
    planned,
    watched,
    unfinished.map((target) => ({ target, ...prospect(target) })),
    now,
  );
  // The last check may have seen all that a watch would wake for.
  const isMet = results.since.changed && wait?.conditions.some((all) => all.every(holds));
  if (wait && now < until && !isMet) {
    const pause = Math.min(PAUSE.first * 1.5 ** results.idlePauses, PAUSE.longest, planned.changesIn);
    const milliseconds = Math.max(Math.min(pause, wait.until - now, until - now), 100);
    return { kind: 'wait', conditions: wait.conditions, milliseconds };
  }
  if (results.since.changed) return { kind: 'inspect' };
  return { kind: wait ? 'timed-out' : 'blocked' };
}

/** It is worth looking again when the targets that still have hope have gone, or one of their operations can run. */
function worthWaitingFor(planned: Planned, waiting: Node[], targets: (Prospect & { target: number })[], now: number) {
  const expecting = new Set(waiting.flatMap((node) => (expectsMark(node) ? node.targets : [])));
  const deadlines = targets.map(({ target, waitUntil }) => [target, waitUntil(expecting.has(target))] as const);
  const hopeful = new Map(deadlines.filter(([, deadline]) => deadline > now));
  const remaining = [...hopeful.keys()].flatMap((target) => planned.awaited[target] ?? []);
  const conditions = waiting
    .filter((node) => node.targets.some((one) => hopeful.has(one)))
    .map((node) => node.conditions);
  if (remaining.length) conditions.unshift([gone(remaining)]);
  return conditions.length ? { conditions, until: [...hopeful.values()].reduce((a, b) => Math.min(a, b)) } : undefined;
}

/** The operations of a fresh plan that may run: approved, at no higher risk, and at no greater cost. */
export const approvedNodes = (planned: Planned, approval: Approval): Node[] => approvedIn(planned)(approval);

/** A chain takes a turn for each link, and all of them ask. */
const approvedIn = cachedOn((planned: Planned) => cachedOn((approval: Approval) => selectApproved(planned, approval)));

function selectApproved({ batches, plan }: Planned, approval: Approval): Node[] {
  const { within } = approval;
  if (within && beyond(plan, (name) => within.includes(name)).length) return [];
  const fingerprints = new Set(approvedFingerprints(approval));
  const hasGrown = growthSince(approval);
  return withoutDependants(
    batches.flat(),
    (node) => !fingerprints.has(node.fingerprint) || !covers(approval.consent, node.needs) || hasGrown(node),
  );
}

export function growthSince({ ticket }: Approval): (node: Node) => boolean {
  const isMore = exceeds(ticket);
  return ({ effects }) => effects.some(({ fingerprints }) => isMore(fingerprints));
}

/** The operations that no other operation holds back: those that can run now, and those that wait for a condition. */
function frontier(
  { batches }: Planned,
  upcoming: Node[],
  results: Results,
  holds: (condition: ObjectCondition) => boolean,
) {
  const unreached = new Set(batches.flat().flatMap((node) => (isDone(results, node) ? [] : node.provides)));
  const next = upcoming.filter((node) => isDue(node, results) && !node.requires.some((name) => unreached.has(name)));
  const byReadiness = groupBy(next, ({ conditions }) => conditions.every(holds));
  return { ready: byReadiness.get(true) ?? [], waiting: byReadiness.get(false) ?? [] };
}

/** Every operation runs once, except a nudge whose controller may have looked (or nearly) before the latest change. */
function isDue({ fingerprint, action: { wakesAfter } }: Node, { of, actedAt }: Results): boolean {
  const last = of.get(fingerprint);
  return !last || (wakesAfter !== undefined && actedAt > last.at + wakesAfter * 0.8);
}

/** The ready part of the first step that has one. A controller that is slow to wake is woken while the others run. */
function nextStep({ batches }: Planned, ready: Node[], results: Results): Batch | undefined {
  const slow = ready.find(({ action, fingerprint }) => action.wakesAfter && !results.of.has(fingerprint));
  const first = ready[0]?.prepares ? ready[0] : (slow ?? ready[0]);
  const step = new Set(first && batches.find((batch) => batch.includes(first)));
  return first && [first, ...ready.filter((node) => node !== first && step.has(node))];
}

const expectsMark = ({ optional, conditions }: Node) => !optional && conditions.some(({ kind }) => kind === 'marked');

/** How long controllers get to act on a change, when what remains is otherwise blocked. */
const SETTLE = 15_000;

interface Prospect {
  /** A target that cannot finish is not changed at all, if only nudges and the like are approved for it. */
  isWorthChanging: boolean;
  /** Until when it is worth waiting. `expectsMark`: an approved operation waits for Kubernetes to mark its object. */
  waitUntil(expectsMark: boolean): number;
}

/** Makes the function that tells how each target stands in this run. */
function prospects(planned: Planned, approved: Node[], results: Results): (target: number) => Prospect {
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
  const hasWork = new Set(approved.flatMap((node) => (isWork(node) ? node.targets : [])));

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
