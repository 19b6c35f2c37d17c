import { Claims, Crds, Namespaces, Volumes } from '../model/builtins.ts';
import { uniqueBy } from '../model/collections.ts';
import { type Item, is, type Manifest, typeName } from '../model/objects.ts';
import type { Member, Scope } from '../model/snapshot.ts';
import type { Target } from '../model/target.ts';
import { instancesOf, namespaceContent } from './contents.ts';
import { departedOwners, type Owner, ownedBy, ownership } from './dependents.ts';
import { managedBy } from './gitops.ts';
import { hiddenInstances } from './hidden.ts';
import { checkSize } from './limits.ts';
import type { Listing } from './listing.ts';
import type { Reader } from './reader.ts';
import { type Holds, holdsOnClaim, holdsOnVolume, volumeOf } from './storage.ts';

export const emptyScope = (index: number, target: Target): Scope => ({
  index,
  target,
  members: [],
  unreadable: [],
  corrupt: [],
  hidden: [],
  users: new Map(),
  pointers: [],
  releases: [],
});

export function noteUnreadable(scope: Scope, entries: Listing['unreadable'], content: boolean): void {
  if (!entries.length) return;
  const all = [...scope.unreadable, ...entries.map((entry) => ({ ...entry, content }))];
  scope.unreadable = uniqueBy(all, (entry) => `${entry.type} ${entry.content}`);
}

/** Fills a scope with what goes when its first members go. */
export function gatherer(reader: Reader, scope: Scope, previous?: Scope) {
  const { doomed, secondLooks } = reader.once(ownership);
  const seen = new Set<string>();
  const searched = new Set<Listing>();
  const dependentTypes = previous?.members.flatMap(({ item, role }) => (role === 'dependent' ? item.type : []));
  const types = dependentTypes && uniqueBy(dependentTypes, typeName);
  let fresh: Member[] = [];
  let spared: { item: Item; parent?: Member }[] = [];

  function add(item: Item, role: Member['role'], parent?: Member, stored?: Manifest): void {
    if (seen.has(item.uid)) return;
    seen.add(item.uid);
    doomed.add(item.uid);
    const member = { item, role: parent?.role === 'managed' ? parent.role : role, parent, scope, stored };
    scope.members.push(member);
    fresh.push(member);
  }

  function addContent(listing: Listing, parent?: Member): void {
    for (const item of listing.items) add(item, 'content', parent);
    noteUnreadable(scope, listing.unreadable, parent?.role !== 'managed');
    if (parent?.role !== 'managed') scope.corrupt.push(...listing.corrupt);
  }

  async function addNamespaceContent(namespace: string, parent?: Member): Promise<void> {
    addContent(await namespaceContent(reader, namespace), parent);
    scope.hidden.push(...(await hiddenInstances(reader, namespace)));
  }

  /** The garbage collector spares a dependent that has another owner. */
  function offerDependent(item: Item, parent?: Member): void {
    if (item.owners.every(({ uid }) => doomed.has(uid))) add(item, 'dependent', parent);
    else spared.push({ item, parent });
  }

  async function addDependents(owner: Owner, parent?: Member): Promise<void> {
    doomed.add(owner.uid);
    const { pools, items } = await ownedBy(reader, owner, types);
    for (const pool of pools.filter((one) => !searched.has(one))) noteUnreadable(scope, pool.unreadable, false);
    for (const pool of pools) searched.add(pool);
    for (const item of items) offerDependent(item, parent);
  }

  function addHolds(member: Member, { users, holders, unreadable }: Holds): void {
    noteUnreadable(scope, unreadable, true);
    const alive = users.filter(({ uid }) => !seen.has(uid));
    if (alive.length) scope.users.set(member.item.uid, alive);
    // A volume whose claim is alive stays attached.
    if (!alive.length || is(member.item, Claims)) for (const item of holders) add(item, 'holder', member);
  }

  async function follow(member: Member): Promise<void> {
    const { item, role } = member;
    // A namespace's content is listed whole, so there are no further dependents to find in it.
    const enclosed = role === 'content' && (!member.parent || is(member.parent.item, Namespaces)) && !member.stored;
    if (!enclosed && !item.finalizers.includes('orphan') && role !== 'volume') await addDependents(item, member);
    if (is(item, Claims)) {
      const { volume, reclaimed, unreadable } = await volumeOf(reader, item);
      noteUnreadable(scope, unreadable, false);
      if (volume && reclaimed) add(volume, 'volume', member);
      else if (volume) scope.pointers.push(volume);
    }
    if (item.deletedAt !== undefined) return;
    for (const managed of await managedBy(reader, item)) add(managed, 'managed', member);
  }

  async function open(member: Member): Promise<void> {
    const { item, role } = member;
    if (is(item, Namespaces)) await addNamespaceContent(item.name, member);
    if (is(item, Crds)) addContent(await instancesOf(reader, item), member);
    if (role === 'managed' || role === 'content') return;
    if (is(item, Claims)) addHolds(member, await holdsOnClaim(reader, item));
    if (is(item, Volumes) && role !== 'volume') addHolds(member, await holdsOnVolume(reader, item));
  }

  /** Owners are followed to the end before containers are opened, so that each object gets its closest reason. */
  async function close(): Promise<void> {
    while (fresh.length) {
      const waves: Member[][] = [];
      while (fresh.length) {
        const wave = fresh;
        fresh = [];
        waves.push(wave);
        await Promise.all(wave.map(follow));
      }
      await Promise.all(waves.flat().map(open));
      checkSize(reader.cluster.rules, scope.members.length);
    }
    const owners = scope.members.flatMap(({ role, parent }) => (role === 'dependent' && parent ? parent.item : []));
    const known = [
      ...(scope.target.owners ?? []),
      ...owners.map(({ type, name, namespace, uid }) => ({ type: typeName(type), name, namespace, uid })),
    ];
    if (known.length) scope.target = { ...scope.target, owners: uniqueBy(known, ({ uid }) => uid) };
  }

  /** Adds everything that follows, also from owners that an earlier inspection knew and that have gone since. */
  async function finish(): Promise<void> {
    await close();
    await Promise.all((await departedOwners(reader, scope, seen)).map((owner) => addDependents(owner)));
    await close();
  }

  secondLooks.push(async () => {
    const candidates = spared;
    spared = [];
    for (const { item, parent } of candidates) offerDependent(item, parent);
    if (!fresh.length) return false;
    await close();
    return true;
  });
  return { add, addContent, addNamespaceContent, addDependents, finish };
}

export type Gatherer = ReturnType<typeof gatherer>;
