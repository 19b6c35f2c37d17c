import type { Ran } from '../../records/types.ts';
import type { Plan } from '../plan/types.ts';
import { type AutomaticRules, approveAutomatically } from './automatic.ts';
import { approvedFingerprints, covers, exceeds, hasWork, isRunnable, ticketFor } from './steps.ts';
import type { Terms, Ticket } from './types.ts';

export const MOST_AUTOMATIC_RUNS = 3;

/** Who would approve a follow-up plan. `id` is for that plan, and `earlier` has the runs so far, oldest first. */
type Approver =
  | { by: 'comment'; ticket: Ticket; expired: boolean }
  | { by: 'prompt' | '--yes'; id: string; earlier: Terms[] }
  | { by: 'autoApprove'; id: string; earlier: Terms[]; rules: AutomaticRules };

/** `post`: it waits for an approval of its own. `continue`: it runs at once, or at a prompt after a yes. */
type Decision = { kind: 'stop' | 'post' } | { kind: 'continue'; plan: Plan; terms: Terms };

/** What becomes of the plan for what a run left undone. */
export function decideFollowUp({ record, attempt, followUp: plan }: Omit<Ran, 'kind'>, approver: Approver): Decision {
  const stop = { kind: 'stop' } as const;
  if (!plan || record.cancelled) return stop;
  if (approver.by === 'comment') {
    return (approver.expired ? isRunnable(plan) : asksMore(plan, approver.ticket)) ? { kind: 'post' } : stop;
  }
  const { earlier } = approver;
  const [first] = earlier;
  if (!first || attempt.outcome !== 'blocked') return stop;
  const ticket = ticketFor(approver.id, plan);
  // Steps are numbered anew, so a skip follows its fingerprints.
  const skipped = fingerprintsIn(first.ticket.steps.filter(({ number }) => first.skip.includes(number)));
  const skip = ticket.steps.flatMap((step) => (step.fingerprints.some((one) => skipped.has(one)) ? step.number : []));
  const terms = { ...first, ticket, skip };
  const goOnIf = (test: boolean): Decision => (test && hasWork(plan, terms) ? { kind: 'continue', plan, terms } : stop);

  switch (approver.by) {
    case 'prompt':
      return goOnIf(plan.steps.length > 0);
    case '--yes': {
      // Beyond what the first plan showed, it costs no data or service and overrides no controller.
      const shown = fingerprintsIn(first.ticket.steps);
      for (const [index, step] of ticket.steps.entries()) {
        if (plan.steps[index]?.overridesController)
          step.fingerprints = step.fingerprints.filter((one) => shown.has(one));
      }
      return goOnIf(!exceeds(first.ticket)(plan.effects) && makesProgress(terms, earlier));
    }
    case 'autoApprove': {
      const verdict = approveAutomatically(plan, approver.rules);
      if (verdict.kind === 'waits' || earlier.length >= MOST_AUTOMATIC_RUNS) return stop;
      return goOnIf(makesProgress(Object.assign(terms, verdict.terms), earlier));
    }
  }
}

const fingerprintsIn = (steps: Ticket['steps']) => new Set(steps.flatMap((step) => step.fingerprints));

/** It approves an operation or a loss that no earlier run could. */
function makesProgress(next: Terms, earlier: Terms[]): boolean {
  const tried = new Set(earlier.flatMap(approvedFingerprints));
  const costsMore = earlier.every(({ ticket }) => exceeds(ticket)(next.ticket.effects ?? []));
  return costsMore || approvedFingerprints(next).some((one) => !tried.has(one));
}

/** Approving the same plan again covers whatever it already showed, at the risk that it showed. */
function asksMore({ steps, effects }: Plan, ticket: Ticket): boolean {
  const shown = new Map(ticket.steps.flatMap(({ fingerprints, needs }) => fingerprints.map((each) => [each, needs])));
  return (
    exceeds(ticket)(effects) ||
    steps.some(({ changes, needs }) =>
      changes.some(({ fingerprint }) => !shown.has(fingerprint) || !covers(shown.get(fingerprint) ?? [], needs)),
    )
  );
}
