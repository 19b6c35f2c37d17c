import { unique, uniqueBy } from '../../collections.ts';
import { type People, POLICY_FILE } from '../../config/policy.ts';
import type { Consent } from '../../syntax/consent.ts';
import { usage } from '../../syntax/table.ts';
import { overlap } from '../../syntax/words.ts';
import { count, list, Problem, type Text, t } from '../../text/text.ts';
import { approvalWords, flagWords, unknownSteps } from './steps.ts';
import type { Approval, Person, SignedPlan, Ticket, Vote } from './types.ts';

/** Who may ask about one cluster, who and how many must approve, and what they may consent to. */
export interface ApprovalRules {
  cluster: string;
  requesters?: People;
  approvers?: People;
  approvals: number;
  allow: Consent[];
  readOnly: boolean;
  /** Milliseconds. */
  planLifetime: number;
}

export const barredBecause: Record<NonNullable<SignedPlan['barred']>, Text> = {
  forecast: t`This is a forecast, and cannot be approved. Once the pull request is merged to the default branch, comment ${'/unstick'} again.`,
  'read-only': t`This cluster is read-only for unstick, so its plans cannot be approved. Whoever runs unstick can turn off ${'readOnly'}.`,
  empty: t`This plan has nothing to run.`,
};

const isRequester = ({ requesters }: SignedPlan, person: Person): boolean =>
  requesters.some(({ id }) => id === person.id);

export function requireApprovable(plan: SignedPlan, rules: ApprovalRules, person: Person): void {
  const barred = rules.readOnly ? 'read-only' : plan.barred;
  if (barred) throw new Problem(barredBecause[barred]);
  if (rules.approvals > 0 && isRequester(plan, person)) {
    throw new Problem(t`${person.login} asked for plan ${plan.ticket.id}, so someone else has to approve it.`);
  }
}

export function requireAllowedFlags({ id, steps }: Ticket, rules: ApprovalRules, { consent, skip }: Vote): void {
  const forbidden = flagWords(consent.filter((flag) => !rules.allow.includes(flag)));
  if (forbidden.length) {
    throw new Problem(
      t`${rules.cluster} does not allow ${list(forbidden)}. Approve without it, or have whoever runs unstick add it to ${'allow'}.`,
    );
  }
  const [unknown] = unknownSteps(steps, skip);
  if (unknown) throw usage(t`Plan ${id} has ${count(steps.length, 'step')}, so there is no step ${unknown} to skip.`);
}

/** `hidden`: the team itself cannot be seen. */
export type Membership = 'active' | 'pending' | 'outside' | 'hidden';

/** Why a rule leaves out someone who is not among its users, given how they stand in each of its teams. */
export function teamExclusion(rule: People, states: Membership[]): Text | undefined {
  if (states.includes('active')) return undefined;
  const [invited, hidden] = ['pending', 'hidden'].map((state) => rule.teams.find((_, at) => states[at] === state));
  if (invited) return t`their invitation to the team ${invited} is still pending`;
  if (hidden) {
    throw new Problem(
      t`${POLICY_FILE} names the team ${hidden}, which unstick cannot see. Check its slug, and that the App may read the organisation's members.`,
    );
  }
  return t`${POLICY_FILE} allows only ${namesIn(rule)}`;
}

export const namesIn = ({ users, teams }: People): Text => list([...users, ...teams.map((team) => t`team ${team}`)], 8);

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
