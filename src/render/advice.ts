import { groups, uniqueBy } from '../collections.ts';
import { type Cause, isOver, type TargetStatus } from '../engine/plan/types.ts';
import type { Leftover } from '../leftovers/types.ts';
import { LEFTOVERS } from '../syntax/leftovers.ts';
import type { Advice } from '../syntax/stored-text.ts';
import { flatten, type Text, t } from '../text/text.ts';
import { between, bullets, code, type Document, fold, type Inline, inline, type ListItem, strong } from './document.ts';

export const adviceItem = ({ text, commands }: Advice): ListItem => ({ text, blocks: code(commands) });

const toDo = (text: Text, { followUp }: Leftover) => (followUp ? inline`${strong(t`To do:`)} ${text}` : text);

const RANKS = { high: 0, middle: 1, low: 2, information: 3 };
const rank = ({ followUp, urgency }: Leftover) => RANKS[followUp ? (urgency ?? 'middle') : 'information'];

/** What someone has to act on comes first, and of that the worst. */
export const byUrgency = (leftovers: Leftover[]): Leftover[] => leftovers.toSorted((a, b) => rank(a) - rank(b));

/** One item for each leftover or group of like ones, the worst first. */
export function leftoverItems(leftovers: Leftover[]): ListItem[] {
  const commandsOf = ({ commands }: Leftover) => code(commands);
  // An object's finalizers can each leave the same.
  const distinct = uniqueBy(byUrgency(leftovers), ({ text }) => flatten(text));
  return groups(distinct, (one) => (one.alike ? flatten(one.alike.shared) : one)).map((same) => {
    const [first] = same;
    if (same.length === 1 || !first.alike) return { text: toDo(first.text, first), blocks: commandsOf(first) };
    const each = same.flatMap((one) => (one.alike?.own ? { text: one.alike.own, blocks: commandsOf(one) } : []));
    return { text: toDo(first.alike.shared, first), blocks: bullets(each) };
  });
}

/** The first few items, and the rest in a fold. */
export function firstFew(items: (ListItem | Inline)[], shown: number, noun: string): Document {
  if (items.length <= shown + 1) return bullets(items);
  return [
    ...bullets(items.slice(0, shown)),
    ...fold(`${items.length - shown} more ${noun}`, bullets(items.slice(shown))),
  ];
}

// How a target stands and why, in the same words in plans, scans, reports and incidents.

export function state({ state, since, target, unverified }: TargetStatus, now: string): Text {
  if (isOver(state) && unverified.length) return t`not known to be gone`;
  if ('type' in target && target.type === LEFTOVERS) return isOver(state) ? t`none to release` : t`not released yet`;
  if (target.kind === 'backup') return isOver(state) ? t`purged` : t`not purged yet`;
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
