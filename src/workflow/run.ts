import { abandonedLoans, putBackAll } from '../execute/abandoned.ts';
import { prune } from '../execute/home.ts';
import { claim, createJournal, type Journal } from '../execute/journal.ts';
import { createLedger, type Ledger } from '../execute/ledger.ts';
import { describeLoan, type Loan, putBack } from '../execute/loans.ts';
import { ApiError, asApiError } from '../kube/errors.ts';
import type { Approval } from '../model/approval.ts';
import type { Plan } from '../model/plan.ts';
import { Problem } from '../model/problem.ts';
import { seenIn } from '../model/reading.ts';
import type { RunOptions, RunResult } from '../model/run.ts';
import { t } from '../model/text.ts';
import { openHome } from './act.ts';
import { beginAttempt, endWith, type Life, Stop } from './attempt.ts';
import type { Cluster } from './cluster.ts';
import { drive } from './drive.ts';
import { look } from './view.ts';

/** An inspection this young is as good as one that takes as long to repeat. */
const FRESH = 1000;

/** Carries out an approval: claims the plan, runs the fresh steps that were approved, verifies, and records. */
export async function run(cluster: Cluster, approval: Approval, options: RunOptions = {}): Promise<RunResult> {
  if (approval.ticket.clusterUid !== cluster.uid) {
    throw new Problem(
      t`The kubeconfig of ${cluster.name} now points at another cluster than the plan was made for. Ask for a new plan.`,
    );
  }
  const life = beginAttempt(cluster, approval, options);
  const ledger = createLedger();
  try {
    const putBackFirst = await putBackAll(cluster.kube, seenIn(await abandonedLoans(cluster)));
    const claimed = await claimPastWebhooks(life, approval, ledger);
    if ('kind' in claimed) return claimed;

    const journal = createJournal(life.steady, claimed, life.attempt);
    life.keepAlive(journal);
    let followUp: Plan | undefined;
    const pruned = prune(cluster.kube);
    try {
      const { inspected } = options;
      const holds =
        inspected && cluster.kube.now() - inspected.now < FRESH && !putBackFirst.length && !ledger.changedAt;
      followUp = await drive(life, approval, journal, ledger, holds ? inspected : undefined);
    } catch (error) {
      endWith(life, error);
    } finally {
      await pruned;
      await conclude(life, journal, ledger);
    }
    return { kind: 'ran', record: journal.record, attempt: life.attempt, followUp };
  } catch (error) {
    const { aborted, reason } = life.session.signal;
    throw aborted && reason instanceof Stop
      ? new Problem(t`The run was stopped before it began. Approve again to start it.`)
      : error;
  } finally {
    life.end();
    await giveBack(life, life.session.loans);
  }
}

/** A dead catch-all webhook blocks even the claim, and then its approved exemption has to come first. */
async function claimPastWebhooks(life: Life, approval: Approval, ledger: Ledger): ReturnType<typeof claim> {
  const attempt = () => claim(life.session.kube, approval, life.attempt).catch(asApiError);
  let result = await attempt();
  if (result instanceof ApiError && result.gate) {
    await openHome(life, await look(life, approval, ledger), ledger);
    result = await attempt();
  }
  if (!(result instanceof ApiError)) return result;
  if (!result.gate) throw result;
  throw new Problem(
    t`Nothing was changed, because ${result.gate.name} blocks unstick's own lock and backup: ${result.summary}. Approve the step that exempts from it, or ask for a new plan.`,
  );
}

/** Puts things back and writes the outcome. An exemption that our own records need goes last. */
async function conclude(life: Life, journal: Journal, ledger: Ledger): Promise<void> {
  const { attempt, session, lock, steady } = life;
  const { outcome } = attempt;
  // Until things are back it must look alive, or another run would put them back at the same time.
  attempt.outcome = 'running';
  const needsExemption = ledger.borrowed.some(({ action }) => action.kind === 'exempt' && action.cover.home);
  await giveBack(
    life,
    session.loans.filter(({ what }) => what.kind !== 'exemption' || !needsExemption),
  );
  life.end();
  attempt.outcome = outcome;
  attempt.endedAt = new Date(steady.now()).toISOString();
  const [saved] = await Promise.allSettled([journal.save(), lock.release()]);
  if (saved.status === 'rejected') {
    attempt.error = t`${attempt.error ?? []} The outcome could not be recorded in the cluster: ${asApiError(saved.reason).summary}`;
  }
  const unreturned = attempt.unreturned.length;
  await giveBack(life, session.loans);
  if (attempt.unreturned.length > unreturned) await Promise.allSettled([journal.save()]);
}

async function giveBack({ attempt, session, steady }: Life, loans: Loan[]): Promise<void> {
  for (const loan of loans.toReversed()) {
    session.loans.splice(session.loans.indexOf(loan), 1);
    const failure = await putBack(steady, loan).catch(asApiError);
    if (failure)
      attempt.unreturned.push(
        t`${describeLoan(loan)} could not be put back: ${failure.summary}. Run ${'unstick doctor --fix'}.`,
      );
  }
}
