import type { AutoApproveRule } from '../../config/operator.ts';
import { type PreviewRule, previewNumber } from '../../config/previews.ts';
import type { Consent } from '../../syntax/consent.ts';
import { type Target, targetsIn } from '../../syntax/target.ts';
import { matchesGlob } from '../../text/glob.ts';
import { list, type Text, t, words } from '../../text/text.ts';
import type { Plan, Step } from '../plan/types.ts';
import type { ApprovalRules } from './quorum.ts';
import { approvedSteps, flagWords, isRunnable } from './steps.ts';
import type { Approval } from './types.ts';

/** What one repository may have approved without a person on one cluster. */
export interface AutomaticRules extends Pick<ApprovalRules, 'allow' | 'readOnly'> {
  /** Empty when the repository's policy switches them off. */
  autoApprove: AutoApproveRule[];
  /** Those of other repositories. */
  foreignPreviews: PreviewRule[];
  /** A closed pull request speaks for its own namespace alone, whatever else a rule matches. */
  only?: string;
  /** An issue's text or a diff chose the target. Others can write those, even after the requester has read them. */
  isInferred?: boolean;
}

type AutomaticVerdict =
  | { kind: 'approved'; terms: Required<Pick<Approval, 'approvedBy' | 'consent' | 'within'>> }
  /** There is a `reason` if a rule names one of the plan's namespaces, so that someone may expect it to run. */
  | { kind: 'waits'; reason?: Text };

export const coversNamespace = ({ namespaces }: AutoApproveRule, name: string): boolean =>
  namespaces.some((pattern) => matchesGlob(pattern, name));

/** What a plan changes or sets off beyond the namespaces that pass the test. */
export function beyond({ reach }: Plan, isInside: (namespace: string) => boolean): Text[] {
  return [...reach.namespaces.filter((name) => !isInside(name)).map((name) => t`namespace ${name}`), ...reach.outside];
}

/** Whether a plan may run without a person. One rule has to cover all of it. */
export function approveAutomatically(plan: Plan, rules: AutomaticRules): AutomaticVerdict {
  const within = plan.reach.namespaces;
  if (rules.readOnly || !isRunnable(plan)) return { kind: 'waits' };
  const named = rules.autoApprove.filter((rule) => within.some((name) => coversNamespace(rule, name)));
  const judged = named.map((rule) => {
    const consent = rule.allow.filter((flag) => rules.allow.includes(flag));
    return { rule, consent, objection: objectionTo(plan, rule, consent, rules) };
  });
  const passed = judged.find(({ objection }) => !objection);
  if (!passed) return { kind: 'waits', reason: judged[0]?.objection };
  const approvedBy = [`autoApprove ${passed.rule.namespaces.join()}`];
  return { kind: 'approved', terms: { approvedBy, consent: passed.consent, within } };
}

/** What a target asks for, unless that is a deletion. Nothing but a deletion runs without a person. */
function noDeletion(target: Target): string | undefined {
  switch (target.kind) {
    case 'object':
      return undefined;
    case 'release':
      // Nothing in the cluster tells a helm that has died from one that still waits.
      return target.unlock ? 'an unlock' : undefined;
    case 'restore':
      return 'a restore';
    case 'backup':
      return 'a purge';
  }
}

function objectionTo(plan: Plan, rule: AutoApproveRule, consent: Consent[], rules: AutomaticRules): Text | undefined {
  if (plan.refusals.length) return t`a part of it is refused`;
  const [other] = targetsIn(plan).flatMap((target) => noDeletion(target) ?? []);
  if (other) return t`${words(other)} always needs a person`;
  if (rules.isInferred) return t`its target was not typed in the request`;
  const outside = beyond(plan, (name) => coversNamespace(rule, name) && name === (rules.only ?? name));
  if (outside.length) return t`it reaches ${list(outside)}`;
  const foreign = plan.reach.namespaces.find((name) =>
    rules.foreignPreviews.some(({ namespace }) => previewNumber(namespace, name)),
  );
  if (foreign) return t`${foreign} is another repository's preview`;
  const needed = plan.steps.filter(({ optional }) => !optional);
  const approved = approvedSteps(plan.steps, consent);
  const leftOut = needed.filter((step) => !approved.includes(step));
  // What would override a safeguard later is left for a person, since a controller or time may make it unnecessary.
  const canWait = ({ needs }: Step) => needs.length > 0 && !needs.includes('delete');
  if (!leftOut.length || (leftOut.length < needed.length && leftOut.every(canWait))) return undefined;
  const lacking = plan.steps.flatMap(({ needs }) => needs).filter((flag) => !consent.includes(flag));
  return t`it needs ${flagWords(lacking).join(' ')}`;
}
