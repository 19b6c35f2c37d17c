import { unique, uniqueBy } from '../../collections.ts';
import { overlap } from '../../syntax/words.ts';
import { Problem, type Text, t } from '../../text/text.ts';
import { type ApprovalRules, isRequester } from './rules.ts';
import { approvalWords } from './steps.ts';
import type { Approval, Person, SignedPlan, Ticket, Vote } from './types.ts';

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

type Lifetime = Pick<ApprovalRules, 'planLifetime'>;

/** A policy that was shortened since applies at once; one that was lengthened revives nothing. */
const lifetimeOf = (plan: SignedPlan, rules: Lifetime): number => Math.min(plan.lifetime, rules.planLifetime);

export const expiryOf = (plan: SignedPlan, rules: Lifetime): string =>
  new Date(Date.parse(plan.postedAt) + lifetimeOf(plan, rules)).toISOString();

/** Whether the plan itself, or a vote or run of it, from the moment `at` still counts. */
export const isRecent = (at: string, plan: SignedPlan, rules: Lifetime, now: number): boolean =>
  now - Date.parse(at) <= lifetimeOf(plan, rules);

export const hasExpired = (plan: SignedPlan, rules: Lifetime, now: number): boolean =>
  !isRecent(plan.postedAt, plan, rules, now);

/** Whether a new plan takes the place of an older one that has been neither withdrawn nor run. */
export const supersedes = (newer: Ticket, older: SignedPlan, rules: ApprovalRules, now: number): boolean =>
  !older.barred &&
  older.ticket.id !== newer.id &&
  older.ticket.clusterUid === newer.clusterUid &&
  overlap(older.ticket.targets, newer.targets) &&
  !hasExpired(older, rules, now);

/** Why the plan `id` is withdrawn, going by the withdrawals and plans that were posted beside it. */
export function whyWithdrawn(
  id: string,
  withdrawals: { id: string; by: string; supersededBy?: string }[],
  plans: SignedPlan[],
): Text | undefined {
  const note = withdrawals.find((each) => each.id === id);
  const successor = note?.supersededBy ?? plans.find((plan) => plan.supersedes.includes(id))?.ticket.id;
  if (successor) return t`Plan ${id} was superseded by plan ${successor}.`;
  return note && t`Plan ${id} was cancelled by ${note.by}.`;
}
