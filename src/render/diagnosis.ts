import { type Cause, isOver, type TargetStatus } from '../model/plan.ts';
import { type Text, t } from '../text/text.ts';
import { bullets, code, inline, type ListItem, strong } from './document.ts';
import { between } from './time.ts';

// How a target stands and why, in the same words in plans, scans, reports and incidents.

export function state({ state, since, target, unverified }: TargetStatus, now: string): Text {
  if (isOver(state) && unverified.length) return t`not known to be gone`;
  switch (state) {
    case 'deleting': {
      const doing = target.kind === 'release' ? t`uninstalling` : t`Terminating`;
      return since ? t`${doing} for ${between(since, now)}` : doing;
    }
    case 'live':
      return t`not being deleted`;
    case 'stranded':
      return t`gone, with objects stranded`;
    case 'replaced':
      return t`gone, and a new one has its name`;
    case 'gone':
      return t`gone`;
    case 'unlocked':
      return t`not locked`;
    case 'missing':
      return t`not restored yet`;
    case 'restored':
      return t`nothing that can come back is missing`;
  }
}

export function causeItem({ summary, evidence, advice }: Omit<Cause, 'targets'>, withEvidence: boolean): ListItem {
  const better = advice
    ? [{ text: inline`${strong(t`Try first:`)} ${advice.text}`, blocks: code(advice.commands) }]
    : [];
  return { text: summary, blocks: bullets([...(withEvidence ? evidence : []), ...better]) };
}

export const isStuck = ({ state }: TargetStatus): boolean => state === 'deleting' || state === 'stranded';

/** Such as "ns payments (Terminating for 3 days)". */
export const withStates = (targets: TargetStatus[], now: string): Text[] =>
  targets.map((each) => t`${each.title} (${state(each, now)})`);
