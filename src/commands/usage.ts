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
