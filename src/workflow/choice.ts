import type { Approval, Ticket } from '../model/approval.ts';
import { memoize } from '../model/collections.ts';
import type { Consent } from '../model/consent.ts';
import type { Effects } from '../plan/effects.ts';
import type { Work } from '../plan/plan.ts';
import type { Identified } from '../plan/steps.ts';
import { withoutDependants } from '../plan/tokens.ts';

const covers = (consent: Consent[], needs: Consent[]) => needs.every((kind) => consent.includes(kind));

/** The fingerprints of the planned steps that an approval consents to and does not skip. */
export const approvedFingerprints = ({ ticket, consent, skip }: Approval): string[] =>
  ticket.steps
    .filter(({ number, needs }) => !skip.includes(number) && covers(consent, needs))
    .flatMap(({ fingerprints }) => fingerprints);

/** Makes the test for whether an operation would now cost data or service that the approved plan did not show. */
export function growthSince({ effects }: Ticket): (operation: Identified) => boolean {
  const shown = new Set(effects);
  const isMore = memoize(({ fingerprints }: Effects) => fingerprints.some((one) => !shown.has(one)));
  return (operation) => operation.effects.some(isMore);
}

/** The operations of a fresh plan that may run. Both their planned and their fresh risk need consent. */
export function choose(approval: Approval, { batches }: Work): Set<Identified> {
  const approved = new Set(approvedFingerprints(approval));
  const hasGrown = growthSince(approval.ticket);
  const isCovered = (operation: Identified) =>
    approved.has(operation.fingerprint) && covers(approval.consent, operation.needs) && !hasGrown(operation);
  const all = batches.flat();
  const lost = all.filter((operation) => !isCovered(operation)).flatMap(({ provides }) => provides);
  return new Set(withoutDependants(all.filter(isCovered), lost));
}
