import { t } from '../text/text.ts';
import { type CommentCommand, commentCommands, commentVerbs, verbs } from './comment-table.ts';
import { firstLineWords } from './comment-words.ts';
import { LEFTOVERS } from './leftovers.ts';
import { asksForHelp, plainFlags, readLine, withFlags } from './line.ts';
import { namespaceFlag, parseTargets } from './parse-targets.ts';
import { pastedFlags, pastedTarget } from './pasted.ts';
import { consentFlags } from './table.ts';
import { nearest, retyped, usage } from './usage.ts';
import { isPlanId, refuseExtra } from './values.ts';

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
  const bare = !line.words.length && flags.every((flag) => /^(namespace|cluster)$/.test(flag) || !line.value(flag));
  if (bare && !pasted) return { kind: 'infer', namespace: namespaceFlag(line), cluster };
  return { kind: 'plan', targets: parseTargets(line), cluster };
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
