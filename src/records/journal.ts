import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Approval } from '../engine/approval/types.ts';
import type { Kube } from '../kube/api/client.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { targetWords } from '../syntax/words.ts';
import { getStored, isSilent, putStored, runningAttempt, type Stored, settled } from './records.ts';
import type { Attempt, RunRecord, RunResult } from './types.ts';

type Origin = Pick<Approval, 'ticket' | 'source' | 'requestedBy'>;

const newRecord = (kube: Kube, { ticket, source, requestedBy }: Origin): RunRecord => ({
  version: 1,
  id: ticket.id,
  createdAt: new Date(kube.now()).toISOString(),
  source,
  requestedBy,
  targets: ticket.targets.map(targetWords),
  causes: [],
  backedUp: 0,
  attempts: [],
});

/**
 * Adds an attempt to a plan's record, unless the record shows that it must not run. Of simultaneous claims one wins.
 * `first` is the record as last read, which a write is conditional on.
 */
export async function claim(
  kube: Kube,
  approval: Approval,
  attempt: Attempt,
  first: Stored | undefined,
): Promise<Stored | Exclude<RunResult, { kind: 'ran' }>> {
  let firstSign: number | undefined;
  for (let stored = first; ; stored = await getStored(kube, approval.ticket.id)) {
    const record = stored ? settled(kube, stored) : newRecord(kube, approval);
    // Our own write, whose reply was lost.
    if (stored && record.attempts.at(-1)?.id === attempt.id) return stored;
    const finished = record.attempts.findLast(
      ({ approval, outcome, endedAt }) => outcome === 'done' || (approval === attempt.approval && endedAt),
    );
    if (finished) return { kind: 'repeat', record, attempt: record.attempts.at(-1) ?? finished };
    if (record.cancelled) return { kind: 'cancelled', record };

    const running = stored && !isSilent(kube, stored) && runningAttempt(stored);
    if (stored && running) {
      // Only its next heartbeat tells a live run from one that was killed a moment ago.
      firstSign ??= stored.aliveAt;
      if (stored.aliveAt !== firstSign) return { kind: 'repeat', record, attempt: running };
      await sleep(400);
      continue;
    }
    attempt.leftovers = record.attempts.at(-1)?.leftovers ?? [];
    const won = await putStored(kube, stored, { ...record, attempts: [...record.attempts, attempt] });
    if (won) return won;
  }
}

/** Keeps a claimed record up to date. Every save is also a sign of life. */
export function createJournal(kube: Kube, claimed: Stored, attempt: Attempt) {
  const inTurn = pLimit(1);
  let stored: Stored | undefined = claimed;
  const record: RunRecord = { ...claimed.record, attempts: [...claimed.record.attempts.slice(0, -1), attempt] };

  async function save(): Promise<'saved' | 'superseded'> {
    for (;;) {
      const written = await putStored(kube, stored, record);
      if (written) {
        stored = written;
        return 'saved';
      }
      const theirs = await getStored(kube, record.id);
      if (theirs && theirs.record.attempts.at(-1)?.id !== attempt.id) return 'superseded';
      record.cancelled ??= theirs?.record.cancelled;
      record.purged = theirs?.record.purged;
      record.ticked = theirs?.record.ticked ?? record.ticked;
      record.incident ??= theirs?.record.incident;
      stored = theirs;
    }
  }
  return { record, save: () => inTurn(save) };
}

export type Journal = ReturnType<typeof createJournal>;

/** Marks a plan as cancelled, unless it is done. A run in progress sees that at its next heartbeat. */
export async function cancelPlan({ kube }: Cluster, plan: Origin, by: string, supersededBy?: string) {
  for (;;) {
    const stored = await getStored(kube, plan.ticket.id);
    const record = stored ? settled(kube, stored) : newRecord(kube, plan);
    if (record.cancelled || record.attempts.some(({ outcome }) => outcome === 'done')) return record;
    // Asking for a new plan does not stop a run.
    if (supersededBy && record.attempts.at(-1)?.outcome === 'running') return record;
    const cancelled = { ...record, cancelled: { by, at: new Date(kube.now()).toISOString(), supersededBy } };
    if (await putStored(kube, stored, cancelled, stored?.aliveAt)) return cancelled;
  }
}
