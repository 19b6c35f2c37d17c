import { type People, POLICY_FILE } from '../../config/policy.ts';
import type { Consent } from '../../syntax/consent.ts';
import { usage } from '../../syntax/table.ts';
import { count, list, Problem, type Text, t } from '../../text/text.ts';
import { flagWords, unknownSteps } from './steps.ts';
import type { Person, SignedPlan, Ticket, Vote } from './types.ts';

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

export const isRequester = ({ requesters }: SignedPlan, person: Person): boolean =>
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
