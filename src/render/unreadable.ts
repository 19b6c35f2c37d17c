import type { UnreadableRecord } from '../model/unreadable-record.ts';
import { count, list, type Text, t } from '../text/text.ts';

const MOST_NAMED = 10;

/** For a title, which must not read as if it were about every run. */
export const unreadableCount = ({ length }: UnreadableRecord[]): Text =>
  length ? t`; ${count(length, 'run record')} could not be read` : [];

/** A newer unstick can have written hundreds, and the reason is the same for all. */
export function unreadableWarning([first, ...others]: UnreadableRecord[]): Text[] {
  if (!first) return [];
  const names = others.map(({ name }) => name);
  const rest = others.length ? t` The same goes for ${list(names, MOST_NAMED)}.` : [];
  return [t`This list may be incomplete. ${first.reason}${rest}`];
}
