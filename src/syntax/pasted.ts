import { beforeNames } from './line.ts';
import { flags } from './table.ts';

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
