import { type Text, t } from '../text/text.ts';
import { FOUND, idsToTick, isInCluster } from './leftovers.ts';
import {
  asksForHelp,
  beforeNames,
  type Line,
  pastedFlags,
  pastedTarget,
  plainFlags,
  readLine,
  withFlags,
} from './line.ts';
import { historyFilter, namespaceFlag, parseTargets } from './parse-targets.ts';
import { rightsIn } from './rights.ts';
import {
  type CommandSpec,
  type FlagName,
  flags,
  nearest,
  retyped,
  type TerminalCommandName,
  terminalCommands,
  typed,
  usage,
} from './table.ts';
import type { TargetRequest } from './target.ts';
import { approvalFlags, isPlanId, keepDataFlag, parseDuration, planId, refuseExtra } from './values.ts';

/** Which cluster, and by which rules. Durations here and below are milliseconds. */
export interface Connection {
  kubeconfig?: string;
  context?: string;
  stuckAfter?: number;
  allowKubeSystem?: boolean;
  keepData?: number;
}

function running(line: Line) {
  const backupTo = line.value('backup-to');
  return {
    kind: 'apply' as const,
    ...approvalFlags(line),
    yes: line.on('yes'),
    timeout: timeout(line),
    details: line.on('details'),
    backupTo,
    output: output(line),
  };
}

function sidesToCheck(line: Line): { base: string } | { before: string; after: string } {
  const [base, before, after] = (['base', 'before', 'after'] as const).map((flag) => line.value(flag));
  if (base && !before && !after) return { base };
  if (before && after && !base && !line.words.length) return { before, after };
  throw usage(
    t`Say what to compare: ${'unstick check [PATH…] --base origin/main'}, or ${'unstick check --before FILE --after FILE'}.`,
  );
}

const parsers = {
  plan: (line) => ({ kind: 'plan', targets: parseTargets(line), details: line.on('details'), output: output(line) }),
  apply: (line) => ({ ...running(line), targets: parseTargets(line), restoring: false }),
  restore(line) {
    const word = line.words[0]?.trim();
    const file = !!word && !isPlanId(word);
    const name = file ? word : planId(word, 'unstick restore');
    const targets: TargetRequest[] = [{ kind: 'restore', name, namespace: namespaceFlag(line), file }];
    return { ...running(line), targets, restoring: true };
  },
  check: (line) => ({
    kind: 'check',
    sides: sidesToCheck(line),
    paths: line.words.map((word) => word.trim()),
    namespace: namespaceFlag(line),
    cluster: line.value('cluster'),
    output: output(line),
  }),
  scan(line) {
    if (line.on('open-issues') !== !!line.value('repo')) {
      throw usage(t`These two go together: ${'unstick scan --open-issues --repo OWNER/NAME'}.`);
    }
    return {
      kind: 'scan',
      output: output(line),
      exitCode: line.on('exit-code'),
      ...audience(line),
      ...repository(line),
    };
  },
  history: (line) => ({
    kind: 'history',
    ...historyFilter(line),
    since: since(line),
    output: output(line),
    ...audience(line),
    ...repository(line),
  }),
  leftovers(line) {
    const [tick, asked] = [idsToTick(line), audience(line)];
    if (tick.length && asked.every)
      throw usage(
        t`A tick is written into one cluster. Name that with ${'--context'}, and leave out ${`--all-${asked.every}s`}.`,
      );
    return { kind: 'leftovers', since: since(line), tick, output: output(line), ...asked };
  },
  backup(line) {
    if (line.on('purge')) {
      const targets = parseTargets({ ...line, words: ['backup', ...line.words.map((word) => word.trim())] });
      const asked = running(line);
      // The flag says what is to be done, and so is the consent to it.
      return { ...asked, consent: ['delete' as const, ...asked.consent], targets, restoring: false };
    }
    const stray = (['force', 'yes', 'output'] as const).find((flag) => line.values(flag).length);
    if (stray) throw usage(t`${`--${stray}`} goes with ${'--purge'}. Without that, this command only prints YAML.`);
    const word = line.words[0]?.trim();
    if (word && !isPlanId(word)) return { kind: 'backup-file', path: word };
    return { kind: 'backup', id: planId(word, 'unstick backup') };
  },
  init: (line) => ({ kind: 'init', ...rightsIn(line), rbac: line.on('rbac'), ...githubOidc(line) }),
  doctor: (line) => ({
    kind: 'doctor',
    fix: line.on('fix'),
    readOnly: line.on('read-only'),
    cluster: line.value('cluster'),
  }),
  serve: () => ({ kind: 'serve' }),
  help: ({ words: [word] }) => ({ kind: 'help', topic: word === undefined ? undefined : named(word.trim(), []) }),
  version: () => ({ kind: 'version' }),
} satisfies Record<TerminalCommandName, (line: Line) => { kind: TerminalCommandName | 'backup-file' }>;

export type TerminalCommand = ReturnType<(typeof parsers)[TerminalCommandName]> & Connection;

const names = Object.keys(terminalCommands) as TerminalCommandName[];

export function parseArguments(argv: string[]): TerminalCommand {
  const [first = 'help', ...rest] = commandFirst(plainFlags(argv));
  if (/^(--version|-v)$/i.test(first)) return { kind: 'version' };
  if (/^(--help|-h)$/.test(first)) return { kind: 'help', topic: undefined };
  const [kind, args] = pastedTarget([first, ...rest])
    ? ['plan' as const, [first, ...rest]]
    : [named(first.trim(), rest), rest];
  if (asksForHelp(args)) return { kind: 'help', topic: kind };

  const pasted = pastedTarget(args);
  const command = `unstick ${kind}`;
  const spec: CommandSpec = terminalCommands[kind];
  const line = readLine(pasted ?? args, command, spec.flags, kind === 'leftovers' ? [FOUND] : pasted && pastedFlags);
  if (kind === 'leftovers' && isInCluster(line.words[0] ?? '')) {
    const clearing = ['unstick', 'apply', kind, ...line.words, ...args.filter((word) => word === `--${FOUND}`)];
    throw usage(t`That command lists every kind. To clear one: ${retyped(clearing)}.`);
  }
  refuseExtra(line, spec, command);
  const rules = {
    stuckAfter: duration(line, 'stuck-after'),
    allowKubeSystem: line.on('allow-kube-system') || undefined,
    keepData: keepDataFlag(line),
  };
  return { ...parsers[kind](line), kubeconfig: line.value('kubeconfig'), context: line.value('context'), ...rules };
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

export type Output = 'text' | 'json' | 'markdown';

function output(line: Line): Output {
  const value = line.value('output')?.toLowerCase() ?? 'text';
  if (value === 'text' || value === 'json' || value === 'markdown') return value;
  throw usage(t`${typed(value)} is not a format. Use ${'-o text'}, ${'-o json'} or ${'-o markdown'}.`);
}

/** Whether a command line asks for JSON, even if it cannot be parsed otherwise. */
export const asksForJson = (argv: string[]): boolean =>
  /(^|\0)(-o|--output)[=\0]?\s*json\s*(\0|$)/i.test(beforeNames(plainFlags(argv)).join('\0'));

function duration(line: Line, flag: FlagName): number | undefined {
  const value = line.value(flag);
  if (value === undefined) return undefined;
  const milliseconds = parseDuration(value);
  if (milliseconds !== undefined) return milliseconds;
  throw usage(t`${`--${flag}`} takes a duration such as ${'30s'}, ${'5m'} or ${'1h'}, not ${typed(value)}.`);
}

function timeout(line: Line): number | undefined {
  const milliseconds = duration(line, 'timeout');
  if (milliseconds === undefined || (milliseconds > 0 && milliseconds <= 86_400_000)) return milliseconds;
  throw usage(t`${'--timeout'} must be more than zero and at most ${'24h'}.`);
}

/** Which clusters a question goes to, and how many milliseconds each has. Without `every`, it goes to one. */
export interface Audience {
  every?: 'context' | 'cluster';
  timeout?: number;
}

function audience(line: Line): Audience {
  function refuse(given: FlagName, others: FlagName[], next: Text): void {
    const other = others.find((flag) => (flags[flag].value ? line.value(flag) : line.on(flag)));
    if (other) throw usage(t`${`--${other}`} does not go with ${`--${given}`}, which ${next}. Leave one of them out.`);
  }
  if (line.on('all-contexts')) {
    refuse('all-contexts', ['all-clusters', 'context', 'cluster', 'repo'], t`asks every context of your kubeconfig`);
    return { every: 'context', timeout: timeout(line) };
  }
  if (line.on('all-clusters')) {
    const next = t`asks every cluster as ${'UNSTICK_CONFIG'} sets it up`;
    refuse('all-clusters', ['kubeconfig', 'context', 'cluster', 'stuck-after'], next);
    return { every: 'cluster', timeout: timeout(line) };
  }
  return { timeout: timeout(line) };
}

function since(line: Line): Date | undefined {
  const value = line.value('since');
  if (value === undefined) return undefined;
  const ago = parseDuration(value);
  const date = new Date(ago === undefined ? value : Date.now() - ago);
  // Date reads almost anything, and rolls 30 February over into March.
  const day = /^\d{4}-\d\d-\d\d/.exec(value)?.[0];
  const real = ago !== undefined || (day && new Date(day).toJSON()?.startsWith(day));
  if (real && date.toJSON()) return date;
  throw usage(t`${'--since'} takes a date such as ${'2026-03-01'} or an age such as ${'7d'}, not ${typed(value)}.`);
}

function githubOidc(line: Line): { githubOidc: boolean; repo?: string } {
  const [githubOidc, repo] = [line.on('github-oidc'), repoFlag(line)];
  if (repo && !githubOidc) throw usage(t`${'--repo'} goes with ${'unstick init --github-oidc'}.`);
  return { githubOidc, repo };
}

function repoFlag(line: Line): string | undefined {
  const repo = line.value('repo');
  if (repo === undefined || /^\w[\w-]*\/(?!\.\.?$)[\w.-]+$/.test(repo)) return repo;
  throw usage(t`${typed(repo)} is not a repository. Write it as ${'--repo OWNER/NAME'}.`);
}

/** With a repository the cluster comes from UNSTICK_CONFIG, and without one from the kubeconfig. */
function repository(line: Line): { repo?: string; cluster?: string } {
  const [repo, cluster] = [repoFlag(line), line.value('cluster')];
  if (repo === undefined) {
    if (cluster) throw usage(t`${'--cluster'} goes with ${'--repo'}. For your own kubeconfig, use ${'--context'}.`);
    return {};
  }
  const own = (['kubeconfig', 'context', 'stuck-after'] as const).find((flag) => line.value(flag));
  if (own) throw usage(t`${`--${own}`} does not go with ${'--repo'}. Choose a cluster with ${'--cluster NAME'}.`);
  return { repo, cluster };
}
