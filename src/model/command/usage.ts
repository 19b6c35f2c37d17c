import { Problem } from '../problem.ts';
import type { Text } from '../text.ts';

export const usage = (text: Text): Problem => new Problem(text, 'usage');

/** What someone typed, short enough to repeat in a reply. */
export const typed = (word: string): string => (word.length > 60 ? `${word.slice(0, 59)}…` : word);
