import { groupBy, memoize, unique, uniqueBy } from '../../collections.ts';
import type { Scope } from '../../engine/scope.ts';
import { Crds, Namespaces } from '../../kube/builtins.ts';
import { type Item, is, type Ref, typeName } from '../../kube/objects.ts';
import { MANY_NAMESPACES, type Reader } from '../../kube/reader/reader.ts';
import { type Reading, seenIn } from '../../kube/reading.ts';
import type { Reports } from './reports.ts';

const isStuck = ({ cluster }: Reader, { deletedAt }: Item) =>
  deletedAt !== undefined && Math.max(0, cluster.kube.now() - deletedAt) >= cluster.rules.stuckAfter;

/** Thousands of objects can ask about one target or one list, so each is gone through once. */
const indexes = (reader: Reader) => ({
  byOwner: memoize(
    (scope: Scope) =>
      groupBy(
        scope.members.flatMap(({ item }) =>
          isStuck(reader, item) ? item.owners.map(({ uid }) => ({ uid, item })) : [],
        ),
        ({ uid }) => uid,
      ),
    (scope) => `${scope.index} ${scope.members.length}`,
  ),
  byName: memoize((pool: Reading) => groupBy(seenIn(pool), ({ name }) => name.toLowerCase())),
  namespaces: reader.list(Namespaces).then((all) => new Set(seenIn(all).map(({ name }) => name))),
});

/** For a controller that the catalogue says nothing about: the stuck objects that its object owns, or names. */
export async function likelyBlockers(reader: Reader, scope: Scope, item: Item, { remarks }: Reports): Promise<Item[]> {
  const owned = (reader.once(indexes).byOwner(scope).get(item.uid) ?? []).map((entry) => entry.item);
  const named = (await namedIn(reader, item, remarks)).filter((other) => isStuck(reader, other));
  return uniqueBy([...owned, ...named], ({ uid }) => uid);
}

/** The other objects that some remarks on an object name. */
export async function namedIn(reader: Reader, item: Item, remarks: string[]): Promise<Item[]> {
  const { byName, namespaces } = reader.once(indexes);
  const known = await namespaces;
  const phrases = remarks.map((remark) => phraseOf(remark, known));
  const others = unique(phrases.flatMap(({ words }) => [...words].filter((word) => known.has(word))));
  const places = unique([item.namespace ?? [], others].flat());
  if (places.length >= MANY_NAMESPACES) reader.widen();
  const pools = phrases.length
    ? await Promise.all([reader.sweep('cluster-scoped'), ...places.map((namespace) => reader.sweep({ namespace }))])
    : [];
  const named = phrases.flatMap((phrase) =>
    [...phrase.words]
      .flatMap((word) => pools.flatMap((pool) => byName(pool).get(word) ?? []))
      .filter((other) => names(phrase, item, other, reader.served(typeName(other.type))?.aliases)),
  );
  return uniqueBy(named, ({ uid }) => uid).filter((other) => !encloses(other, item));
}

/** These wait for the object, and its errors often mention them. */
const encloses = (other: Item, item: Item) =>
  other.uid === item.uid ||
  item.owners.some(({ uid }) => uid === other.uid) ||
  (is(other, Namespaces) && other.name === item.namespace) ||
  (is(other, Crds) && other.name === typeName(item.type));

/** A remark as lower-case words. `placed` has the names that it writes as `namespace/name`. */
interface Phrase {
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
