import type { V1PersistentVolume, V1Pod, V1VolumeAttachment } from '@kubernetes/client-node';
import { isAlias } from '../kube/discovery.ts';
import { ApiError } from '../kube/errors.ts';
import { Attachments, Claims, Crds, Namespaces, Pods, podHasFinished, Volumes } from '../model/builtins.ts';
import { groupBy, uniqueBy } from '../model/collections.ts';
import { type Item, is, type Manifest, type ResourceType } from '../model/objects.ts';
import { lineage, type Member, type Scope } from '../model/snapshot.ts';
import { managedBy } from './gitops.ts';
import { hiddenInstances, unservedCrds } from './hidden.ts';
import { checkSize } from './limits.ts';
import { type Listing, unreadable } from './listing.ts';
import { orNone, type Reader } from './reader.ts';

const ownerIndexes = new WeakMap<Listing, Map<string, { item: Item }[]>>();

function ownedBy(listing: Listing, uid: string): Item[] {
  const index =
    ownerIndexes.get(listing) ??
    groupBy(
      listing.items.flatMap((item) => item.owners.map((owner) => ({ item, owner }))),
      ({ owner }) => owner.uid,
    );
  ownerIndexes.set(listing, index);
  return (index.get(uid) ?? []).map(({ item }) => item);
}

/**
 * Fills a scope with what goes when its first members go. `searched` limits the search for dependents to some types,
 * for a repeated inspection that already knows which there are.
 */
export function gatherer(reader: Reader, scope: Scope, searched?: ResourceType[]) {
  const seen = new Set<string>();
  const doomed = new Set<string>();
  const pools = new Set<Listing>();
  let fresh: Member[] = [];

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
    if (parent?.role === 'managed') return;
    scope.unreadable.push(...listing.unreadable.map((entry) => ({ ...entry, content: true })));
    scope.corrupt.push(...listing.corrupt);
  }

  async function addNamespaceContent(namespace: string, parent?: Member): Promise<void> {
    const [listing, unserved, hidden] = await Promise.all([
      reader.sweep({ namespace }),
      unservedCrds(reader, namespace),
      hiddenInstances(reader, namespace),
    ]);
    const unseen: Listing['unreadable'] = [
      ...reader.discovery.failed.map((type) => ({ type, reason: 'unavailable' as const, message: 'not answering' })),
      ...unserved.map(({ item }) => unservedEntry(item)),
    ];
    addContent({ ...listing, unreadable: [...listing.unreadable, ...unseen] }, parent);
    scope.hidden.push(...hidden);
  }

  async function addInstances(crd: Member): Promise<void> {
    const type = reader.served(crd.item.name);
    if (type) return addContent(await reader.list(type), crd);
    const unserved = (await unservedCrds(reader)).filter(({ item }) => item.uid === crd.item.uid);
    addContent({ items: [], corrupt: [], unreadable: unserved.map(({ item }) => unservedEntry(item)) }, crd);
  }

  /** A namespaced owner can only own its neighbours. A cluster-scoped one can own anything. */
  function poolsFor(owner: Pick<Item, 'type' | 'namespace'>): Promise<Listing>[] {
    const { namespace } = owner;
    if (searched)
      return searched.filter((type) => type.namespaced || !namespace).map((type) => reader.list(type, namespace));
    if (namespace) return [reader.sweep({ namespace })];
    return [reader.sweep('cluster-scoped'), ...(is({ ...owner, name: '' }, Namespaces) ? [] : [reader.sweep({})])];
  }

  async function addDependents(owner: Pick<Item, 'type' | 'namespace' | 'uid'>, parent?: Member): Promise<void> {
    doomed.add(owner.uid);
    for (const pool of await Promise.all(poolsFor(owner))) {
      if (!pools.has(pool)) scope.unreadable.push(...pool.unreadable.map((entry) => ({ ...entry, content: false })));
      pools.add(pool);
      for (const item of ownedBy(pool, owner.uid)) {
        // The garbage collector spares a dependent that has another owner.
        if (!isAlias(item.type) && item.owners.every(({ uid }) => doomed.has(uid))) add(item, 'dependent', parent);
      }
    }
  }

  async function addVolume(claim: Member): Promise<void> {
    const volumes = await reader.whole<V1PersistentVolume>(Volumes);
    if (volumes instanceof ApiError)
      return void scope.unreadable.push({ ...unreadable(Volumes, volumes), content: false });
    const bound = volumes.find(({ body }) => body.spec?.claimRef?.uid === claim.item.uid);
    if (bound?.body.spec?.persistentVolumeReclaimPolicy === 'Delete') add(bound.item, 'volume', claim);
    else if (bound) scope.pointers.push(bound.item);
  }

  async function addMounters(claim: Member): Promise<void> {
    const { name, namespace, uid } = claim.item;
    const mounts = ({ spec }: V1Pod) =>
      spec?.nodeName && spec.volumes?.some((volume) => volume.persistentVolumeClaim?.claimName === name);
    for (const { item, body } of orNone(await reader.whole<V1Pod & Manifest>(Pods, { namespace }))) {
      if (!mounts(body) || seen.has(item.uid)) continue;
      if (item.deletedAt !== undefined || podHasFinished(body)) add(item, 'holder', claim);
      else scope.users.set(uid, [...(scope.users.get(uid) ?? []), item]);
    }
  }

  async function addVolumeHolders(volume: Member): Promise<void> {
    const own = orNone(await reader.whole<V1PersistentVolume>(Volumes)).find(
      ({ item }) => item.uid === volume.item.uid,
    );
    const { name, namespace, uid } = own?.body.spec?.claimRef ?? {};
    const claim = name && namespace ? await reader.get({ type: Claims, name, namespace }) : undefined;
    scope.unreadable.push(...(claim?.unreadable ?? []).map((entry) => ({ ...entry, content: true })));
    const users = claim?.items.filter((item) => (!uid || item.uid === uid) && !seen.has(item.uid)) ?? [];
    if (users.length) return void scope.users.set(volume.item.uid, users);
    for (const { item, body } of orNone(await reader.whole<V1VolumeAttachment>(Attachments))) {
      if (body.spec.source.persistentVolumeName === volume.item.name) add(item, 'holder', volume);
    }
  }

  async function follow(member: Member): Promise<void> {
    const { item, role } = member;
    // A namespace's content is listed whole, so there are no further dependents or holders to find in it.
    const enclosed = role === 'content' && (!member.parent || is(member.parent.item, Namespaces)) && !member.stored;
    const cascades = !enclosed && !item.finalizers.includes('orphan') && role !== 'volume' && role !== 'record';
    if (cascades) await addDependents(item, member);
    if (is(item, Claims)) await addVolume(member);
    if (item.deletedAt === undefined)
      for (const managed of await managedBy(reader, item)) add(managed, 'managed', member);
  }

  async function open(member: Member): Promise<void> {
    const { item, role } = member;
    if (is(item, Namespaces)) await addNamespaceContent(item.name, member);
    if (is(item, Crds)) await addInstances(member);
    if (role === 'managed' || lineage(member).some((link) => link.role === 'content')) return;
    if (is(item, Claims)) await addMounters(member);
    if (is(item, Volumes) && role !== 'volume') await addVolumeHolders(member);
  }

  /** Owners are followed to the end before containers are opened, so that each object gets its closest reason. */
  async function finish(): Promise<void> {
    while (fresh.length) {
      const unopened: Member[] = [];
      while (fresh.length) {
        const wave = fresh;
        fresh = [];
        unopened.push(...wave);
        await Promise.all(wave.map(follow));
      }
      await Promise.all(unopened.map(open));
      checkSize(scope.members.length);
    }
    scope.unreadable = uniqueBy(scope.unreadable, ({ type, content }) => `${type} ${content}`);
  }

  return { add, addNamespaceContent, addDependents, finish };
}

export type Gatherer = ReturnType<typeof gatherer>;

const unservedEntry = (crd: Item): Listing['unreadable'][number] => ({
  type: crd.name,
  reason: 'unserved',
  message: 'its CRD serves no version',
  crd,
});
