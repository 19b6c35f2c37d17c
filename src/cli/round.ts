import { randomBytes, randomUUID } from 'node:crypto';
import { followUpApproval, unattendedFollowUp } from '../approval/follow-up.ts';
import { approvedSteps } from '../approval/steps.ts';
import { type Approval, ticketFor } from '../model/approval.ts';
import type { Plan } from '../model/plan.ts';
import { Problem } from '../model/problem.ts';
import type { Attempt } from '../model/record.ts';
import { count, type Text, t } from '../model/text.ts';
import { stepNumbers } from '../render/choices.ts';

/** One plan of an `apply`, with the approval that its flags amount to. */
export interface Round {
  plan: Plan;
  approval: Approval;
  /** Those of all rounds so far, this one last. */
  approvals: [Approval, ...Approval[]];
}

const newId = () => randomBytes(4).toString('hex');

export function firstRound(plan: Plan, { consent, skip }: Pick<Approval, 'consent' | 'skip'>, user: string): Round {
  const unknown = skip.filter((number) => !plan.steps.some((step) => step.number === number));
  if (unknown.length) {
    const size = count(plan.steps.length, 'step');
    throw new Problem(
      t`Cannot skip ${stepNumbers(unknown)}: the plan has ${size}. ${'unstick plan'} lists them.`,
      'usage',
    );
  }
  const people = { requestedBy: [user], approvedBy: [user], source: 'terminal' };
  const approval = { id: randomUUID(), ticket: ticketFor(newId(), plan), consent, skip, ...people };
  return { plan, approval, approvals: [approval] };
}

/** The round for a follow-up plan, if there is anything in it that may run. */
export function nextRound(last: Round, attempt: Attempt, plan: Plan, unattended: boolean): Round | undefined {
  if (attempt.outcome !== 'blocked' || !plan.steps.length) return undefined;
  const earlier = last.approvals;
  const approval = unattended
    ? unattendedFollowUp(earlier, attempt, plan, newId())
    : followUpApproval(earlier, plan, newId());
  const round: Round | undefined = approval && { plan, approval, approvals: [...earlier, approval] };
  return round && hasWork(round) ? round : undefined;
}

const numbersOf = ({ plan, approval: { consent, skip } }: Round): number[] =>
  approvedSteps(plan.steps, consent, skip).map(({ number }) => number);

/** Optional steps alone are not worth a run while others lack consent. */
export function hasWork(round: Round): boolean {
  const { steps, waits } = round.plan;
  const approved = numbersOf(round);
  const needed = steps.filter(({ optional }) => !optional);
  return needed.length ? needed.some(({ number }) => approved.includes(number)) : approved.length + waits.length > 0;
}

export function question(round: Round): Text {
  const { steps, cluster } = round.plan;
  const approved = numbersOf(round);
  if (!approved.length) return t`Wait and verify on ${cluster.name}?`;
  return t`Run ${approved.length < steps.length ? t`only ` : []}${stepNumbers(approved)} on ${cluster.name}?`;
}
