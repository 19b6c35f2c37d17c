import { groupBy, memoize, unique, uniqueBy } from '../../data/collections.ts';
import { Crds, Namespaces } from '../../kubernetes/builtins.ts';
import { type Item, is, typeName } from '../../kubernetes/objects.ts';
import { type Reading, seenIn } from '../../model/reading.ts';
import type { Scope } from '../../model/scope.ts';
import type { Reader } from '../reads/reader.ts';
import { MANY_NAMESPACES } from '../reads/reader.ts';
import { names, phraseOf } from './mentions.ts';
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
  byName: memoize((pool: Reading) =>
    groupBy(
      seenIn(pool).filter((item) => isStuck(reader, item)),
      ({ name }) => name.toLowerCase(),
    ),
  ),
  namespaces: reader.list(Namespaces).then((all) => new Set(seenIn(all).map(({ name }) => name))),
});

/** For a controller that the catalogue says nothing about: the stuck objects that its object owns, or names. */
export async function likelyBlockers(reader: Reader, scope: Scope, item: Item, { remarks }: Reports): Promise<Item[]> {
  const { byOwner, byName, namespaces } = reader.once(indexes);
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
  const owned = (byOwner(scope).get(item.uid) ?? []).map((entry) => entry.item);
  return uniqueBy([...owned, ...named.filter((other) => !encloses(other, item))], ({ uid }) => uid);
}

/** These wait for the object, and its errors often mention them. */
const encloses = (other: Item, item: Item) =>
  other.uid === item.uid ||
  item.owners.some(({ uid }) => uid === other.uid) ||
  (is(other, Namespaces) && other.name === item.namespace) ||
  (is(other, Crds) && other.name === typeName(item.type));
