import type { Leftover } from '../../leftovers/types.ts';
import { markdownInline } from '../../render/markdown.ts';
import type { Target } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { prose } from '../prose.ts';

const EMPTY = /^(\s*(?:[-*+]|\d+[.)])\s+)\[ \]/;
const TICKED = /^\s*([-*+]|\d+[.)])\s+\[[xX]\]/;

/** Picks out the lines of a checklist that are about something. */
export type BoxTest = (line: string) => boolean;

/** The task lines of a body, people's own included. */
export function boxesIn(body: string): { empty: string[]; ticked: string[] } {
  const { lines } = prose(body);
  return { empty: lines.filter((line) => EMPTY.test(line)), ticked: lines.filter((line) => TICKED.test(line)) };
}

/** Deleting a line is as good as ticking it. */
export const untickedIn = (body: string): number => boxesIn(body).empty.length;

export function withTicks(body: string, isDone: BoxTest): string {
  const done = new Set(boxesIn(body).empty.filter(isDone));
  return body.replace(/[^\r\n]+/g, (line) => (done.has(line) ? line.replace(EMPTY, '$1[x]') : line));
}

/** A box is known by its sentence, up to the command: how that is spelled depends on the repository's clusters. */
export function boxOf({ text }: Leftover): BoxTest {
  const command = text.findIndex((span) => typeof span !== 'string' && 'request' in span);
  const sentence = markdownInline(command > 0 ? text.slice(0, command) : text, {});
  return (line) => sentence !== '' && line.includes(sentence);
}

/** The boxes whose command asks for this target, whatever flags follow. */
export function boxAskingFor(target: Target): BoxTest {
  const command = `\`/unstick ${targetWords(target)}`;
  return (line) => line.includes(`${command}\``) || line.includes(`${command} --`);
}

/** The box that stands for the to-dos that found no room. */
export const isOverflowBox: BoxTest = (line) => / more follow-ups?, listed in the run's report/.test(line);
