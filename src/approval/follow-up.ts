import { randomUUID } from 'node:crypto';
import type { Consent } from '../commands/consent.ts';
import type { Approval, Ticket } from '../model/approval.ts';
import type { Plan } from '../model/plan.ts';
import type { Attempt } from '../model/record.ts';
import { approvedFingerprints, covers, exceeds, isRunnable } from './steps.ts';
import { ticketFor } from './ticket.ts';

type Approvals = [first: Approval, ...later: Approval[]];

const fingerprints = (steps: Approval['ticket']['steps']) => steps.flatMap((step) => step.fingerprints);

/** The first approval, carried over to a follow-up plan. Steps are numbered anew, so a skip follows its fingerprints. */
export function followUpApproval([first]: Approvals, plan: Plan, id: string): Approval {
  const skipped = new Set(fingerprints(first.ticket.steps.filter(({ number }) => first.skip.includes(number))));
  const skip = plan.steps.filter(({ changes }) => changes.some(({ fingerprint }) => skipped.has(fingerprint)));
  return { ...first, id: randomUUID(), ticket: ticketFor(id, plan), skip: skip.map(({ number }) => number) };
}

/**
 * The approval with which `--yes` goes on, if the follow-up plan has anything new that it may run. It never takes from
 * a controller that may be at work, and never costs data or service, beyond what the first plan showed.
 */
export function unattendedFollowUp(earlier: Approvals, last: Attempt, plan: Plan, id: string): Approval | undefined {
  if (last.outcome !== 'blocked') return undefined;
  const approval = followUpApproval(earlier, plan, id);
  if (exceeds(earlier[0].ticket)(plan.effects)) return undefined;
  const shown = new Set(fingerprints(earlier[0].ticket.steps));
  for (const [index, step] of approval.ticket.steps.entries()) {
    if (plan.steps[index]?.overridesController) step.fingerprints = step.fingerprints.filter((one) => shown.has(one));
  }
  const tried = new Set(earlier.flatMap(approvedFingerprints));
  return approvedFingerprints(approval).some((one) => !tried.has(one)) ? approval : undefined;
}

/** Until it expires, approving the same plan again covers whatever it already showed, at the risk that it showed. */
export function needsNewPlan(ticket: Ticket, remaining: Plan, expired: boolean): boolean {
  if (expired) return isRunnable(remaining);
  if (exceeds(ticket)(remaining.effects)) return true;
  const shown = new Map(ticket.steps.flatMap(({ fingerprints, needs }) => fingerprints.map((each) => [each, needs])));
  const isCovered = (fingerprint: string, needs: Consent[]) =>
    shown.has(fingerprint) && covers(shown.get(fingerprint) ?? [], needs);
  return remaining.steps.some(({ changes, needs }) =>
    changes.some(({ fingerprint }) => !isCovered(fingerprint, needs)),
  );
}
