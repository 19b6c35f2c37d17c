import { t } from '../text/text.ts';
import { firstLineWords } from './comment-words.ts';
import type { Consent } from './consent.ts';
import type { HistoryFilter } from './history.ts';
import { asksForHelp, plainFlags, readLine, withFlags } from './line.ts';
import { nearest } from './nearest.ts';
import { historyFilter, namespaceOf, parseTargets } from './parse-targets.ts';
import { pastedFlags, pastedTarget } from './pasted.ts';
import { commentCommands, consentFlags } from './table.ts';
import type { TargetRequest } from './target.ts';
import { retyped, usage } from './usage.ts';
import { approvalFlags, isPlanId, planId, refuseExtra } from './values.ts';

export type CommentCommand =
  | { kind: 'plan'; targets: TargetRequest[]; cluster?: string }
  /** A bare `/unstick`: the targets come from the PR's diff or the issue form. */
  | { kind: 'infer'; namespace?: string; cluster?: string }
  | { kind: 'approve'; id: string; consent: Consent[]; skip: number[] }
  | { kind: 'cancel'; id?: string }
  | { kind: 'status' }
  | { kind: 'scan'; cluster?: string }
  | ({ kind: 'history'; cluster?: string } & HistoryFilter)
  | { kind: 'help' };

const verbs = ['approve', 'cancel', 'status', 'scan', 'history', 'help'] as const;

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
  if (!kind) return parseRequest(withFlags(lower[0] === 'plan' ? args.slice(1) : args, more));

  const command = `/unstick ${kind}`;
  const line = readLine(args.slice(1), command, commentCommands[kind].flags);
  const [first, ...rest] = line.words;
  const cluster = line.value('cluster');
  switch (kind) {
    case 'approve': {
      const id = planId(first, command);
      refuseExtra(rest, command);
      return { kind, id, ...approvalFlags(line) };
    }
    case 'cancel':
      refuseExtra(rest, command);
      return { kind, id: first === undefined ? undefined : planId(first, command) };
    case 'history':
      return { kind, ...historyFilter(line), cluster };
    case 'scan':
      refuseExtra(line.words, command);
      return { kind, cluster };
    case 'status':
      refuseExtra(line.words, command);
      return { kind };
    case 'help':
      return { kind };
  }
}

function parseRequest(args: string[]): CommentCommand {
  const pasted = pastedTarget(args);
  if (!pasted) refuseMistypedVerb(args);
  // A request is never consent: the plan says which flags an approval needs.
  const ignored = [...consentFlags, ...(pasted ? pastedFlags : [])];
  const { flags } = commentCommands.plan;
  const line = readLine(pasted ?? args, '/unstick', flags, ignored);
  const cluster = line.value('cluster');
  const bare = !line.words.length && flags.every((flag) => /^(namespace|cluster)$/.test(flag) || !line.value(flag));
  if (bare && !pasted) return { kind: 'infer', namespace: namespaceOf(line), cluster };
  return { kind: 'plan', targets: parseTargets(line), cluster };
}

/** Any word may be a type, so one near a command is a typo only when the rest fits that command better. */
function refuseMistypedVerb([first = '', ...rest]: string[]): void {
  const word = first.toLowerCase();
  if (word === 'helm' || word.startsWith('-')) return;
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
