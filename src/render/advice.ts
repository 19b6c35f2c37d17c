import type { Advice, Leftover } from '../model/plan.ts';
import { t } from '../text/text.ts';
import { bullets, code, type Document, fold, type Inline, inline, type ListItem, strong } from './document.ts';

export const adviceItem = ({ text, commands }: Advice): ListItem => ({ text, blocks: code(commands) });

export const leftoverItem = (leftover: Leftover): ListItem => ({
  text: leftover.followUp ? inline`${strong(t`To do:`)} ${leftover.text}` : leftover.text,
  blocks: code(leftover.commands),
});

/** What someone has to act on comes first. */
export const byUrgency = (leftovers: Leftover[]): Leftover[] =>
  leftovers.toSorted((a, b) => Number(b.followUp) - Number(a.followUp));

/** The first few items, and the rest in a fold. */
export function firstFew(items: (ListItem | Inline)[], shown: number, noun: string): Document {
  if (items.length <= shown + 1) return bullets(items);
  return [
    ...bullets(items.slice(0, shown)),
    ...fold(`${items.length - shown} more ${noun}`, bullets(items.slice(shown))),
  ];
}
