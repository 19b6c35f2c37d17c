import leven from 'leven';
import { Problem } from '../text/problem.ts';
import { commandLine } from '../text/shell.ts';
import type { Text } from '../text/text.ts';

export const usage = (text: Text): Problem => new Problem(text, 'usage');

/** What someone typed, short enough to repeat in a reply. */
export const typed = (word: string): string => (word.length > 60 ? `${word.slice(0, 59)}…` : word);

/** A corrected command. One that cannot be shown as it is loses its names, since a changed name could be another object's. */
export function retyped(words: string[]): string {
  const line = commandLine(words);
  return line.length <= 200 && !/[^ -~]|`| {2}/.test(line) ? line : `${typed(commandLine(words.slice(0, 2)))} …`;
}

/** The candidate that a word is most likely a typo of, if any is within `limit` edits. */
export function nearest(word: string, candidates: readonly string[], limit = 2): string | undefined {
  const near = candidates
    .filter(({ length }) => Math.abs(length - word.length) <= limit)
    .map((candidate) => ({ candidate, distance: leven(word, candidate) }));
  return near.filter(({ distance }) => distance <= limit).sort((a, b) => a.distance - b.distance)[0]?.candidate;
}
