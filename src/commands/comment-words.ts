import { t } from '../text/text.ts';
import { usage } from './usage.ts';

const LONGEST = 16_000;

const invisible = /[\u200b-\u200f\u2060]/g;

/** Quotes work as in a shell. Backticks and a phone's curly quotes do too, and a quote that is not closed is a letter. */
const piece = /'([^']*)'|"([^"]*)"|`([^`]*)`|[‘’]([^‘’']*)[‘’']|[“”]([^“”"]*)[“”"]|\\(['" ])|(\S)/g;
const word = new RegExp(`(?:${piece.source})+`, 'g');

const unquoted = (text: string) =>
  [...text.matchAll(piece)].map((match) => match[7]?.replace(invisible, '') ?? match.slice(1).join('')).join('');

/** The words of a comment's first non-blank line, if that begins with a slash. */
export function firstLineWords(body: string): string[] {
  const start = Math.max(0, body.search(/[^\s\u200b-\u200f\u2060]/));
  const [line = ''] = body.slice(start, start + LONGEST + 1).split(/\r|\n/, 1);
  const text = line.replace(/(?<![\s\u200b-\u200f\u2060])[\s\u200b-\u200f\u2060]+$/, '');
  const command = /^(`{1,3})([^`]*)\1$/.exec(text)?.[2]?.trim() ?? text;
  if (line.length > LONGEST && /^`*\/unstick\s/i.test(line)) {
    throw usage(t`A command can have at most ${LONGEST} characters. Ask for fewer targets, or use ${'--all'}.`);
  }
  if (!command.replace(invisible, '').startsWith('/')) return [];
  return (command.match(word) ?? []).filter((each) => each.replace(invisible, '')).map(unquoted);
}
