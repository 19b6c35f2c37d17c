import type { Approval } from '../../model/approval.ts';
import { flagWords } from '../../render/choices.ts';
import { paragraph } from '../../render/document.ts';
import { problemView } from '../../render/problem.ts';
import { cancellation } from '../../render/run.ts';
import { run } from '../../run/run.ts';
import { readRecord } from '../../run/store/records.ts';
import { Problem } from '../../text/problem.ts';
import { count, list, t } from '../../text/text.ts';
import { requireSameCluster, withCluster } from '../cluster.ts';
import { asProblem } from '../failure.ts';
import { requirePart } from '../people.ts';
import { findPlan } from '../plans/find.ts';
import { askAgain, barredBecause, expiry, lifetimeOf, termsOf, withdrawal } from '../plans/standing.ts';
import type { PostedPlan } from '../plans/store.ts';
import { requireUntampered } from '../plans/tampering.ts';
import { type Command, printing, problemKey, type Request, reply } from '../request.ts';
import { putRunComment } from '../runs/comment.ts';
import { showProgress } from '../runs/progress.ts';
import { approvalId, tally, type Vote, votesFor } from '../runs/quorum.ts';
import { catchUp, report, type Scene } from '../runs/report.ts';
import type { Terms } from '../terms.ts';

const RUN_LIMIT = 10 * 60_000;
/** Kept back from a host's deadline, to put back what was borrowed and to report. */
export const WIND_DOWN = 45_000;

export async function approve(request: Request, { id, consent, skip }: Command<'approve'>): Promise<void> {
  const { comment, person } = request;
  if (!comment) return;
  const plan = await findPlan(request, id);
  const terms = termsOf(request.terms, plan);
  const key = `approval:${comment.id}`;
  const vote: Vote = {
    kind: 'approval',
    key,
    id,
    comment: comment.id,
    at: request.at,
    approver: person,
    consent,
    skip,
  };
  await requireMayApprove(request, plan, terms, vote);

  await withCluster(request.settings, terms, async (cluster) => {
    requireSameCluster(cluster, plan);
    const scene = { request, cluster, terms, plan };
    const record = await readRecord(cluster, id);
    if (record?.attempts.some(({ approval }) => approval === approvalId(comment.id))) return catchUp(scene, record);
    if (await isAnswered(request, plan, vote)) return;

    const withdrawn = record?.cancelled ? cancellation(record) : await withdrawal(plan);
    if (withdrawn) throw new Problem(t`${withdrawn} It cannot be approved.`);
    const expired = expiry(plan, terms);
    if (expired) throw new Problem(t`${expired} ${askAgain(plan)}`);
    if (Date.now() - Date.parse(vote.at) > lifetimeOf(plan, terms)) {
      throw new Problem(t`This approval is older than a plan may be. If you still mean it, comment it again.`);
    }
    const approval = await tally(request, plan, terms, vote);
    if (approval) await execute(scene, approval);
  });
}

/** Every refusal that needs no cluster. Write access was checked on admission. */
async function requireMayApprove(request: Request, plan: PostedPlan, terms: Terms, { comment, consent, skip }: Vote) {
  const { person, thread } = request;
  if (plan.thread.number !== thread.number) {
    throw new Problem(t`Plan ${plan.id} is in another thread. Read and approve it there: ${plan.thread.url}`);
  }
  await requireUntampered(request, plan, comment);
  const barred = terms.readOnly ? 'read-only' : plan.barred;
  if (barred) throw new Problem(barredBecause[barred]);
  if (terms.approvals > 0 && plan.requesters.some(({ id }) => id === person.id)) {
    throw new Problem(t`${person.login} asked for plan ${plan.id}, so someone else has to approve it.`);
  }
  await requirePart(request, terms, 'approvers');
  const forbidden = flagWords(consent.filter((flag) => !terms.allow.includes(flag)));
  if (forbidden.length) {
    throw new Problem(
      t`${terms.cluster} does not allow ${list(forbidden)}. Approve without it, or have whoever runs unstick add it to ${'allow'}.`,
    );
  }
  const { steps } = plan.ticket;
  const unknown = skip.find((number) => !steps.some((step) => step.number === number));
  if (unknown !== undefined) {
    throw new Problem(
      t`Plan ${plan.id} has ${count(steps.length, 'step')}, so there is no step ${unknown} to skip.`,
      'usage',
    );
  }
}

/** A comment that was refused stays refused, and one that was counted before a later vote has had its say. */
async function isAnswered(request: Request, plan: PostedPlan, vote: Vote): Promise<boolean> {
  const votes = await votesFor(plan);
  const overtaken = votes.some(({ key }) => key === vote.key) && votes.some(({ comment }) => comment > vote.comment);
  return overtaken || !!(await request.thread.find(problemKey(request)));
}

async function execute(scene: Scene, approval: Approval): Promise<void> {
  const { request, cluster, terms, plan } = scene;
  const { signal, deadline } = request.settings;
  const options = printing(request.terms, terms.cluster);
  const timeout = Math.min(RUN_LIMIT, (deadline?.() ?? Infinity) - Date.now() - WIND_DOWN);
  if (timeout <= 0 || signal?.aborted) throw new Problem(t`unstick is shutting down and ran nothing. Approve again.`);

  const { onProgress, stop } = showProgress(request, plan, options);
  const result = await run(cluster, approval, { timeout, signal, onProgress }).catch((error: unknown) => ({ error }));
  const started = await stop();
  if ('error' in result) {
    if (!started) throw result.error;
    return putRunComment(plan, started, 'unsettled', problemView(asProblem(result.error, request.log)), options);
  }
  if (result.kind === 'cancelled') throw new Problem(t`${cancellation(result.record)} It cannot be approved.`);

  const { record, attempt } = result;
  if (result.kind === 'ran') {
    await report(scene, record, attempt, result.followUp);
    return catchUp(scene, record);
  }
  await catchUp(scene, record);
  if (record.attempts.some((each) => each.approval === approval.id)) return;
  const state = attempt.outcome === 'running' ? t`is running already` : t`is done already`;
  await reply(
    request,
    paragraph(t`Plan ${plan.id} ${state}, approved by ${list(attempt.approvedBy, 5)}. Nothing is done twice.`),
  );
}
