import { unique, uniqueBy } from '../data/collections.ts';
import type { Approval, Person, SignedPlan, Vote } from '../model/approval.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import { isRecent } from './expiry.ts';
import { type ApprovalRules, isRequester } from './rules.ts';
import { approvalWords } from './steps.ts';

export const approvalId = (comment: number): string => `comment-${comment}`;

export const approveCommand = (id: string): string => `/unstick approve ${id}`;

export const logins = (people: Person[]): string[] => people.map(({ login }) => login);

/** Each person's latest vote, newest first, unless it is too old or a requester's. */
export function currentVotes(plan: SignedPlan, rules: ApprovalRules, votes: Vote[], now: number): Vote[] {
  const newestFirst = votes.toSorted((a, b) => b.comment - a.comment);
  const latest = uniqueBy(newestFirst, ({ approver }) => approver.id);
  return latest.filter(({ approver, at }) => isRecent(at, plan, rules, now) && !isRequester(plan, approver));
}

/** Anyone with write access can delete a receipt, which would bring back the wider one before it. */
export function refuseNarrowing({ id, approver, consent, skip }: Vote, own: Vote[]): void {
  const wider = own.findLast(
    (vote) => vote.consent.some((flag) => !consent.includes(flag)) || skip.some((step) => !vote.skip.includes(step)),
  );
  if (!wider) return;
  throw new Problem(
    t`${approver.login} has given a wider approval, ${[approveCommand(id), ...approvalWords(wider)].join(' ')}, and it still stands. An approval can be repeated or widened, never narrowed. To take it back, comment ${`/unstick cancel ${id}`} and ask for a new plan.`,
  );
}

/** Only what all of them consent to runs. Whoever counts the same votes arrives at the same id, so it runs once. */
export const approvalOf = ({ ticket, requesters }: SignedPlan, votes: Vote[], source: string): Approval => ({
  id: approvalId(Math.max(...votes.map(({ comment }) => comment))),
  ticket,
  consent: (votes[0]?.consent ?? []).filter((flag) => votes.every(({ consent }) => consent.includes(flag))),
  skip: unique(votes.flatMap(({ skip }) => skip)).sort((a, b) => a - b),
  requestedBy: logins(requesters),
  approvedBy: logins(votes.toReversed().map(({ approver }) => approver)),
  source,
});
