import type { SignedPlan } from '../model/approval.ts';
import type { ApprovalRules } from './rules.ts';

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
