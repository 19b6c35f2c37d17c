import { flatMapAsync } from '../../collections.ts';
import { approvalOf, currentVotes, refuseNarrowing } from '../../engine/approval/quorum.ts';
import { flagWords } from '../../engine/approval/steps.ts';
import type { Approval, Vote } from '../../engine/approval/types.ts';
import { joined, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { count, t } from '../../text/text.ts';
import type { PlanRequest } from '../cluster.ts';
import { accessOf, exclusion } from '../people.ts';
import type { PostedPlan } from '../plans/store.ts';
import { notesOf } from '../thread.ts';

export const votesFor = async ({ id, thread }: PostedPlan): Promise<Vote[]> =>
  notesOf(await thread.comments(), 'approval').filter((vote) => vote.id === id);

/** The current votes whose authors could still cast them now. */
export async function validVotes({ repository, plan, policy }: PlanRequest): Promise<Vote[]> {
  return flatMapAsync(currentVotes(plan, policy, await votesFor(plan), Date.now()), async (vote) => {
    const { write } = await accessOf(repository, vote.approver);
    return write && !(await exclusion(repository, vote.approver, policy.approvers)) ? [vote] : [];
  });
}

/** Counts a vote that has passed every check. Returns the approval once there are enough. */
export async function tally(request: PlanRequest, vote: Vote): Promise<Approval | undefined> {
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
