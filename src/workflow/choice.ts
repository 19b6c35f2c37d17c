import type { Approval } from '../model/approval.ts';
import type { Consent } from '../model/consent.ts';
import type { Work } from '../plan/plan.ts';
import type { Identified } from '../plan/steps.ts';
import { withoutDependants } from '../plan/tokens.ts';

const covers = (consent: Consent[], needs: Consent[]) => needs.every((kind) => consent.includes(kind));

/** The fingerprints of the planned steps that an approval consents to and does not skip. */
export const approvedFingerprints = ({ ticket, consent, skip }: Approval): string[] =>
  ticket.steps
    .filter(({ number, needs }) => !skip.includes(number) && covers(consent, needs))
    .flatMap(({ fingerprints }) => fingerprints);

/** The operations of a fresh plan that may run. Both their planned and their fresh risk need consent. */
export function choose(approval: Approval, { batches }: Work): Set<Identified> {
  const approved = new Set(approvedFingerprints(approval));
  const isCovered = ({ fingerprint, needs }: Identified) =>
    approved.has(fingerprint) && covers(approval.consent, needs);
  const all = batches.flat();
  const lost = all.filter((operation) => !isCovered(operation)).flatMap(({ provides }) => provides);
  return new Set(withoutDependants(all.filter(isCovered), lost));
}
