import { t } from '../text/text.ts';
import { type CommentCommand, commentCommands, commentVerbs, verbs } from './comment-table.ts';
import { LEFTOVERS } from './leftovers.ts';
import { asksForHelp, pastedFlags, pastedTarget, plainFlags, readLine, withFlags } from './line.ts';
import { namespaceFlag, parseTargets } from './parse-targets.ts';
import { consentFlags, nearest, retyped, usage } from './table.ts';
import { isPlanId, keepDataFlag, refuseExtra } from './values.ts';

/**
 * Undefined when the comment is not addressed to us. Only its first non-blank line counts. `more` holds flags that a
 * request gets from elsewhere.
 */
export function parseComment(body: string, more: string[] = []): CommentCommand | undefined {
  const [trigger = '', ...args] = plainFlags(firstLineWords(body));
  if (trigger.toLowerCase() !== '/unstick') {
    if (!isMistypedTrigger(trigger.toLowerCase())) return undefined;
    throw usage(t`${trigger} is not a command. Did you mean ${retyped(['/unstick', ...args])}?`);
  }
  const lower = args.map((word) => word.toLowerCase());
  if (asksForHelp(args)) return { kind: 'help' };
  const kind = verbs.find((verb) => verb === lower[0]);
  // With a kind after it, that word begins a target.
  const isTarget = kind === LEFTOVERS && /^[a-z]/.test(lower[1] ?? '');
  if (!kind || isTarget) return parseRequest(withFlags(lower[0] === 'plan' ? args.slice(1) : args, more));

  const command = `/unstick ${kind}`;
  const line = readLine(args.slice(1), command, commentCommands[kind].flags);
  const parsed = { kind, ...commentVerbs[kind].parse(line, command) } as CommentCommand;
  if (kind !== 'help') refuseExtra(line, commentCommands[kind], command);
  return parsed;
}

function parseRequest(args: string[]): CommentCommand {
  const pasted = pastedTarget(args);
  if (!pasted) refuseMistypedVerb(args);
  // A request is never consent: the plan says which flags an approval needs.
  const ignored = [...consentFlags, ...(pasted ? pastedFlags : [])];
  const { flags = [] } = commentCommands.plan;
  const line = readLine(pasted ?? args, '/unstick', flags, ignored);
  const cluster = line.value('cluster');
  const keepData = keepDataFlag(line);
  const bare =
    !line.words.length && flags.every((flag) => /^(namespace|cluster|keep-data)$/.test(flag) || !line.value(flag));
  if (bare && !pasted) return { kind: 'infer', namespace: namespaceFlag(line), cluster, keepData };
  return { kind: 'plan', targets: parseTargets(line), cluster, keepData };
}

/** Any word may be a type, so one near a command is a typo only when the rest fits that command better. */
function refuseMistypedVerb([first = '', ...rest]: string[]): void {
  const word = first.toLowerCase();
  if (word === 'helm' || word === LEFTOVERS || word.startsWith('-')) return;
  const near = /^(apply|confirm|lgtm|ok|yes)$/.test(word) ? 'approve' : nearest(word, verbs);
  const alone = !rest.length || /^--cluster/.test(rest[0] ?? '');
  const takesId = near === 'approve' || near === 'cancel';
  if (word === 'apply' && !alone && !isPlanId(rest[0])) {
    throw usage(t`In a comment, ask for a plan first: ${retyped(['/unstick', ...rest])}.`);
  }
  if (near && (alone || near === 'history' || (takesId && isPlanId(rest[0])))) {
    throw usage(t`${first} is not a command. Did you mean ${retyped(['/unstick', near, ...rest])}?`);
  }
}

/** One slip only: another bot's command must not get an answer from us. */
function isMistypedTrigger(word: string): boolean {
  const letters = (text: string) => [...text].sort().join('');
  return /^\/[a-z]{6,8}$/.test(word) && (!!nearest(word, ['/unstick'], 1) || letters(word) === letters('/unstick'));
}

const LONGEST = 16_000;

const invisible = /[\u200b-\u200f\u2060]/g;

/** Quotes work as in a shell. Backticks and a phone's curly quotes do too, and a quote that is not closed is a letter. */
const piece = /'([^']*)'|"([^"]*)"|`([^`]*)`|[‘’]([^‘’']*)[‘’']|[“”]([^“”"]*)[“”"]|\\(['" ])|(\S)/g;
const word = new RegExp(`(?:${piece.source})+`, 'g');

const unquoted = (text: string) =>
  [...text.matchAll(piece)].map((match) => match[7]?.replace(invisible, '') ?? match.slice(1).join('')).join('');

/** The words of a comment's first non-blank line, if that begins with a slash. */
function firstLineWords(body: string): string[] {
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
