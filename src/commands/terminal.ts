import { t } from '../text/text.ts';
import type { Consent } from './consent.ts';
import type { HistoryFilter } from './history.ts';
import { asksForHelp, plainFlags, readLine, withFlags } from './line.ts';
import { nearest } from './nearest.ts';
import { historyFilter, parseTargets } from './parse-targets.ts';
import { pastedFlags, pastedTarget } from './pasted.ts';
import { type TerminalCommandName, terminalCommands } from './table.ts';
import type { TargetRequest } from './target.ts';
import { duration, type Output, output, repository, since } from './terminal-values.ts';
import { retyped, typed, usage } from './usage.ts';
import { approvalFlags, isPlanId, planId, refuseExtra } from './values.ts';

/** Which cluster, and by which rules. Durations here and below are milliseconds. */
export interface Connection {
  kubeconfig?: string;
  context?: string;
  stuckAfter?: number;
}

export type TerminalCommand =
  | ({ kind: 'plan'; targets: TargetRequest[]; details: boolean; output: Output } & Connection)
  | ({
      kind: 'apply';
      targets: TargetRequest[];
      consent: Consent[];
      skip: number[];
      yes: boolean;
      details: boolean;
      timeout?: number;
      backupTo?: string;
    } & Connection)
  /** `repo` is set exactly when `openIssues` is. */
  | ({ kind: 'scan'; output: Output; openIssues: boolean; repo?: string; cluster?: string } & Connection)
  | ({
      kind: 'history';
      since?: Date;
      output: Output;
      repo?: string;
      cluster?: string;
    } & HistoryFilter &
      Connection)
  | ({ kind: 'backup'; id: string } & Connection)
  | ({ kind: 'backup-file'; path: string } & Connection)
  | { kind: 'init'; readOnly: boolean; rbac: boolean }
  | ({ kind: 'doctor'; fix: boolean; readOnly: boolean; cluster?: string } & Connection)
  | { kind: 'serve' }
  | { kind: 'help'; topic?: TerminalCommandName }
  | { kind: 'version' };

const names = Object.keys(terminalCommands) as TerminalCommandName[];

export function parseArguments(argv: string[]): TerminalCommand {
  const [first = 'help', ...rest] = commandFirst(plainFlags(argv));
  if (/^(--version|-v)$/i.test(first)) return { kind: 'version' };
  if (/^(--help|-h)$/.test(first)) return { kind: 'help' };
  const [kind, args] = pastedTarget([first, ...rest])
    ? ['plan' as const, [first, ...rest]]
    : [named(first.trim(), rest), rest];
  if (asksForHelp(args)) return { kind: 'help', topic: kind };

  const pasted = pastedTarget(args);
  const command = `unstick ${kind}`;
  const line = readLine(pasted ?? args, command, terminalCommands[kind].flags, pasted && pastedFlags);
  const [word, ...more] = line.words.map((each) => each.trim());
  if (!/^(plan|apply|history)$/.test(kind)) refuseExtra(/^(backup|help)$/.test(kind) ? more : line.words, command);
  const connection = {
    kubeconfig: line.value('kubeconfig'),
    context: line.value('context'),
    stuckAfter: duration(line, 'stuck-after'),
  };
  switch (kind) {
    case 'plan':
      return { kind, targets: parseTargets(line), details: line.on('details'), output: output(line), ...connection };
    case 'apply': {
      const run = { ...approvalFlags(line), yes: line.on('yes'), timeout: duration(line, 'timeout') };
      if (run.timeout === 0 || (run.timeout ?? 0) > 86_400_000) {
        throw usage(t`${'--timeout'} must be more than zero and at most ${'24h'}.`);
      }
      return {
        kind,
        targets: parseTargets(line),
        details: line.on('details'),
        backupTo: line.value('backup-to'),
        ...run,
        ...connection,
      };
    }
    case 'scan':
      if (line.on('open-issues') !== !!line.value('repo')) {
        throw usage(t`These two go together: ${'unstick scan --open-issues --repo OWNER/NAME'}.`);
      }
      return { kind, output: output(line), openIssues: line.on('open-issues'), ...repository(line), ...connection };
    case 'history':
      return {
        kind,
        ...historyFilter(line),
        since: since(line),
        output: output(line),
        ...repository(line),
        ...connection,
      };
    case 'backup':
      if (word && !isPlanId(word)) return { kind: 'backup-file', path: word, ...connection };
      return { kind, id: planId(word, command), ...connection };
    case 'init':
      return { kind, readOnly: line.on('read-only'), rbac: line.on('rbac') };
    case 'doctor':
      return {
        kind,
        fix: line.on('fix'),
        readOnly: line.on('read-only'),
        cluster: line.value('cluster'),
        ...connection,
      };
    case 'help':
      return { kind, topic: word === undefined ? undefined : named(word, []) };
    case 'serve':
    case 'version':
      return { kind };
  }
}

/** kubectl's habit puts these flags before the command. */
function commandFirst(args: string[]): string[] {
  let at = 0;
  while (/^(-n|--(namespace|context|kubeconfig))(=|$)/.test(args[at] ?? '')) at += args[at]?.includes('=') ? 1 : 2;
  return withFlags(args.slice(at), args.slice(0, at));
}

function named(word: string, rest: string[]): TerminalCommandName {
  const name = names.find((name) => name === word.toLowerCase());
  if (name) return name;
  const near = word === 'approve' ? 'apply' : word !== 'helm' && nearest(word.toLowerCase(), names);
  const isTarget = /^\w/.test(word) && (rest.length || word.includes('/'));
  const meant = near ? [near, ...rest] : isTarget && ['plan', word, ...rest];
  const next = meant ? t`Did you mean ${retyped(['unstick', ...meant])}?` : t`See ${'unstick --help'}.`;
  throw usage(t`${typed(word) || '""'} is not a command. ${next}`);
}
