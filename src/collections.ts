/** `Map.groupBy`, which Node 20 lacks. No group is empty. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export const groups = <T>(items: Iterable<T>, keyOf: (item: T) => unknown): [T, ...T[]][] => [
  ...groupBy(items, keyOf).values(),
];

export const unique = <T>(items: Iterable<T>): T[] => [...new Set(items)];

/** Keeps the first of each key. */
export function uniqueBy<T>(items: Iterable<T>, keyOf: (item: T) => unknown): T[] {
  const firsts = new Map<unknown, T>();
  for (const item of items) {
    const key = keyOf(item);
    if (!firsts.has(key)) firsts.set(key, item);
  }
  return [...firsts.values()];
}

/** Computes each key's value once. */
export function memoize<A extends unknown[], V>(
  compute: (...args: A) => V,
  keyOf: (...args: A) => unknown = (...args) => args[0],
  known: Pick<Map<unknown, V>, 'has' | 'get'> & { set(key: unknown, value: V): unknown } = new Map(),
): (...args: A) => V {
  return (...args) => {
    const key = keyOf(...args);
    if (!known.has(key)) known.set(key, compute(...args));
    return known.get(key) as V;
  };
}

export const flatMapAsync = async <T, V>(items: Iterable<T>, each: (item: T) => Promise<V[]>): Promise<V[]> =>
  (await Promise.all([...items].map(each))).flat();

/** `map` for very many items, of which only so many are under way at a time. */
export async function mapInTurns<T, V>(items: T[], each: (item: T) => Promise<V>, size = 500): Promise<V[]> {
  const all: V[] = [];
  for (let at = 0; at < items.length; at += size)
    all.push(...(await Promise.all(items.slice(at, at + size).map(each))));
  return all;
}

/** Computes once for each object, and forgets the result with it. */
export const cachedOn = <K extends object, V>(compute: (key: K) => V): ((key: K) => V) =>
  memoize(compute, undefined, new WeakMap<K, V>());

export function includesAll<T>(items: Iterable<T>, wanted: T[]): boolean {
  const present = new Set(items);
  return wanted.every((item) => present.has(item));
}

/** For a field that is left out when its list is empty. */
export const unlessEmpty = <T>(items: T[] | undefined): T[] | undefined => (items?.length ? items : undefined);
