import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Kube } from '../../kube/api/client.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { asApiError } from '../../kube/api/errors.ts';
import type { Journal } from '../../records/journal.ts';
import { createLock } from '../../records/lock.ts';
import type { Attempt, RunOptions } from '../../records/types.ts';
import { type Text, t } from '../../text/text.ts';
import type { Action, ActionContext } from '../actions/action.ts';
import type { Loan } from '../actions/loan.ts';
import type { Approval } from '../approval/types.ts';
import { describeLoan, newLoan, noteLoan, putBack } from './loans.ts';

const HEARTBEAT = 2000;
/** Long enough for an API server to restart. */
const PATIENCE = 30_000;

/** What one attempt at a plan works with. Its heartbeat keeps the lock and the record alive. */
export function openContext(
  cluster: Cluster,
  approval: Approval,
  { timeout = 600_000, signal, onProgress, backupFile, beforeStep }: RunOptions,
) {
  const attempt: Attempt = {
    id: randomUUID().slice(0, 8),
    approval: approval.id,
    approvedBy: approval.approvedBy,
    consent: approval.consent,
    skip: approval.skip,
    startedAt: new Date(cluster.kube.now()).toISOString(),
    outcome: 'running',
    steps: [],
    targets: [],
    leftovers: [],
    unreturned: [],
  };
  const stopper = createStopper(timeout, signal);

  /** For the lock, the record and putting things back, which a stop must not cut short. */
  const unstoppable = cluster.kube.with({ patience: PATIENCE, urgent: true });
  const lock = createLock(unstoppable, `${approval.ticket.id}/${attempt.id}`);
  const report = (activity: Text) => onProgress?.({ activity, attempt: structuredClone(attempt) });
  const acquire = () =>
    lock.acquire(stopper.signal, (holder) => report(t`waiting for run ${holder} to let go of the cluster`));

  const kube = cluster.kube.with({ patience: PATIENCE, signal: stopper.signal });
  const endsAt = Date.now() + timeout;

  async function idle<T>(activity: Text, wait: () => Promise<T>): Promise<T> {
    report(t`waiting for ${activity}`);
    await lock.release();
    const result = await stopper.whileAwaiting(activity, wait);
    await acquire();
    return result;
  }

  /** Throws if the run may no longer write. */
  function guard(): void {
    if (lock.isLost()) stopper.interrupt(t`The run lost its lock on the cluster.`);
    stopper.signal.throwIfAborted();
  }

  async function save(journal: Journal): Promise<void> {
    if ((await journal.save()) === 'superseded') stopper.interrupt(t`Another run took this plan over.`);
    const { cancelled } = journal.record;
    if (cancelled) stopper.interrupt(t`The plan was cancelled by ${cancelled.by}.`);
  }

  let heartbeat: NodeJS.Timeout | undefined;
  function keepAlive(journal: Journal): void {
    let beating = false;
    heartbeat = setInterval(async () => {
      if (beating) return;
      beating = true;
      // A beat that fails is made up for by the next. If too many do, the lock runs out and `guard` stops the run.
      await Promise.allSettled([save(journal), lock.renew()]);
      beating = false;
    }, HEARTBEAT);
  }

  function end(): void {
    stopper.end();
    clearInterval(heartbeat);
  }

  const clients = { cluster: { ...cluster, kube }, kube, unstoppable, identity: {} as ActionContext['identity'] };
  const terms = { approval, attempt, endsAt, backupFile, beforeStep, signal: stopper.signal };
  const loans = createBorrower(clients, terms);
  return { ...clients, ...terms, ...loans, lock, acquire, idle, guard, report, save, keepAlive, end };
}

export type RunContext = Readonly<ReturnType<typeof openContext>>;

/** Keeps an attempt's loans, and puts them back, the latest first. One that cannot be is noted in the attempt. */
function createBorrower(
  { kube, unstoppable }: { kube: Kube; unstoppable: Kube },
  { approval, attempt, endsAt }: { approval: Approval; attempt: Attempt; endsAt: number },
) {
  const loans: { loan: Loan; action: Action }[] = [];

  async function borrow(what: Loan['what'], action: Action): Promise<Loan> {
    const loan = newLoan(kube, { plan: approval.ticket.id, attempt: attempt.id, what }, endsAt);
    loans.push({ loan, action });
    await noteLoan(kube, loan);
    return loan;
  }

  async function giveBack(test = (_: Action) => true): Promise<void> {
    for (const entry of loans.filter(({ action }) => test(action)).reverse()) {
      loans.splice(loans.indexOf(entry), 1);
      const failure = await putBack(unstoppable, entry.loan).catch(asApiError);
      if (!failure) continue;
      attempt.unreturned.push(
        t`${describeLoan(entry.loan)} could not be put back: ${failure.summary}. Run ${'unstick doctor --fix'}.`,
      );
    }
  }
  return { borrow, giveBack };
}

/** Why a run was stopped from outside. */
export class Stop extends Error {
  readonly outcome: 'interrupted' | 'timed-out';
  readonly text: Text | undefined;

  constructor(outcome: Stop['outcome'], text?: Text) {
    super(outcome);
    this.outcome = outcome;
    this.text = text;
  }
}

/** One signal for all that can stop a run: its caller, its deadline, and what the run finds out itself. */
function createStopper(timeout: number, caller?: AbortSignal) {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const interrupt = (why: Text) => controller.abort(new Stop('interrupted', why));
  const obey = () => interrupt(t`The run was told to stop.`);
  if (caller?.aborted) obey();
  caller?.addEventListener('abort', obey);
  let awaited: Text | undefined;
  const deadline = setTimeout(
    () => controller.abort(new Stop('timed-out', awaited && t`It was waiting for ${awaited}.`)),
    Math.min(timeout, 2 ** 31 - 1),
  );

  return {
    signal: controller.signal,
    interrupt,
    /** If the deadline passes during the wait, the report names `activity`. */
    async whileAwaiting<T>(activity: Text, wait: () => Promise<T>): Promise<T> {
      awaited = activity;
      const result = await wait();
      awaited = undefined;
      return result;
    },
    end(): void {
      clearTimeout(deadline);
      caller?.removeEventListener('abort', obey);
    },
  };
}
