import { Namespaces } from '../../kubernetes/builtins.ts';
import { is, type Ref, typeName } from '../../kubernetes/objects.ts';

/** A remark as lower-case words. `placed` has the names that it writes as `namespace/name`. */
export interface Phrase {
  words: Set<string>;
  placed: { namespace: string; name: string }[];
}

export function phraseOf(remark: string, namespaces: Set<string>): Phrase {
  const paths = remark
    .toLowerCase()
    .split(/[^a-z\d./-]+/)
    .map((path) => path.split('/').map((word) => word.replace(/\.$/, '')));
  const placed = paths.flatMap((path) => {
    const [namespace = '', name = ''] = path.slice(-2);
    return name && namespaces.has(namespace) ? { namespace, name } : [];
  });
  return { words: new Set(paths.flat()), placed };
}

/** Whether a remark on `item` means `other`. Words such as "data" are names too, so a name alone is seldom enough. */
export function names({ words, placed }: Phrase, item: Ref, other: Ref, aliases: string[] = []): boolean {
  const name = other.name.toLowerCase();
  const places = placed.filter((one) => one.name === name).map(({ namespace }) => namespace);
  if (!words.has(name) || (places.length && !places.includes(other.namespace ?? ''))) return false;
  const isNeighbour = other.namespace === item.namespace;
  if (!isNeighbour && other.namespace && !words.has(other.namespace)) return false;
  // A namespace is mostly named only to say where something else is.
  if (is(other, Namespaces) && ![...words].some((word) => /^(wait|terminat|delet)/.test(word))) return false;

  const { kind, resource } = other.type;
  const lastWord = /[A-Z][a-z]+$/.exec(kind)?.[0] ?? kind;
  const spellings = [kind, lastWord, resource, typeName(other.type), ...aliases].map((word) => word.toLowerCase());
  const hasKind = spellings.some((word) => words.has(word) || words.has(`${word}s`));
  const isDistinctive = /[\d.-]/.test(name) && other.name !== item.name;
  return hasKind || (isDistinctive && (isNeighbour || places.length > 0));
}
