import { unique } from '../collections.ts';
import { commentCommands } from '../syntax/comment-table.ts';
import {
  type CommandSpec,
  type FlagName,
  flags,
  type TerminalCommandName,
  targetForms,
  terminalCommands,
} from '../syntax/table.ts';
import { t, words } from '../text/text.ts';
import { bullets, code, type Document, fold, paragraph, section, table, title } from './document.ts';

type Pair = [literal: string, meaning: string];

const row = ([literal, meaning]: Pair) => [t`${literal}`, words(meaning)];
const columns = (pairs: Pair[]) => table(['', ''], pairs.map(row));

/** A table would be cut off on a phone. */
const lines = (pairs: Pair[]) => bullets(pairs.map(([literal, meaning]) => t`${literal} · ${words(meaning)}`));

function flagPair(name: FlagName): Pair {
  const { short, value, help } = flags[name];
  return [`${short ? `-${short}, ` : ''}--${name}${value ? ` ${value}` : ''}`, help];
}

const targets = targetForms.map(({ usage, summary }): Pair => [usage, summary]);

const exitCodes: Pair[] = [
  ['0', 'The plan was printed, or the target is verified gone'],
  ['1', 'An error'],
  ['2', 'A mistake in the command'],
  ['3', 'Not finished: blocked, timed out, or in need of a consent that was not given'],
];

export function terminalHelp(topic?: TerminalCommandName): Document {
  if (!topic) {
    const { plan, apply, scan } = terminalCommands;
    return [
      ...title(t`unstick finishes Kubernetes deletions that will not finish.`),
      ...section('Commands', columns(Object.values(terminalCommands).map(({ usage, summary }) => [usage, summary]))),
      ...section('Targets', columns(targets)),
      ...section('Examples', code([scan, plan, apply].map(({ examples }) => `unstick ${examples[0]}`))),
      ...paragraph(t`${'unstick COMMAND --help'} lists a command's flags.`),
    ];
  }
  const { usage, summary, flags = [], examples = [] }: CommandSpec = terminalCommands[topic];
  return [
    ...title(words(`unstick ${usage}`)),
    ...paragraph(words(`${summary}.`)),
    ...section('Targets', columns(flags.includes('all') ? targets : [])),
    ...section('Flags', columns([...flags, 'help' as const].map(flagPair))),
    ...section('Examples', code(examples.map((example) => `unstick ${example}`))),
    ...section('Exit codes', columns(topic === 'apply' ? exitCodes : [])),
  ];
}

export function commentHelp(): Document {
  const commands = Object.values(commentCommands);
  return [
    ...title(t`unstick finishes Kubernetes deletions that will not finish`),
    ...paragraph(t`Put a command on the first line of a new comment. Nothing changes until a plan is approved.`),
    ...lines(commands.map(({ usage, summary }) => [`/unstick ${usage}`, summary])),
    ...section('Targets', lines(targets)),
    ...section(
      'Examples',
      code(commands.flatMap(({ examples = [] }) => examples.map((example) => `/unstick ${example}`))),
    ),
    ...fold('Flags', lines(unique(commands.flatMap(({ flags = [] }) => flags)).map(flagPair))),
  ];
}
