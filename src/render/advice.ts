import { groups } from '../data/collections.ts';
import type { Leftover } from '../model/leftover.ts';
import type { Advice } from '../model/text.ts';
import { flatten, type Text, t } from '../text/text.ts';
import { bullets, code, type Document, fold, type Inline, inline, type ListItem, strong } from './document.ts';

export const adviceItem = ({ text, commands }: Advice): ListItem => ({ text, blocks: code(commands) });

const toDo = (text: Text, { followUp }: Leftover) => (followUp ? inline`${strong(t`To do:`)} ${text}` : text);

const RANKS = { high: 0, middle: 1, low: 2, information: 3 };
const rank = ({ followUp, urgency }: Leftover) => RANKS[followUp ? (urgency ?? 'middle') : 'information'];

/** What someone has to act on comes first, and of that the worst. */
export const byUrgency = (leftovers: Leftover[]): Leftover[] => leftovers.toSorted((a, b) => rank(a) - rank(b));

/** One item for each leftover or group of like ones, the worst first. */
export function leftoverItems(leftovers: Leftover[], withCommands = true): ListItem[] {
  const commandsOf = ({ commands }: Leftover) => code(withCommands ? commands : []);
  return groups(byUrgency(leftovers), (one) => (one.alike ? flatten(one.alike.shared) : one)).map((same) => {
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
