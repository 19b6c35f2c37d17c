import { cachedOn, flatMapAsync, groupBy, memoize, unique, uniqueBy, unlessEmpty } from '../../../collections.ts';
import { typeOfKind } from '../../../kube/api/discovery.ts';
import { Crds, minorVersion, Namespaces } from '../../../kube/builtins.ts';
import { groupOf, type Item, type OwnerReference, type ResourceType, typeName } from '../../../kube/objects.ts';
import { unservedTypes } from '../../../kube/reader/contents.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { MANY_NAMESPACES } from '../../../kube/reader/reader.ts';
import { decodable, isRemovable, merge, type Reading, readingOf, refine, seenIn } from '../../../kube/reading.ts';
import type { Member, Scope } from '../../scope.ts';
import { leavesUnknown, see } from '../../scope.ts';
import type { Edge, Takes, Vertex } from '../graph.ts';
import { targetVertex } from '../graph.ts';
import { memberOf } from '../queries.ts';
import type { FindForTarget, FindFromMembers, Search } from '../search.ts';
import { isInListedNamespace } from './content.ts';

/** `uid` is unknown for an undecodable object, and `type` for one whose type is no longer served. */
type Owner = Pick<Item, 'name' | 'namespace'> & { uid?: string; type?: ResourceType };

/** An owner takes its dependents. Owners can be thousands deep, so those that are sure to go are followed at once. */
export const dependents: FindFromMembers = async ({ reader, going }, scope, fresh) => {
  const isSearched = (member: Member) =>
    !member.leavesDependents && !(isInListedNamespace(member) && ownsNeighboursOnly(reader));
  const reached = new Set<string>();
  const generations: Takes[][] = [];
  for (let owners = fresh.filter(isSearched).map(({ item }) => item); owners.length; ) {
    for (const { uid } of owners) reached.add(uid);
    const owned = await dependentsOf(reader, scope, owners);
    generations.push(owned.map(({ owner, item }) => owns(owner, item, new Set([owner.uid]))));
    owners = unique(owned.map(({ item }) => item)).filter(
      ({ uid, owners, finalizers }) =>
        !reached.has(uid) &&
        !finalizers.includes('orphan') &&
        owners.every(({ uid }) => reached.has(uid) || going.has(uid)),
    );
  }
  return generations.flat();
};

/** The garbage collector spares a dependent that has another owner. */
function owns(from: Vertex, to: Item, settled: Set<string>): Takes {
  const onlyWith = unlessEmpty(to.owners.map(({ uid }) => uid).filter((uid) => !settled.has(uid)));
  return { relation: 'takes', from, to, role: 'dependent', onlyWith };
}

/** The objects that name each owner, each with the UID by which it does. Only the given types are searched, if any. */
export async function dependentsOf<T extends Owner>(reader: Reader, scope: Scope, owners: T[], types?: ResourceType[]) {
  const searched = new Set<Reading>();
  const found = await flatMapAsync(owners, async (owner) => {
    const pools = await dependentPools(reader, owner, types);
    for (const pool of pools) searched.add(pool);
    return pools.flatMap((pool) => ownedIn(pool, owner)).map(({ item, uid }) => ({ owner, item, uid }));
  });
  for (const pool of searched) see(scope, 'effects', decodable(pool));
  return found;
}

/** The dependents of owners that have gone, which the target itself takes. */
export async function orphansOf({ reader, previous }: Search, scope: Scope, owners: Owner[]): Promise<Edge[]> {
  // An owner that has gone gets no new dependents, so only the types that the last full search found are searched.
  const last = owners.length && owners.every(({ uid }) => uid) ? previous?.scopes[scope.index] : undefined;
  const known = last?.members.flatMap(({ item, role }) => (role === 'dependent' ? item.type : []));
  const types = known && !last?.unreadable.some(leavesUnknown) ? uniqueBy(known, typeName) : undefined;
  const owned = await dependentsOf(reader, scope, owners, types);
  const departed = new Set(owned.map(({ uid }) => uid));
  return owned.map(({ item }) => owns(targetVertex(scope), item, departed));
}

/** Deleting an undecodable value's key sets off what deleting its object would. */
export const orphans: FindForTarget = async (search, scope) => {
  const corrupt = scope.corrupt.filter(isRemovable).map(({ ref }) => ref);
  const departed = await departedOwners(search.reader, scope);
  return flatMapAsync([departed, corrupt], (owners) => orphansOf(search, scope, owners));
};

/** A dependent is not spared by an owner that keeps nothing alive, and only for a while by one that is being deleted. */
export const lapsedOwners: FindForTarget = async ({ reader, graph, going }, scope) => {
  const spared = [targetVertex(scope), ...scope.members.map(({ item }) => item)]
    .flatMap((owner) => graph.from(owner, 'takes'))
    .filter(({ role, onlyWith, to }) => role === 'dependent' && onlyWith && !memberOf(scope, to));
  const others = spared.flatMap(({ to: item, onlyWith }) =>
    item.owners.flatMap((owner) => (onlyWith?.includes(owner.uid) && !going.has(owner.uid) ? { owner, item } : [])),
  );
  const isLeaving = new Map(see(scope, 'effects', await lapsedAmong(reader, others)));
  return spared
    .filter(({ onlyWith }) => onlyWith?.some((uid) => isLeaving.has(uid)))
    .map((edge) => ({
      ...edge,
      // The target does not wait for somebody else's deletion.
      ...(edge.onlyWith?.some((uid) => isLeaving.get(uid)) && { role: 'attached' as const, isPossible: true }),
      onlyWith: edge.onlyWith?.filter((uid) => !isLeaving.has(uid)),
    }));
};

const searchedNamespaces = () => new Set<string>();

const referencesIn = cachedOn((pool: Reading) => {
  const references = seenIn(pool).flatMap((item) => item.owners.map((owner) => ({ item, ...owner })));
  return { uid: groupBy(references, ({ uid }) => uid), name: memoize(() => groupBy(references, ({ name }) => name)) };
});

/** Before Kubernetes 1.20, the garbage collector also followed a namespaced owner into other namespaces. */
const ownsNeighboursOnly = ({ cluster }: Reader): boolean => !(minorVersion(cluster) < 20);

/** The listings in which an owner's dependents can be. A cluster-scoped owner can own anything. */
function dependentPools(reader: Reader, owner: Owner, types?: ResourceType[]): Promise<Reading[]> {
  const namespace = ownsNeighboursOnly(reader) ? owner.namespace : undefined;
  if (types) {
    return Promise.all(
      types.filter((type) => type.namespaced || !namespace).map((type) => reader.list(type, namespace)),
    );
  }
  const unserved = reader.once(unservedTypes);
  if (namespace) {
    if (reader.once(searchedNamespaces).add(namespace).size >= MANY_NAMESPACES) reader.widen();
    return Promise.all([reader.sweep({ namespace }), unserved]);
  }
  const namespaced = reader.sweep(needsEverything(reader, owner) ? {} : 'cluster-owned');
  return Promise.all([reader.sweep('cluster-scoped'), namespaced, unserved]);
}

/** A CRD's instances are followed into every namespace anyway. An old garbage collector takes any kind for an owner. */
function needsEverything(reader: Reader, { type }: Owner): boolean {
  const name = type && typeName(type);
  return name === typeName(Crds) || (name !== typeName(Namespaces) && !ownsNeighboursOnly(reader));
}

/** The objects that name this owner, among those that a listing saw. */
function ownedIn(pool: Reading, { uid, name, type }: Owner): { item: Item; uid: string }[] {
  const by = referencesIn(pool);
  const namesakes = () => by.name().get(name) ?? [];
  return uid ? (by.uid.get(uid) ?? []) : namesakes().filter(({ kind }) => kind === type?.kind);
}

/** The UIDs of the owners that have gone or only wait for their dependents, and with `true` of those that are leaving. */
async function lapsedAmong(
  reader: Reader,
  references: { owner: OwnerReference; item: Item }[],
): Promise<Reading<[string, boolean]>> {
  // The garbage collector leaves a dependent alone while it cannot look an owner up.
  const refs = uniqueBy(references, ({ owner }) => owner.uid).flatMap(
    ({ owner: { apiVersion, kind, name, uid }, item }) => {
      const type = typeOfKind(reader.discovery, groupOf(apiVersion), kind);
      return type && (item.namespace || !type.namespaced) && !/^\.{0,2}$/.test(name)
        ? { type, name, uid, namespace: item.namespace }
        : [];
    },
  );
  reader.expect(refs);
  const readings = refs.map(async (ref) => {
    const found = await reader.get(ref);
    const owner = seenIn(found).find(({ uid }) => uid === ref.uid);
    const stays = !found.complete || (owner && owner.deletedAt === undefined);
    const isLeaving = !!owner && !owner.finalizers.includes('foregroundDeletion');
    return refine(found, (): [string, boolean][] => (stays ? [] : [[ref.uid, isLeaving]]));
  });
  return decodable(merge(await Promise.all(readings)));
}

/** The owners that an earlier inspection knew, and that have gone since. One that cannot be read has not. */
function departedOwners(reader: Reader, scope: Scope): Promise<Owner[]> {
  const missing = (scope.memory.owners ?? [])
    .filter((owner) => !memberOf(scope, owner))
    .map((owner) => ({ ...owner, type: reader.served(owner.type) }));
  reader.expect(missing.flatMap(({ type, ...owner }) => (type ? [{ ...owner, type }] : [])));
  return flatMapAsync(missing, async ({ type, ...owner }) => {
    const reading = type ? decodable(await reader.get({ ...owner, type })) : readingOf<Item>([]);
    const isThere = see(scope, 'content', reading).some(({ uid }) => uid === owner.uid);
    return reading.complete && !isThere ? [{ ...owner, type }] : [];
  });
}
