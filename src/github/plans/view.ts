import type { Plan } from '../../model/plan.ts';
import type { Offer } from '../../render/choices.ts';
import { type Document, type Inline, inline, issue, joined } from '../../render/document.ts';
import { planView } from '../../render/plan.ts';
import { moment } from '../../render/time.ts';
import { list, t } from '../../text/text.ts';
import { logins, namesIn } from '../people.ts';
import type { Terms } from '../terms.ts';
import { barredBecause, expiryOf } from './standing.ts';
import type { SignedPlan } from './store.ts';

export const approveCommand = (id: string): string => `/unstick approve ${id}`;

/** Such as "Someone other than alice". */
export function whoApproves({ requesters }: SignedPlan, { approvals, approvers }: Terms): Inline {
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
  terms: Terms,
  thread: number,
  remarks: Document,
): Document {
  const { ticket, incident, barred, supersedes } = signed;
  const offer: Offer = {
    command: approveCommand(ticket.id),
    allow: terms.allow,
    lead: inline`${whoApproves(signed, terms)} comments by ${moment(expiryOf(signed, terms))}`,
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
