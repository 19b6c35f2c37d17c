import { type Condition, waitFor } from '../execute/conditions.ts';
import type { Journal } from '../execute/journal.ts';
import type { Ledger } from '../execute/ledger.ts';
import { frontier } from '../execute/round.ts';
import type { Approval } from '../model/approval.ts';
import { unique } from '../model/collections.ts';
import type { Plan } from '../model/plan.ts';
import type { Scope, Snapshot } from '../model/snapshot.ts';
import { list, t } from '../model/text.ts';
import { awaited } from '../plan/status.ts';
import type { Identified } from '../plan/steps.ts';
import { isVerified, stepAccount, targetAccount } from './account.ts';
import { actor, noteLeftovers } from './act.ts';
import type { Life } from './attempt.ts';
import { patienceFor, worthRunning } from './outlook.ts';
import { followUp, look, type View, viewOf } from './view.ts';

/** Watches wake a run. It also looks again after these pauses, for what no watch shows. */
const PAUSE = { first: 10_000, longest: 30_000 };

/** Inspects, acts and waits, until the targets are gone or nothing more can be hoped for. Gives the plan for the rest. */
export async function drive(
  life: Life,
  approval: Approval,
  journal: Journal,
  ledger: Ledger,
  inspected?: Snapshot,
): Promise<Plan | undefined> {
  const { attempt, session, report } = life;
  const account = stepAccount(approval, ledger, journal.record.attempts.at(-2));
  const update = ({ work, chosen }: View) => {
    attempt.steps = account(work, chosen, work.plan.targets.every(isVerified));
  };
  const act = await actor(life, journal, ledger, update);
  // The last inspection has to fit before the deadline.
  const waitUntil = session.deadline - Math.min(10_000, (session.deadline - Date.now()) / 4);
  let progress = { open: Infinity, at: 0 };
  let pause = PAUSE.first;

  for (let view: View | undefined; ; ) {
    report(t`inspecting`);
    view =
      !view && inspected
        ? viewOf(life, approval, ledger, inspected)
        : await look(life, approval, ledger, view?.snapshot);
    const { snapshot, work, chosen } = view;
    update(view);
    attempt.targets = targetAccount(work.plan);
    journal.record.causes = unique([...journal.record.causes, ...work.plan.causes.map(({ key }) => key)]).slice(0, 100);
    const verified = work.plan.targets.map(isVerified);
    const open = snapshot.scopes.filter(({ index }) => !verified[index]);
    if (!open.length) {
      noteLeftovers(attempt, work.leftoversOf());
      attempt.outcome = 'done';
      return undefined;
    }
    if (open.length < progress.open) progress = { open: open.length, at: Date.now() };

    const batches = worthRunning(work, chosen, ledger);
    const changedBefore = ledger.changedAt;
    if ((await act(view, batches)) === 'reinspect') continue;
    const released = life.lock.release();

    const { waiting } = frontier(batches, ledger);
    const patience = patienceFor(work, chosen, ledger, waiting, progress.at);
    const hopeful = open.filter(({ index }) => patience(index) > Date.now());
    const conditions = wakers(hopeful, waiting);
    if (!conditions.length || Date.now() >= waitUntil) {
      await released;
      if (ledger.changedAt !== changedBefore) continue;
      const rest = await followUp(life, approval, ledger, view);
      attempt.outcome = conditions.length ? 'timed-out' : 'blocked';
      return rest;
    }
    report(t`waiting for ${work.plan.waits.length ? list(work.plan.waits) : t`Kubernetes to finish`}`);
    const soonest = hopeful.reduce((at, { index }) => Math.min(at, patience(index)), waitUntil);
    const milliseconds = Math.max(Math.min(pause, soonest - Date.now(), work.changesAt - snapshot.now), 100);
    const [woken] = await Promise.all([waitFor(session.kube, conditions, milliseconds, session.signal), released]);
    if (!woken) pause = Math.min(pause * 1.5, PAUSE.longest);
  }
}

/** What makes it worth looking again: these targets have all gone, or one of their operations can run. */
function wakers(scopes: Scope[], waiting: Identified[]): Condition[] {
  const remaining = scopes.flatMap(awaited);
  const indexes = new Set(scopes.map(({ index }) => index));
  return [
    ...(remaining.length ? [{ gone: remaining }] : []),
    ...waiting.flatMap(({ awaits, targets }) => (awaits && targets.some((index) => indexes.has(index)) ? awaits : [])),
  ];
}
