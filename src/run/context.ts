import { randomUUID } from 'node:crypto';
import type { ActionContext } from '../actions/action.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { Approval } from '../model/approval.ts';
import type { Attempt } from '../model/record.ts';
import type { RunOptions } from '../model/run.ts';
import { type Text, t } from '../text/text.ts';
import { createBorrower } from './borrower.ts';
import { createStopper } from './stopper.ts';
import type { Journal } from './store/journal.ts';
import { createLock } from './store/lock.ts';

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
