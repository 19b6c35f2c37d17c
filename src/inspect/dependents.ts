import { isAlias } from '../kube/discovery.ts';
import { Namespaces } from '../model/builtins.ts';
import { flatMapAsync, groupBy, memoize } from '../model/collections.ts';
import type { Item, ResourceType } from '../model/objects.ts';
import type { Scope } from '../model/snapshot.ts';
import type { Listing } from './listing.ts';
import type { Reader } from './reader.ts';

export type Owner = Pick<Item, 'uid' | 'namespace'> & { type?: ResourceType };

/** What the targets of one inspection know together. */
export const ownership = () => ({
  /** The UIDs of everything that goes, under any target. */
  doomed: new Set<string>(),
  /** Each takes a second look at one target's spared dependents, and says whether any goes after all. */
  secondLooks: [] as (() => Promise<boolean>)[],
  indexOf: memoize((pool: Listing) =>
    groupBy(
      pool.items.flatMap((item) => (isAlias(item.type) ? [] : item.owners.map(({ uid }) => ({ item, uid })))),
      ({ uid }) => uid,
    ),
  ),
});

/**
 * The objects that name this owner, and the listings that were searched. A namespaced owner can own only its
 * neighbours, and a cluster-scoped one anything. `types` limits the search, for a repeated inspection.
 */
export async function ownedBy(reader: Reader, owner: Owner, types?: ResourceType[]) {
  const { namespace } = owner;
  const everywhere = () => [
    reader.sweep('cluster-scoped'),
    ...(owner.type?.resource === Namespaces.resource ? [] : [reader.sweep({})]),
  ];
  const pools = await Promise.all(
    types?.filter((type) => type.namespaced || !namespace).map((type) => reader.list(type, namespace)) ??
      (namespace ? [reader.sweep({ namespace })] : everywhere()),
  );
  const { indexOf } = reader.once(ownership);
  return {
    pools,
    items: pools.flatMap(
      (pool): Item[] =>
        indexOf(pool)
          .get(owner.uid)
          ?.map(({ item }) => item) ?? [],
    ),
  };
}

/** A dependent whose owners are under different targets goes too, which no one target can tell. */
export async function settleSharedDependents(reader: Reader): Promise<void> {
  const { secondLooks } = reader.once(ownership);
  while ((await Promise.all(secondLooks.map((look) => look()))).includes(true));
}

/** The owners that an earlier inspection knew, and that have gone since. One that cannot be read has not. */
export function departedOwners(reader: Reader, scope: Scope, members: Set<string>): Promise<Owner[]> {
  const missing = (scope.target.owners ?? [])
    .filter(({ uid }) => !members.has(uid))
    .map((owner) => ({ ...owner, type: reader.served(owner.type) }));
  reader.expect(missing.flatMap(({ type, ...owner }) => (type ? [{ ...owner, type }] : [])));
  return flatMapAsync(missing, async ({ type, ...owner }) => {
    const { items = [], unreadable = [] } = type ? await reader.get({ ...owner, type }) : {};
    scope.unreadable.push(...unreadable.map((entry) => ({ ...entry, content: true })));
    return unreadable.length || items.some(({ uid }) => uid === owner.uid) ? [] : [{ ...owner, type }];
  });
}
