import { parseArgs } from 'node:util';
import { unique } from '../collections.ts';
import { list, type Text, t } from '../text/text.ts';
import { plainDashes } from './names.ts';
import { type FlagName, flags, nearest, typed, usage } from './table.ts';

const takesValue = (word?: string) =>
  Object.entries(flags).some(
    ([name, { short, value }]) => value && (word === `--${name}` || (short && word === `-${short}`)),
  );

/** Flags of `kubectl delete` and `helm uninstall`. In a pasted command they mean nothing, `--force` above all. */
export const pastedFlags = ['force', 'grace-period', 'now', 'wait', 'ignore-not-found', 'timeout', 'purge'];

/** The target's words from a pasted `kubectl delete …` or `helm uninstall …`, or undefined if it is not one. */
export function pastedTarget(args: string[]): string[] | undefined {
  const lower = args.map((word) => word.trim().toLowerCase());
  const [program = ''] = lower;
  const verbs = program === 'helm' ? ['uninstall', 'delete', 'del'] : ['delete'];
  const verb = beforeNames(lower).findIndex((word, at) => verbs.includes(word) && !takesValue(lower[at - 1]));
  if (verb < 0 || !['kubectl', 'k', 'oc', 'helm', 'delete'].includes(program)) return undefined;
  return args.filter((_, at) => at !== verb && (at > 0 || program === 'helm'));
}

/** A command's words and flags, checked against the flags that it takes. */
export interface Line {
  words: string[];
  on(name: FlagName): boolean;
  /** Refuses two different values: taking the last could aim at the wrong place. */
  value(name: FlagName): string | undefined;
  values(name: FlagName): string[];
}

const options = Object.fromEntries(
  Object.entries(flags).map(([name, { short, value }]) => [
    name,
    { type: value ? ('string' as const) : ('boolean' as const), ...(short && { short }) },
  ]),
);

/** After `--` every word is a name, whatever it begins with. */
export const beforeNames = (args: string[]): string[] =>
  args.includes('--') ? args.slice(0, args.indexOf('--')) : args;

/** Adds flags where they still count as flags. */
export const withFlags = (args: string[], more: string[]): string[] =>
  args.toSpliced(beforeNames(args).length, 0, ...more);

/** Mends the dashes, spaces and capitals of flags. Other words may be names or paths, and stay as they were typed. */
export function plainFlags(args: string[]): string[] {
  const { length } = beforeNames(args);
  return args.map((word, at) => {
    if (at >= length || !plainDashes(word.trim()).startsWith('-')) return word;
    return word.trim().replace(/^[^=]+/, (name) => plainDashes(name).replace(/^--.*/, (long) => long.toLowerCase()));
  });
}

export const asksForHelp = (args: string[]): boolean => beforeNames(args).some((word) => /^(--help|-h)$/i.test(word));

/** `ignored` flags are accepted and have no effect. */
export function readLine(args: string[], command: string, taken: FlagName[] = [], ignored: string[] = []): Line {
  const { tokens } = parseArgs({
    args,
    options: { ...options, 'grace-period': { type: 'string' } },
    strict: false,
    tokens: true,
  });
  const given = new Map<string, string[]>();
  for (const token of tokens) {
    if (token.kind !== 'option' || ignored.includes(token.name)) continue;
    const name = taken.find((name) => name === token.name);
    if (!name) throw usage(unknownFlag(token.name, token.rawName, command, taken));
    if (!given.has(name)) given.set(name, []);
    given.get(name)?.push(checkedValue(name, token.rawName, token.value));
  }
  const values = (name: FlagName) => given.get(name) ?? [];
  const value = (name: FlagName) => {
    const distinct = unique(values(name));
    if (distinct.length > 1) throw usage(t`${`--${name}`} was given as ${list(distinct.map(typed))}. Give it once.`);
    return distinct[0];
  };
  const words = tokens.flatMap((token) => (token.kind === 'positional' ? [token.value] : []));
  return { words, on: (name) => value(name) === 'true', value, values };
}

function checkedValue(name: FlagName, spelled: string, given: string | undefined): string {
  const placeholder = flags[name].value;
  if (!placeholder) {
    const value = given?.toLowerCase() ?? 'true';
    if (value !== 'true' && value !== 'false') throw usage(t`${spelled} takes no value. Give it by itself.`);
    return value;
  }
  // kubectl reads `-n=shop` as `-n shop`.
  const trimmed = given?.replace(/^=/, '').trim() ?? '';
  const value = placeholder === 'FILE' ? trimmed : plainDashes(trimmed);
  if (!value || value.startsWith('-')) throw usage(t`${spelled} needs a value: ${`${spelled} ${placeholder}`}.`);
  return value;
}

function unknownFlag(name: string, spelled: string, command: string, taken: FlagName[]): Text {
  const refusal = t`${command} has no flag ${typed(spelled)}.`;
  if (name === 'A' || name === 'all-namespaces') return t`${refusal} To look in every namespace, use ${'scan'}.`;
  if (name === 'keep-data') return t`${refusal} It goes with the target of a deletion: ${'ns shop --keep-data 7d'}.`;
  const meant = name === 'context' && taken.includes('cluster') ? 'cluster' : name.length > 2 && nearest(name, taken);
  if (meant) return t`${refusal} Did you mean ${`--${meant}`}?`;
  const all = taken.map((name) => `--${name}`);
  return all.length ? t`${refusal} It takes ${list(all, all.length)}.` : t`${refusal} It takes none.`;
}
