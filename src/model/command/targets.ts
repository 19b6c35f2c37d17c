import type { HistoryFilter } from '../history.ts';
import type { TargetRequest } from '../target.ts';
import { words as ours, t } from '../text.ts';
import type { Line } from './line.ts';
import { helmFlags } from './table.ts';
import { typed, usage } from './usage.ts';

/** Each of these becomes part of an API path or query, so none may hold a slash, `%`, `?` or `#`, or be `..`. */
const shapes = {
  name: /^[\w:][\w.:@+=~-]{0,252}$/,
  type: /^[a-z][a-z0-9.-]{0,316}$/,
  'namespace name': /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/,
  'release name': /^[a-z0-9]([\w.-]{0,51}[a-z0-9])?$/i,
  'label selector': /^[\w!][\w./=!,()<> -]{0,1023}$/,
};

function checked(what: keyof typeof shapes, word: string): string {
  const value = what === 'type' || what === 'namespace name' ? word.toLowerCase() : word;
  if (shapes[what].test(value)) return value;
  throw usage(t`${typed(word) || '""'} is not a valid ${ours(what)}. Check it against what kubectl or helm lists.`);
}

const optional = (what: keyof typeof shapes, word?: string) => (word === undefined ? undefined : checked(what, word));

export const namespaceOf = (line: Line): string | undefined => optional('namespace name', line.value('namespace'));

const isNamespaceType = (type: string): boolean => /^(ns|namespaces?)$/.test(type);

/** Flags of `kubectl delete` and `helm uninstall`. In a pasted command they mean nothing, `--force` above all. */
export const pastedFlags = ['force', 'grace-period', 'now', 'wait', 'ignore-not-found', 'timeout', 'purge'];

/** The target's words from a pasted `kubectl delete …` or `helm uninstall …`, or undefined if it is not one. */
export function pastedTarget(args: string[]): string[] | undefined {
  const lower = args.map((word) => word.toLowerCase());
  const [program = ''] = lower;
  const verbs = program === 'helm' ? ['uninstall', 'delete', 'del'] : ['delete'];
  const verb = lower.findIndex(
    (word, at) => verbs.includes(word) && !['-n', '--namespace'].includes(lower[at - 1] ?? ''),
  );
  if (verb < 0 || !['kubectl', 'k', 'oc', 'helm', 'delete'].includes(program)) return undefined;
  return args.filter((_, at) => at !== verb && (at > 0 || program === 'helm'));
}

export function parseTargets(line: Line): TargetRequest[] {
  const requests = namedTypes(line.words).flatMap(([type, names]) =>
    type === 'helm' ? releases(names, line) : [objects(type, names, line)],
  );
  if (!requests.length) throw usage(t`Name a target, such as ${'ns payments'} or ${'helm web -n shop'}.`);
  const stray = requests.every(({ kind }) => kind !== 'release') && helmFlags.find((flag) => line.values(flag).length);
  if (stray) throw usage(t`${`--${stray}`} is only for a release, as in ${'helm web -n shop'}.`);
  return requests;
}

/** For `history`, `-n` needs no target beside it. */
export const historyFilter = (line: Line): HistoryFilter =>
  line.words.length ? { target: parseTargets(line) } : { namespace: namespaceOf(line) };

/** `TYPE NAME…`, `TYPE,TYPE` or `TYPE/NAME…`, as each type with its names. */
function namedTypes([first, ...rest]: string[]): [string, string[]][] {
  if (first === undefined) return [];
  const items = (words: string[]) => words.flatMap((word) => word.split(',').filter((item) => item || !word));
  if (!first.includes('/')) return items([first]).map((type) => [checked('type', type), items(rest)]);
  const byType = new Map<string, string[]>();
  for (const word of items([first, ...rest])) {
    const [, spelled, name] = /^([^/]*)\/(.*)$/s.exec(word) ?? [];
    if (spelled === undefined || name === undefined) {
      throw usage(t`${typed(word)} has no type. Write every target as ${'TYPE/NAME'}, or one ${'TYPE NAME…'}.`);
    }
    const type = checked('type', spelled);
    byType.set(type, [...(byType.get(type) ?? []), name]);
  }
  return [...byType];
}

function objects(type: string, names: string[], line: Line): TargetRequest {
  const namespace = namespaceOf(line);
  const selector = optional('label selector', line.value('selector'));
  const selecting = line.on('all') || selector !== undefined;
  if (selecting && names.length) throw usage(t`Give names, or ${'--all'} or ${'-l'}, but not both.`);
  if (selecting) return { kind: 'selected', type, selector, namespace };
  if (!names.length) throw usage(t`Which ${typed(type)}? Add its name, or ${'--all'} for all that are being deleted.`);
  const valid = names.map((name) => checked(isNamespaceType(type) ? 'namespace name' : 'name', name));
  return { kind: 'named', type, names: [...new Set(valid)], namespace };
}

function releases(names: string[], line: Line): TargetRequest[] {
  const namespace = namespaceOf(line);
  if (!names.length || !namespace || line.on('all') || line.value('selector')) {
    throw usage(t`A release is given by its name and namespace: ${`helm ${typed(names[0] ?? 'NAME')} -n NAMESPACE`}.`);
  }
  const settings = {
    noHooks: line.on('no-hooks'),
    keepHistory: line.on('keep-history'),
    unlock: line.on('unlock'),
    tillerNamespace: optional('namespace name', line.value('tiller-namespace')),
  };
  return [...new Set(names)].map((name) => ({
    kind: 'release',
    name: checked('release name', name),
    namespace,
    ...settings,
  }));
}
