import { unique, uniqueBy } from '../../data/collections.ts';
import type { Approval } from '../../model/approval.ts';
import { flagWords } from '../../render/choices.ts';
import { joined, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { Problem } from '../../text/problem.ts';
import { count, t } from '../../text/text.ts';
import { accessOf, exclusion, logins } from '../people.ts';
import { lifetimeOf } from '../plans/standing.ts';
import type { PostedPlan } from '../plans/store.ts';
import { approveCommand } from '../plans/view.ts';
import type { Request } from '../request.ts';
import type { Note } from '../state/note.ts';
import type { Terms } from '../terms.ts';
import { notesOf } from '../thread.ts';

export type Vote = Extract<Note, { kind: 'approval' }>;

export const approvalId = (comment: number): string => `comment-${comment}`;

export const votesFor = async ({ id, thread }: PostedPlan): Promise<Vote[]> =>
  notesOf(await thread.comments(), 'approval').filter((vote) => vote.id === id);

/** Each person's latest vote, newest first, if it is recent and they could still cast it now. */
export async function validVotes({ repository }: Request, plan: PostedPlan, terms: Terms, votes: Vote[]) {
  const latest = uniqueBy(
    votes.toSorted((a, b) => b.comment - a.comment),
    ({ approver }) => approver.id,
  );
  const valid = await Promise.all(
    latest.map(
      async ({ approver, at }) =>
        Date.now() - Date.parse(at) <= lifetimeOf(plan, terms) &&
        !plan.requesters.some(({ id }) => id === approver.id) &&
        (await accessOf(repository, approver)).write &&
        !(await exclusion(repository, approver, terms.approvers)),
    ),
  );
  return latest.filter((_, at) => valid[at]);
}

/** Counts a vote that has passed every check. Returns the approval once there are enough. */
export async function tally(
  request: Request,
  plan: PostedPlan,
  terms: Terms,
  vote: Vote,
): Promise<Approval | undefined> {
  if (terms.approvals <= 1) return approvalOf(plan, [vote]);
  const cast = await votesFor(plan);
  const own = cast.filter(({ approver }) => approver.id === vote.approver.id);
  // Delivered late: its author has spoken again since.
  if (own.some(({ comment }) => comment > vote.comment)) return undefined;
  refuseNarrowing(vote, own);
  const earlier = await validVotes(request, plan, terms, cast);
  await plan.thread.post(markdown(receipt(vote, earlier, terms.approvals)), vote);
  // Counted again after posting, so that of two people who approve at once, at least one sees both.
  const votes = await validVotes(request, plan, terms, await votesFor(plan));
  return votes.length >= terms.approvals ? approvalOf(plan, votes) : undefined;
}

/** Anyone with write access can delete a receipt, which would bring back the wider one before it. */
function refuseNarrowing({ id, approver, consent, skip }: Vote, own: Vote[]): void {
  const wider = own.findLast(
    (vote) => vote.consent.some((flag) => !consent.includes(flag)) || skip.some((step) => !vote.skip.includes(step)),
  );
  if (!wider) return;
  const flags = [...flagWords(wider.consent), ...(wider.skip.length ? ['--skip', wider.skip.join()] : [])];
  throw new Problem(
    t`${approver.login} has given a wider approval, ${[approveCommand(id), ...flags].join(' ')}, and it still stands. An approval can be repeated or widened, never narrowed. To take it back, comment ${`/unstick cancel ${id}`} and ask for a new plan.`,
  );
}

/** Only what all of them consent to runs. Whoever counts the same votes arrives at the same id, so it runs once. */
const approvalOf = ({ ticket, requesters, thread }: PostedPlan, votes: Vote[]): Approval => ({
  id: approvalId(Math.max(...votes.map(({ comment }) => comment))),
  ticket,
  consent: (votes[0]?.consent ?? []).filter((flag) => votes.every(({ consent }) => consent.includes(flag))),
  skip: unique(votes.flatMap(({ skip }) => skip)).sort((a, b) => a - b),
  requestedBy: logins(requesters),
  approvedBy: logins(votes.toReversed().map(({ approver }) => approver)),
  source: thread.url,
});

function receipt({ id, approver, consent }: Vote, earlier: Vote[], needed: number) {
  const others = earlier.filter((vote) => vote.approver.id !== approver.id);
  const missing = needed - others.length - 1;
  const alone = flagWords(consent.filter((flag) => others.some((vote) => !vote.consent.includes(flag))));
  return paragraph(
    joined(
      [
        t`${approver.login} approved plan ${id}${consent.length ? t` with ${flagWords(consent).join(' ')}` : []}: ${others.length + 1} of ${needed}.`,
        others.length < earlier.length && t`This replaces their earlier approval: one person counts once.`,
        missing > 0 && t`It needs ${count(missing, 'more person', 'more people')}.`,
        alone.length > 0 && t`${alone.join(' ')} counts only when every approver gives it.`,
      ],
      ' ',
    ),
  );
}
