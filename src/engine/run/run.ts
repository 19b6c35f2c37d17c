import type { Cluster } from '../../kube/api/cluster.ts';
import { ApiError, asApiError } from '../../kube/api/errors.ts';
import { isAdmission } from '../../kube/builtins.ts';
import { seenIn } from '../../kube/reading.ts';
import { claim, createJournal, type Journal } from '../../records/journal.ts';
import { getStored, type Stored } from '../../records/records.ts';
import { isPurgeRun, type RunOptions, type RunResult } from '../../records/types.ts';
import { Problem, t } from '../../text/text.ts';
import type { Approval } from '../approval/types.ts';
import type { Plan } from '../plan/types.ts';
import { openContext, type RunContext, Stop } from './context.ts';
import { decide } from './decide.ts';
import { abandonedLoans, putBackAll } from './loans.ts';
import { type Inspection, look } from './look.ts';
import { loop, unblocksOwnWrites } from './loop.ts';
import { perform } from './perform.ts';
import { prune } from './prune.ts';
import { openRecorder } from './recorder.ts';
import { noResults, type Results } from './results.ts';
import { unkeep } from './unkeep.ts';

/**
 * Carries out an approval: claims the plan, runs the loop, puts back what was borrowed, and records the outcome.
 * `inspected` hands over what the plan was made from. If that was this very moment, the run does not repeat it.
 */
export async function run(
  cluster: Cluster,
  approval: Approval,
  options: RunOptions & { inspected?: () => Inspection | undefined } = {},
): Promise<RunResult> {
  if (approval.ticket.clusterUid !== cluster.uid) {
    throw new Problem(
      t`The kubeconfig of ${cluster.name} now points at another cluster than the plan was made for. Ask for a new plan.`,
    );
  }
  const context = openContext(cluster, approval, options);
  const results = noResults();
  try {
    context.lock.readAhead();
    const [abandoned, stored] = await Promise.all([
      abandonedLoans(cluster),
      getStored(context.kube, approval.ticket.id),
    ]);
    const putBackFirst = await putBackAll(cluster.kube, seenIn(abandoned));
    const claimed = await claimPastWebhooks(context, results, stored);
    if ('kind' in claimed) return claimed;

    const journal = createJournal(context.unstoppable, claimed, context.attempt);
    context.keepAlive(journal);
    let followUp: Plan | undefined;
    // A purge deletes the backup that it names, and no other.
    const pruned = isPurgeRun(journal.record) ? undefined : prune(cluster);
    try {
      const recorder = await openRecorder(context, journal);
      const inspected = putBackFirst.length ? undefined : options.inspected;
      followUp = await loop(context, recorder, results, inspected).finally(recorder.close);
    } catch (error) {
      endWith(context, error);
    } finally {
      await pruned;
      await conclude(context, journal, results);
    }
    return { kind: 'ran', record: journal.record, attempt: context.attempt, followUp };
  } catch (error) {
    const wasStopped = context.signal.aborted && context.signal.reason instanceof Stop;
    const problem = wasStopped
      ? new Problem(t`The run was stopped before it began. Approve again to start it.`)
      : error;
    await context.giveBack();
    const [unreturned] = context.attempt.unreturned;
    throw unreturned && problem instanceof Problem ? new Problem(t`${problem.text} ${unreturned}`) : problem;
  } finally {
    context.end();
    await context.giveBack();
  }
}

/** A dead catch-all webhook blocks even the claim, and then its approved exemption has to come first. */
async function claimPastWebhooks(context: RunContext, results: Results, stored?: Stored): ReturnType<typeof claim> {
  const { kube, approval, attempt, endsAt } = context;
  let result = await claim(kube, approval, attempt, stored).catch(asApiError);
  if (result instanceof ApiError && result.interceptor) {
    const { planned } = await look(context, results);
    for (;;) {
      const next = decide(planned, approval, results, Date.now(), endsAt);
      if (next.kind !== 'perform' || !next.nodes.some(unblocksOwnWrites)) break;
      await perform(context, next.nodes, results);
    }
    result = await claim(kube, approval, attempt, await getStored(kube, approval.ticket.id)).catch(asApiError);
  }
  if (!(result instanceof ApiError)) return result;
  if (!result.interceptor) throw result;
  throw new Problem(
    t`Nothing was changed, because ${result.interceptor.name} blocks unstick's own lock and backup: ${result.summary}. Approve the step that exempts from it, or ask for a new plan.`,
  );
}

/** Records an error as the attempt's ending. An unexpected one is recorded and thrown again. */
function endWith({ attempt, signal }: RunContext, error: unknown): void {
  const reason = signal.aborted ? signal.reason : error;
  if (reason instanceof Stop) {
    attempt.outcome = reason.outcome;
    attempt.error = reason.text;
  } else if (reason instanceof Problem) {
    attempt.outcome = reason.kind === 'unreadable' ? 'blocked' : 'failed';
    attempt.error = reason.text;
  } else {
    attempt.outcome = 'failed';
    attempt.error = t`unstick met an error of its own.`;
    throw error;
  }
}

/** Puts things back and writes the outcome. An exemption that our own records need goes last. */
async function conclude(context: RunContext, journal: Journal, results: Results): Promise<void> {
  const { attempt, lock, unstoppable } = context;
  const { outcome } = attempt;
  // Until things are back it must look alive, or another run would put them back at the same time.
  attempt.outcome = 'running';
  await unkeep(context, results);
  await context.giveBack(({ subject }) => !(isAdmission(subject) && results.borrowed.some(unblocksOwnWrites)));
  context.end();
  attempt.outcome = outcome;
  attempt.endedAt = new Date(unstoppable.now()).toISOString();
  const [saved] = await Promise.allSettled([journal.save(), lock.release()]);
  if (saved.status === 'rejected') {
    attempt.error = t`${attempt.error ?? []} The outcome could not be recorded in the cluster: ${asApiError(saved.reason).summary}`;
  }
  const unreturned = attempt.unreturned.length;
  await context.giveBack();
  if (attempt.unreturned.length > unreturned) await Promise.allSettled([journal.save()]);
}
