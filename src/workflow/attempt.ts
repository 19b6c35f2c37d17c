import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Journal } from '../execute/journal.ts';
import { createLock } from '../execute/lock.ts';
import type { Session } from '../execute/session.ts';
import type { Approval } from '../model/approval.ts';
import { Problem } from '../model/problem.ts';
import type { Attempt } from '../model/record.ts';
import type { RunOptions } from '../model/run.ts';
import { type Text, t } from '../model/text.ts';
import type { Cluster } from './cluster.ts';

const HEARTBEAT = 2000;
/** Long enough for an API server to restart. */
const PATIENCE = 30_000;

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

/** The life support of one attempt: its deadline, its lock, its heartbeat and its progress reports. */
export function beginAttempt(
  cluster: Cluster,
  approval: Approval,
  { timeout = 600_000, signal, onProgress, backupFile }: RunOptions,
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
  const stopper = new AbortController();
  setMaxListeners(0, stopper.signal);
  const stop = (outcome: Stop['outcome'], text?: Text) => stopper.abort(new Stop(outcome, text));
  const interrupt = () => stop('interrupted', t`The run was told to stop.`);
  if (signal?.aborted) interrupt();
  signal?.addEventListener('abort', interrupt);
  let waitingFor: Text | undefined;
  const deadline = setTimeout(
    () => stop('timed-out', waitingFor && t`It was waiting for ${waitingFor}.`),
    Math.min(timeout, 2 ** 31 - 1),
  );

  /** For the lock, the record and putting things back, which a stop must not cut short. */
  const steady = cluster.kube.with({ patience: PATIENCE, urgent: true });
  const lock = createLock(steady, `${approval.ticket.id}/${attempt.id}`);
  const report = (activity: Text) => onProgress?.({ activity, attempt: structuredClone(attempt) });
  const acquire = () =>
    lock.acquire(stopper.signal, (holder) => report(t`waiting for run ${holder} to let go of the cluster`));

  const session: Session = {
    cluster: { ...cluster, kube: cluster.kube.with({ patience: PATIENCE, signal: stopper.signal }) },
    get kube() {
      return this.cluster.kube;
    },
    signal: stopper.signal,
    plan: approval.ticket.id,
    attempt: attempt.id,
    deadline: Date.now() + timeout,
    loans: [],
    liftedAt: 0,
    async idle(activity, wait) {
      report(t`waiting for ${activity}`);
      await lock.release();
      waitingFor = activity;
      const result = await wait();
      waitingFor = undefined;
      await acquire();
      return result;
    },
  };

  function guard(): void {
    if (lock.isLost()) stop('interrupted', t`The run lost its lock on the cluster.`);
    stopper.signal.throwIfAborted();
  }

  async function save(journal: Journal): Promise<void> {
    if ((await journal.save()) === 'superseded') stop('interrupted', t`Another run took this plan over.`);
    const { cancelled } = journal.record;
    if (cancelled) stop('interrupted', t`The plan was cancelled by ${cancelled.by}.`);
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
    clearTimeout(deadline);
    clearInterval(heartbeat);
    signal?.removeEventListener('abort', interrupt);
  }

  return { attempt, session, backupFile, steady, lock, acquire, report, guard, save, keepAlive, end };
}

export type Life = ReturnType<typeof beginAttempt>;

/** Records an error as the attempt's ending. An unexpected one is recorded and thrown again. */
export function endWith({ attempt, session }: Life, error: unknown): void {
  const reason = session.signal.aborted ? session.signal.reason : error;
  const isUnreadable = reason instanceof Problem && reason.kind === 'unreadable';
  attempt.outcome = reason instanceof Stop ? reason.outcome : isUnreadable ? 'blocked' : 'failed';
  attempt.error =
    reason instanceof Stop || reason instanceof Problem ? reason.text : t`unstick met an error of its own.`;
  if (!(reason instanceof Stop || reason instanceof Problem)) throw error;
}
