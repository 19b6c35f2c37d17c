import {
  type ApprovalRules,
  approveCommand,
  barredBecause,
  expiryOf,
  hasExpired,
  logins,
  namesIn,
} from '../../engine/approval/quorum.ts';
import type { SignedPlan } from '../../engine/approval/types.ts';
import type { Plan } from '../../engine/plan/types.ts';
import type { Offer } from '../../render/choices.ts';
import { type Document, type Inline, inline, issue, joined, moment } from '../../render/document.ts';
import { planView } from '../../render/plan.ts';
import { isConditional } from '../../syntax/target.ts';
import { requestWords } from '../../syntax/words.ts';
import type { Text } from '../../text/text.ts';
import { list, request, t } from '../../text/text.ts';

/** Such as "Someone other than alice". */
export function whoApproves({ requesters }: SignedPlan, { approvals, approvers }: ApprovalRules): Inline {
  const among = approvers ? t` (one of ${namesIn(approvers)})` : [];
  const asked = list(logins(requesters));
  if (!approvals) return approvers ? t`An approver${among}` : t`${asked} or anyone with write access`;
  return approvals === 1
    ? t`Someone other than ${asked}${among}`
    : t`Each of ${approvals} people other than ${asked}${among}`;
}

export function postedPlanView(
  plan: Plan,
  signed: SignedPlan,
  policy: ApprovalRules,
  thread: number,
  remarks: Document,
): Document {
  const { ticket, incident, barred, supersedes } = signed;
  const offer: Offer = {
    command: approveCommand(ticket.id),
    allow: policy.allow,
    who: inline`${whoApproves(signed, policy)} has to approve by ${moment(expiryOf(signed, policy))}.`,
  };
  return planView(plan, {
    id: ticket.id,
    byline: joined([
      barred === 'forecast' && t`a forecast`,
      incident !== undefined && incident !== thread && inline`incident ${issue(incident)}`,
      supersedes.length > 0 && t`supersedes ${list(supersedes)}`,
    ]),
    remarks,
    // The view itself explains a plan that has nothing to run.
    next: barred && barred !== 'empty' ? barredBecause[barred] : offer,
  });
}

export const expiry = (plan: SignedPlan, rules: ApprovalRules): Text | undefined =>
  hasExpired(plan, rules, Date.now())
    ? t`Plan ${plan.ticket.id} expired at ${moment(expiryOf(plan, rules))}.`
    : undefined;

export function askAgain({ ticket: { targets } }: SignedPlan): Text {
  const [only, more] = targets;
  return only && !more && !isConditional(only)
    ? t`Ask for a new one: ${request(requestWords(only))}.`
    : t`Ask for a new one.`;
}
