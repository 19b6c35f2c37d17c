import { flatMapAsync } from '../../collections.ts';
import {
  approvalId,
  approvalOf,
  approveCommand,
  currentVotes,
  isRecent,
  refuseNarrowing,
  requireAllowedFlags,
  requireApprovable,
} from '../../engine/approval/quorum.ts';
import { flagWords } from '../../engine/approval/steps.ts';
import type { Approval, Vote } from '../../engine/approval/types.ts';
import { run } from '../../engine/run/run.ts';
import { readRecord } from '../../records/records.ts';
import { joined, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { cancellation } from '../../render/run.ts';
import { usage } from '../../syntax/table.ts';
import { count, list, Problem, t } from '../../text/text.ts';
import { type PlanRequest, requireSameCluster, withCluster } from '../cluster.ts';
import { asProblem, problemView } from '../failure.ts';
import { requireUnlockedFor } from '../locked.ts';
import { accessOf, exclusion, requireRole } from '../people.ts';
import { findPlan } from '../plans/find.ts';
import { type PostedPlan, plansIn } from '../plans/store.ts';
import { requireNothingDeleted, requireUntampered } from '../plans/tampering.ts';
import { askAgain, expiry } from '../plans/view.ts';
import { requireLatest, withdrawal } from '../plans/withdraw.ts';
import { policyFor } from '../policy.ts';
import { requireStillClosed } from '../previews/closing.ts';
import { type Command, problemKey, type Request, say } from '../request.ts';
import { putRunComment, runOptions, showProgress } from '../runs/comment.ts';
import { report, writeMissingReports } from '../runs/report.ts';
import { notesOf } from '../thread.ts';
import { requireBotToken } from '../token.ts';

export async function approve(request: Request, { id, consent, skip }: Command<'approve'>): Promise<void> {
  const { comment, person } = request;
  if (!comment) return;
  requireBotToken(request.settings);
  await request.thread.requireCaughtUp();
  if (id === undefined) throw await missingId(request, consent);
  const plan = await findPlan(request, id);
  const policy = policyFor(request.policies, plan);
  const vote: Vote = { id, comment: comment.id, at: request.at, approver: person, consent, skip };
  // Every refusal that needs no cluster comes first. Write access was checked on admission.
  if (plan.thread.number !== request.thread.number) {
    throw new Problem(t`Plan ${id} is in another thread. Read and approve it there: ${plan.thread.url}`);
  }
  await requireUnlockedFor(request, plan);
  await requireUntampered(request, plan, comment.id);
  requireApprovable(plan, policy, person);
  await requireRole(request, policy, 'approvers');
  requireAllowedFlags(plan.ticket, policy, vote);

  await withCluster({ ...request, plan }, policy, async (opened) => {
    requireSameCluster(opened.cluster, plan);
    const record = await readRecord(opened.cluster, id);
    if (record?.attempts.some(({ approval }) => approval === approvalId(comment.id)))
      return writeMissingReports(opened, record);
    if (await isAnswered(request, plan, vote)) return;

    const withdrawn = await withdrawal(plan, record);
    if (withdrawn) throw new Problem(t`${withdrawn} It cannot be approved.`);
    const expired = expiry(plan, policy);
    if (expired) throw new Problem(t`${expired} ${askAgain(plan)}`);
    if (!isRecent(vote.at, plan, policy, Date.now())) {
      throw new Problem(t`This approval is older than a plan may be. If you still mean it, comment it again.`);
    }
    // Asked side by side, and refused in this order.
    const checks = await Promise.allSettled([
      requireLatest(opened, record),
      requireStillClosed(request.repository, plan.thread.number, plan.closedAt),
      requireNothingDeleted(request, plan),
    ]);
    for (const check of checks) if (check.status === 'rejected') throw check.reason;
    const approval = await tally(opened, vote);
    if (approval) await execute(opened, approval);
  });
}

/** An approval names its plan, since a newer one may have been posted while the approver was reading. */
async function missingId({ thread }: Request, consent: Vote['consent']): Promise<Problem> {
  const latest = (await plansIn(thread)).at(-1);
  if (!latest) return usage(t`There is no plan here to approve. Ask for one first, as in ${'/unstick ns NAME'}.`);
  const command = [approveCommand(latest.id), ...flagWords(consent)].join(' ');
  return usage(t`Give the id of the plan that you have read. For the latest one here, comment ${command}.`);
}

/** A comment that was refused stays refused, and one that was counted before a later vote has had its say. */
async function isAnswered(request: Request, plan: PostedPlan, vote: Vote): Promise<boolean> {
  const votes = (await votesFor(plan)).map(({ comment }) => comment);
  const overtaken = votes.includes(vote.comment) && votes.some((comment) => comment > vote.comment);
  return overtaken || !!(await request.thread.find(problemKey(request)));
}

async function execute(request: PlanRequest, approval: Approval): Promise<void> {
  const { cluster, plan } = request;
  const { onProgress, requireShown, stop } = showProgress(request);
  const options = runOptions(request, plan.closedAt, requireShown);
  const result = await run(cluster, approval, { ...options, onProgress }).catch((error: unknown) => ({ error }));
  const started = await stop();
  if ('error' in result) {
    if (!started) throw result.error;
    return putRunComment(request, started, 'unsettled', problemView(asProblem(result.error, request.log)));
  }
  if (result.kind === 'cancelled') throw new Problem(t`${cancellation(result.record)} It cannot be approved.`);

  const { record, attempt } = result;
  if (result.kind === 'ran') {
    await report(request, record, attempt, result.followUp);
    return writeMissingReports(request, record);
  }
  await writeMissingReports(request, record);
  if (record.attempts.some((each) => each.approval === approval.id)) return;
  const state = attempt.outcome === 'running' ? t`is running already` : t`is done already`;
  await say(request, t`Plan ${plan.id} ${state}, approved by ${list(attempt.approvedBy, 5)}. Nothing is done twice.`);
}

const votesFor = async ({ id, thread }: PostedPlan): Promise<Vote[]> =>
  notesOf(await thread.comments(), 'approval').filter((vote) => vote.id === id);

/** The current votes whose authors could still cast them now. */
export async function validVotes({ repository, plan, policy }: PlanRequest): Promise<Vote[]> {
  return flatMapAsync(currentVotes(plan, policy, await votesFor(plan), Date.now()), async (vote) => {
    const { write } = await accessOf(repository, vote.approver);
    return write && !(await exclusion(repository, vote.approver, policy.approvers)) ? [vote] : [];
  });
}

/** Counts a vote that has passed every check. Returns the approval once there are enough. */
async function tally(request: PlanRequest, vote: Vote): Promise<Approval | undefined> {
  const { plan, policy } = request;
  if (policy.approvals <= 1) return approvalOf(plan, [vote], plan.thread.url);
  const own = (await votesFor(plan)).filter(({ approver }) => approver.id === vote.approver.id);
  // Delivered late: its author has spoken again since.
  if (own.some(({ comment }) => comment > vote.comment)) return undefined;
  refuseNarrowing(vote, own);
  const earlier = await validVotes(request);
  await plan.thread.post(markdown(receipt(vote, earlier, policy.approvals)), {
    kind: 'approval',
    key: `approval:${vote.comment}`,
    ...vote,
  });
  // Counted again after posting, so that of two people who approve at once, at least one sees both.
  await plan.thread.requireCaughtUp();
  const votes = await validVotes(request);
  return votes.length >= policy.approvals ? approvalOf(plan, votes, plan.thread.url) : undefined;
}

function receipt({ id, approver, consent }: Vote, earlier: Vote[], needed: number) {
  const others = earlier.filter((vote) => vote.approver.id !== approver.id);
  const missing = needed - others.length - 1;
  const alone = flagWords(consent.filter((flag) => others.some((vote) => !vote.consent.includes(flag))));
  const sentences = [
    t`${approver.login} approved plan ${id}${consent.length ? t` with ${flagWords(consent).join(' ')}` : []}: ${others.length + 1} of ${needed}.`,
    others.length < earlier.length && t`This replaces their earlier approval: one person counts once.`,
    missing > 0 && t`It needs ${count(missing, 'more person', 'more people')}.`,
    alone.length > 0 && t`${alone.join(' ')} counts only when every approver gives it.`,
  ];
  return paragraph(joined(sentences, ' '));
}
