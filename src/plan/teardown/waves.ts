import { groups, memoize } from '../../data/collections.ts';

/** Things that go together, and the groups that have to be gone before they do. */
export interface Group<T> {
  members: [T, ...T[]];
  waitsFor: Set<Group<T>>;
}

/**
 * Orders like things by pairs of `[earlier, later]`. A pair that would close a circle is ignored, so the pairs that
 * matter most have to come first. The first wave waits for nothing, and each other one only for those before it.
 */
export function toWaves<T>(things: T[], keyOf: (thing: T) => string, pairs: [T, T][]): Group<T>[][] {
  const all = groups(things, keyOf).map((members): Group<T> => ({ members, waitsFor: new Set() }));
  const groupOf = new Map(all.flatMap((group) => group.members.map((thing) => [thing, group])));
  for (const pair of pairs) {
    const [earlier, later] = pair.map((thing) => groupOf.get(thing));
    if (earlier && later && !later.waitsFor.has(earlier) && !upTo(earlier).has(later)) later.waitsFor.add(earlier);
  }
  const depthOf = memoize((group: Group<T>): number =>
    [...group.waitsFor].reduce((deepest, other) => Math.max(deepest, depthOf(other) + 1), 0),
  );
  return groups(
    all.toSorted((a, b) => depthOf(a) - depthOf(b)),
    depthOf,
  );
}

/** A group and all that it waits for, directly or not. */
function upTo<T>(group: Group<T>): Set<Group<T>> {
  const found = new Set([group]);
  for (const one of found) for (const earlier of one.waitsFor) found.add(earlier);
  return found;
}
