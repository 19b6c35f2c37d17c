import { z } from 'zod';
import { pastedTarget } from './command/pasted.ts';
import { escapeName, unescapeName } from './names.ts';

/** What an earlier inspection or run knew, and a fresh one could not find out. */
const remembered = {
  /** Members that have dependents. Once one has gone, nothing else leads to those. */
  owners: z
    .array(z.object({ type: z.string(), name: z.string(), namespace: z.string().optional(), uid: z.string() }))
    .optional(),
  /** UIDs of objects on which an approved step met a server error that no cause explains. */
  failed: z.array(z.string()).optional(),
  /** Its API groups that an APIService serves. Removing the APIService only hides their objects. */
  aggregated: z.array(z.string()).optional(),
};

/** A Helm release, with the flags that shape its plan. */
export const ReleaseTarget = z.object({
  kind: z.literal('release'),
  name: z.string(),
  namespace: z.string(),
  noHooks: z.boolean(),
  keepHistory: z.boolean(),
  unlock: z.boolean(),
  tillerNamespace: z.string().optional(),
  /** The UIDs of its records when it was planned. A later install of the name has none of them. */
  records: z.array(z.string()).optional(),
  ...remembered,
});
export type ReleaseTarget = z.infer<typeof ReleaseTarget>;

/** What a person asked for, with the type as they spelled it. */
export type TargetRequest =
  | { kind: 'named'; type: string; names: string[]; namespace?: string }
  /** `--all` (no selector) or `-l`: whatever of that type is already being deleted. */
  | { kind: 'selected'; type: string; selector?: string; namespace?: string }
  | ReleaseTarget;

/** One object, pinned by UID so that a later one of the same name is never mistaken for it. */
export const ObjectTarget = z.object({
  kind: z.literal('object'),
  /** `plural` or `plural.group`. */
  type: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
  /** Absent when the object was already gone and only its leftovers are the target. */
  uid: z.string().optional(),
  ...remembered,
});
export type ObjectTarget = z.infer<typeof ObjectTarget>;

export const Target = z.discriminatedUnion('kind', [ObjectTarget, ReleaseTarget]);
export type Target = z.infer<typeof Target>;

const typeWord = (target: Target) =>
  target.kind === 'release' ? 'helm' : target.type === 'namespaces' ? 'ns' : target.type;

/** A target's identity across plans, records and incidents, such as `ns payments`. Commands use `requestWords`. */
export function targetWords(target: Target): string {
  const escaped = escapeName(target.name);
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
    target.kind === 'release'
      ? names.map((name) => ({ ...target, name }))
      : [{ kind: 'named', type: typeWord(target), names, namespace: target.namespace }],
  );
}

export const flag = (name: string, value: string | undefined): string[] => (value === undefined ? [] : [name, value]);

/** The words that parse back to these requests, which came from one command line and so share their flags. */
export function targetArguments(requests: TargetRequest[]): string[] {
  const pairs = requests.flatMap((request) => {
    if (request.kind === 'release') return [{ type: 'helm', name: escapeName(request.name) }];
    return request.kind === 'named'
      ? request.names.map((name) => ({ type: request.type, name: escapeName(name) }))
      : [];
  });
  const selected = requests.filter((request) => request.kind === 'selected');
  const types = [...new Set([...pairs, ...selected].map(({ type }) => type))];
  const selector = selected[0]?.selector;
  const release = requests.find((request) => request.kind === 'release');
  const listed = [types.join(), ...pairs.map(({ name }) => name)];
  // A release can be named `delete`, and must not be read as a pasted `helm delete`.
  const paired = (types.length > 1 && pairs.length) || pastedTarget(listed);
  return [
    ...(paired ? pairs.map(({ type, name }) => `${type}/${name}`) : listed),
    ...(selected.length && !selector ? ['--all'] : flag('-l', selector)),
    ...flag('-n', requests[0]?.namespace),
    ...flag('--tiller-namespace', release?.tillerNamespace),
    ...(release?.noHooks ? ['--no-hooks'] : []),
    ...(release?.keepHistory ? ['--keep-history'] : []),
    ...(release?.unlock ? ['--unlock'] : []),
  ];
}
