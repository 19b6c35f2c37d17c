import { unique } from '../collections.ts';
import { dig, digText } from '../text/json.ts';
import { pastedTarget } from './line.ts';
import { escapeName, unescapeName } from './names.ts';
import {
  type ObjectRequest,
  spellings,
  type Target,
  type TargetRequest,
  type Unplaced,
  type WordedTarget,
} from './target.ts';

export const isWorded = (target: Target | TargetRequest): target is Unplaced<WordedTarget> => target.kind in spellings;

export function typeWord(target: Target | TargetRequest): string {
  if (isWorded(target)) return spellings[target.kind].word;
  if (target.kind === 'leftovers') return target.kind;
  return target.type === 'namespaces' ? 'ns' : target.type;
}

export function namesOfRequest(request: TargetRequest): string[] | undefined {
  if (isWorded(request)) return [request.name];
  return 'names' in request ? request.names : undefined;
}

/** What a person could have typed, without what the engine has noted on it since. */
export function asRequest(target: Target): ObjectRequest | Unplaced<WordedTarget> {
  const { kind, name, namespace } = target;
  if (!isWorded(target)) return { kind: 'named', type: target.type, names: [name], namespace };
  const fields = Object.keys(spellings[target.kind].flags).map((field) => [field, dig(target, field)]);
  return { kind, name, namespace, ...Object.fromEntries(fields) };
}

/** A target's identity across plans, records and incidents, such as `ns payments`. Commands use `requestWords`. */
export function targetWords(target: Target): string {
  // Only a backup file's name has slashes, and they need no escape there.
  const escaped =
    target.kind === 'restore' ? target.name.split('/').map(escapeName).join('/') : escapeName(target.name);
  const name = escaped.includes(' ') ? `'${escaped}'` : escaped;
  return `${typeWord(target)} ${name}${target.namespace ? ` -n ${target.namespace}` : ''}`;
}

/** The inverse of `targetWords`. A release's type is `helm`. Some stored records have a name with bare spaces. */
export function readTargetWords(words: string): { type: string; name: string; namespace?: string } {
  const [, type = '', quoted, bare, namespace] = /^(\S*) (?:'([^']*)'|(.*?))(?: -n ([a-z0-9-]+))?$/s.exec(words) ?? [];
  const name = quoted ?? bare ?? '';
  return { type: type === 'ns' ? 'namespaces' : type, name: unescapeName(name) ?? name, namespace };
}

/** The arguments that ask for this target again. `names` asks for several that differ in nothing else. */
export function requestWords(target: Target, names = [target.name]): string[] {
  return targetArguments(
    isWorded(target)
      ? names.map((name) => ({ ...target, name }))
      : [{ kind: 'named', type: typeWord(target), names, namespace: target.namespace }],
  );
}

export const flag = (name: string, value: string | undefined): string[] => (value === undefined ? [] : [name, value]);

/** The words that parse back to these requests, which came from one command line and so share their flags. */
export function targetArguments(requests: TargetRequest[]): string[] {
  const pairs = requests.flatMap((request) =>
    (namesOfRequest(request) ?? []).map((name) => ({
      type: 'type' in request ? request.type : typeWord(request),
      name: escapeName(name),
    })),
  );
  const selected = requests.filter((request) => request.kind === 'selected');
  const types = unique([...pairs, ...selected].map(({ type }) => type));
  const selector = selected[0]?.selector;
  const worded = requests.find(isWorded);
  const listed = [types.join(), ...pairs.map(({ name }) => name)];
  // A release can be named `delete`, and must not be read as a pasted `helm delete`.
  const paired = (types.length > 1 && pairs.length) || pastedTarget(listed);
  return [
    ...(paired ? pairs.map(({ type, name }) => `${type}/${name}`) : listed),
    ...(selected.length && !selector ? ['--all'] : flag('-l', selector)),
    ...flag('--older-than', selected[0]?.olderThan),
    ...(requests.some((request) => request.kind === 'leftovers' && request.found) ? ['--found'] : []),
    ...flag('-n', requests[0]?.namespace),
    ...Object.entries(worded ? spellings[worded.kind].flags : {}).flatMap(([field, name]) =>
      dig(worded, field) === true ? [`--${name}`] : flag(`--${name}`, digText(worded, field)),
    ),
  ];
}

export function overlap(some: Target[], others: Target[]): boolean {
  const words = new Set(some.map(targetWords));
  return others.some((target) => words.has(targetWords(target)));
}
