import { createBackup, type Wanted } from '../execute/backup.ts';
import { waitFor } from '../execute/conditions.ts';
import type { Journal } from '../execute/journal.ts';
import type { Ledger } from '../execute/ledger.ts';
import { frontier, runRound } from '../execute/round.ts';
import { inspect } from '../inspect/inspect.ts';
import { createReader } from '../inspect/reader.ts';
import { changedBy } from '../model/action.ts';
import type { Approval } from '../model/approval.ts';
import { unique, uniqueBy } from '../model/collections.ts';
import type { Leftover, Plan } from '../model/plan.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { list, t } from '../model/text.ts';
import { plan, type Work } from '../plan/plan.ts';
import { awaited } from '../plan/status.ts';
import type { Identified } from '../plan/steps.ts';
import { token } from '../plan/tokens.ts';
import { isVerified, stepAccount, targetAccount } from './account.ts';
import type { Life } from './attempt.ts';
import { choose } from './choice.ts';
import { patienceFor, worthRunning } from './outlook.ts';

/** One look at the cluster, and what the approval makes of it. */
export interface View {
  snapshot: Snapshot;
  work: Work;
  chosen: Set<Identified>;
}

export async function look({ session }: Life, approval: Approval, ledger: Ledger, previous?: View): Promise<View> {
  const snapshot = await inspect(await createReader(session.cluster), approval.ticket.targets, previous?.snapshot);
  const work = plan(snapshot, session.cluster.rules, ledger.borrowed);
  return { snapshot, work, chosen: choose(approval, work) };
}

/** The one change that may come before the lock and the backup: the approved exemption without which neither can be written. */
export async function openHome({ session, guard }: Life, { work, chosen }: View, ledger: Ledger): Promise<void> {
  const batches = work.batches.map((batch) =>
    batch.filter((operation) => chosen.has(operation) && operation.provides.includes(token.home)),
  );
  await runRound(
    { session, ledger, guard, onStep: () => undefined },
    batches.filter(({ length }) => length),
  );
}

/** Inspects, acts and waits, until the targets are gone or nothing more can be hoped for. Returns the plan for what remains. */
export async function drive(
  life: Life,
  approval: Approval,
  journal: Journal,
  ledger: Ledger,
): Promise<Plan | undefined> {
  const { attempt, session, lock, report, guard } = life;
  const earlier = journal.record.attempts.at(-2);
  const account = stepAccount(approval, ledger, earlier);
  const backup = createBackup(session, earlier !== undefined);
  // The last inspection has to fit before the deadline.
  const waitUntil = session.deadline - Math.min(10_000, (session.deadline - Date.now()) / 4);
  const remember = (leftovers: Leftover[]) => {
    attempt.leftovers = uniqueBy([...attempt.leftovers, ...leftovers], ({ key }) => key);
  };

  async function act(view: View, batches: Identified[][]): Promise<'reinspect' | 'wait'> {
    const { work, chosen } = view;
    report(t`saving manifests`);
    await backup.save(toBackUp(view, batches, ledger));
    journal.record.backedUp = backup.count();
    // Written down first: if the run dies now, no later inspection can tell what these steps left behind.
    const known = attempt.leftovers;
    remember([...work.leftoversOf(batches.flat()), ...work.leftoversOf()]);
    await life.save(journal);
    const onStep = (operations: Identified[]) => {
      attempt.steps = account(work, chosen, false);
      report(
        work.plan.steps[work.batches.findIndex((batch) => batch.includes(operations[0] as Identified))]?.summary ?? [],
      );
    };
    try {
      return await runRound({ session, ledger, guard, onStep }, batches);
    } finally {
      attempt.steps = account(work, chosen, false);
      attempt.leftovers = known;
      // A write whose reply never came may have landed.
      const landed = batches.flat().filter((operation) => ledger.mayHaveLanded(operation));
      remember([...work.leftoversOf(landed), ...(landed.length ? work.leftoversOf() : [])]);
    }
  }

  let view: View | undefined;
  let progress = { finished: 0, at: Date.now() };
  for (let pause = 10_000; ; ) {
    report(t`inspecting`);
    view = await look(life, approval, ledger, view);
    const { snapshot, work, chosen } = view;
    journal.record.causes = unique([...journal.record.causes, ...work.plan.causes.map(({ key }) => key)]).slice(0, 100);
    const open = snapshot.scopes.filter((_, index) => !work.plan.targets.slice(index, index + 1).every(isVerified));
    attempt.steps = account(work, chosen, !open.length);
    attempt.targets = targetAccount(work.plan);
    if (!open.length) {
      remember(work.leftoversOf());
      attempt.outcome = 'done';
      return undefined;
    }
    const finished = snapshot.scopes.length - open.length;
    if (finished > progress.finished) progress = { finished, at: Date.now() };

    const batches = worthRunning(work, chosen, ledger);
    const changedBefore = ledger.changedAt;
    const unsaved = backup.lacks(toBackUp(view, [], ledger));
    if (frontier(batches, ledger).ready.length || unsaved) {
      await openHome(life, view, ledger);
      // After queueing, the snapshot is as old as the other run was long.
      if ((await life.acquire()) || (await act(view, batches)) === 'reinspect') continue;
    }
    await lock.release();

    const { waiting } = frontier(batches, ledger);
    const patience = patienceFor(work, chosen, ledger, waiting, progress.at);
    const hopeful = open.filter(({ index }) => patience(index) > Date.now());
    const remaining = hopeful.flatMap(awaited);
    const expected = new Set(hopeful.map(({ index }) => index));
    const conditions = [
      ...(remaining.length ? [{ gone: remaining }] : []),
      ...waiting.flatMap(({ awaits, targets }) =>
        awaits && targets.some((index) => expected.has(index)) ? awaits : [],
      ),
    ];
    const overdue = Date.now() >= waitUntil;
    if (!conditions.length || overdue) {
      if (ledger.changedAt !== changedBefore) continue;
      attempt.outcome = overdue && conditions.length ? 'timed-out' : 'blocked';
      return followUp(life, view, ledger);
    }
    report(t`waiting for ${work.plan.waits.length ? list(work.plan.waits) : t`Kubernetes to finish`}`);
    const soonest = hopeful.reduce((at, { index }) => Math.min(at, patience(index)), waitUntil);
    const milliseconds = Math.min(pause, soonest - Date.now(), work.changesAt - snapshot.now);
    if (!(await waitFor(session.kube, conditions, Math.max(milliseconds, 100), session.signal)))
      pause = Math.min(pause * 1.5, 30_000);
  }
}

/** Everything of the targets that are acted on, since any step may let the rest go; and what the steps touch besides. */
function toBackUp({ snapshot }: View, batches: Identified[][], ledger: Ledger): Wanted {
  const operations = batches.flat();
  const targets = new Set([...ledger.touched, ...operations.flatMap(({ targets }) => targets)]);
  return {
    objects: [
      ...snapshot.scopes.flatMap(({ index, members }) => (targets.has(index) ? members : [])),
      ...operations.flatMap(({ action }) => changedBy(action).map((item) => ({ item }))),
    ],
    keys: operations.flatMap(({ action }) => (action.kind === 'delete-key' ? action : [])),
  };
}

/** The plan for what remains. It remembers server errors, which no later inspection could see. */
function followUp({ session }: Life, { snapshot, work }: View, { serverErrors, borrowed }: Ledger): Plan {
  if (!serverErrors.size) return work.plan;
  for (const scope of snapshot.scopes) {
    const failed = scope.members.map(({ item }) => item.uid).filter((uid) => serverErrors.has(uid));
    scope.target = { ...scope.target, failed: failed.length ? failed : undefined };
  }
  return plan(snapshot, session.cluster.rules, borrowed).plan;
}
