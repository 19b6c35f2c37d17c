import { idsToTick } from './leftovers.ts';
import type { Line } from './line.ts';
import { historyFilter } from './parse-targets.ts';
import { approvalFlagNames, type CommandSpec, targetFlags, terminalCommands } from './table.ts';
import type { TargetRequest } from './target.ts';
import { approvalFlags, commitIn, planId } from './values.ts';

/** A request for a plan has no verb. Every other command begins with one of these. */
export const commentVerbs = {
  approve: {
    usage: 'approve ID',
    summary: "Run a plan's routine steps, and the kinds that the flags name",
    flags: approvalFlagNames,
    examples: ['approve 7f3a9c21 --force --skip 2'],
    parse(line, command) {
      const [id] = line.words;
      return { id: id === undefined ? undefined : planId(id, command), ...approvalFlags(line) };
    },
  },
  accept: {
    usage: 'accept [COMMIT]',
    summary: "Accept what a pull request's check has found, for its last commit",
    flags: ['cluster'],
    parse: (line) => ({ commit: commitIn(line.words[0]), cluster: line.value('cluster') }),
  },
  cancel: {
    usage: 'cancel [ID]',
    summary: 'Withdraw a plan, or stop its run',
    parse: ({ words: [id] }, command) => ({ id: id === undefined ? undefined : planId(id, command) }),
  },
  status: { usage: 'status', summary: "Say where this thread's plan stands", parse: () => ({}) },
  scan: {
    usage: 'scan',
    summary: terminalCommands.scan.summary,
    flags: ['cluster'],
    parse: (line) => ({ cluster: line.value('cluster') }),
  },
  history: {
    usage: 'history [TARGET]',
    summary: 'List earlier incidents',
    flags: ['namespace', 'all', 'by', 'cluster'],
    parse: (line) => ({ cluster: line.value('cluster'), ...historyFilter(line) }),
  },
  leftovers: {
    usage: 'leftovers',
    summary: terminalCommands.leftovers.summary,
    flags: ['tick', 'cluster'],
    parse: (line) => ({ cluster: line.value('cluster'), tick: idsToTick(line) }),
  },
  help: { usage: 'help', summary: 'Show these commands', parse: () => ({}) },
} satisfies Record<string, CommandSpec & { parse(line: Line, command: string): object }>;

type Verb = keyof typeof commentVerbs;
export const verbs = Object.keys(commentVerbs) as Verb[];

export const commentCommands: Record<'plan' | Verb, CommandSpec> = {
  plan: {
    usage: 'TARGET',
    summary: 'Post a plan. Changes nothing. With no target, it is taken from the PR or the issue form',
    flags: [...targetFlags, 'cluster'],
    examples: ['ns payments', 'pvc data -n shop --cluster staging', 'helm web -n shop'],
  },
  ...commentVerbs,
};

export type CommentCommand =
  | { kind: 'plan'; targets: TargetRequest[]; cluster?: string; keepData?: number }
  /** A bare `/unstick`: the targets come from the PR's diff or the issue form. */
  | { kind: 'infer'; namespace?: string; cluster?: string; keepData?: number }
  | { [Kind in Verb]: { kind: Kind } & ReturnType<(typeof commentVerbs)[Kind]['parse']> }[Verb];
