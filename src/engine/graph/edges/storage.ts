import type { V1PersistentVolume, V1Pod, V1Volume, V1VolumeAttachment } from '@kubernetes/client-node';
import { flatMapAsync, groupBy, memoize } from '../../../collections.ts';
import { Attachments, Claims, Pods, podHasFinished, ResourceClaims, Volumes } from '../../../kube/builtins.ts';
import { keptMarkOf } from '../../../kube/kept.ts';
import { type Item, is, type Manifest, type Ref, typeName } from '../../../kube/objects.ts';
import { unservedIn } from '../../../kube/reader/extensions.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { isRemovable, merge, type Reading, readingOf, refine } from '../../../kube/reading.ts';
import { isReclaimed, storageKinds } from '../../../kube/storage.ts';
import { digList, digText } from '../../../text/json.ts';
import type { Member, Scope } from '../../scope.ts';
import { mustGo, see } from '../../scope.ts';
import type { Edge, Vertex } from '../graph.ts';
import { takes, targetVertex, waitsFor } from '../graph.ts';
import type { FindForTarget, FindFromMembers } from '../search.ts';

/** A claim takes its volume, keeps it or leaves it behind. It waits for the pods that mount it, and a volume for its claim. */
export const storage: FindFromMembers = ({ reader }, scope, fresh) =>
  flatMapAsync(
    fresh.filter(({ item }) =>
      [ResourceClaims, Volumes, ...storageKinds.map(({ claim }) => claim)].some((type) => is(item, type)),
    ),
    async (member) =>
      (await Promise.all([dataEdges(reader, scope, member.item, member.item), holdEdges(reader, member)])).flat(),
  );

/** Deleting the key of an undecodable claim releases its volume too. */
export const corruptData: FindForTarget = ({ reader }, scope) =>
  flatMapAsync(scope.corrupt.filter(isRemovable), ({ ref }) => dataEdges(reader, scope, ref, targetVertex(scope)));

async function dataEdges(reader: Reader, scope: Scope, claim: Ref | Item, vertex: Vertex): Promise<Edge[]> {
  return see(scope, 'effects', await dataOf(reader, claim)).flatMap(({ item, body }): Edge[] => {
    if (scope.retains?.includes(item.uid)) return [];
    if (item.deletedAt === undefined && (isReclaimed(item, body) ? scope.memory.keepData : keptMarkOf(item, body)))
      return [{ relation: 'keeps', from: vertex, to: item, body }];
    if (isReclaimed(item, body)) return takes(vertex, [item], 'reclaimed');
    // A retained volume that somebody has deleted is only kept by its claim.
    return item.deletedAt ? takes(vertex, [item], 'released') : [{ relation: 'refers to', from: item, to: vertex }];
  });
}

async function holdEdges(reader: Reader, member: Member): Promise<Edge[]> {
  const { item, role, scope } = member;
  const read = holdsOn.find(([type]) => is(item, type))?.[1];
  if (!read || !mustGo(member) || role === 'content') return [];
  const holds = see(scope, 'content', await read(reader, item));
  const those = (isOver: boolean) => holds.flatMap(({ item, over }) => (over === isOver ? item : []));
  // A volume whose claim is alive stays attached.
  const onlyWith = is(item, Volumes) ? those(false).map(({ uid }) => uid) : undefined;
  // A claim that is being deleted too is followed. Its volume's attachments are left for when it has gone.
  const leaving = is(item, Volumes) && item.deletedAt !== undefined ? those(false).filter((one) => one.deletedAt) : [];
  if (leaving.length) return waitsFor(item, leaving, { as: 'blocker', isFollowed: true });
  return [
    ...waitsFor(item, those(false), { as: 'user' }),
    ...waitsFor(item, those(true), { as: 'holder', isFollowed: true, onlyWith }),
  ];
}

const holdsOn = [
  [Claims, holdsOnClaim],
  [ResourceClaims, holdsOnResourceClaim],
  [Volumes, holdsOnVolume],
] as const;

/** All volumes, or all snapshot contents of one kind. */
export async function allOfKind(reader: Reader, { data }: (typeof storageKinds)[number]): Promise<Reading<Found>> {
  const type = reader.served(typeName(data));
  return type ? reader.whole(type) : unservedIn(reader.discovery, data.group);
}

/** Each kind's volumes or snapshot contents, by the `namespace/name` of the claim that they point at. */
const dataByClaim = (reader: Reader) =>
  memoize(async (kind: (typeof storageKinds)[number]) => {
    const all = await allOfKind(reader, kind);
    const claimOf = ({ body }: Found) => ['namespace', 'name'].map((key) => digText(body, 'spec', kind.reference, key));
    return refine(all, (items) => [groupBy(items, (found) => claimOf(found).join('/'))]);
  });

/** The volume of a claim, or the content of a snapshot. One that is reserved for it by name may be bound at any time. */
async function dataOf(reader: Reader, claim: Ref | Item): Promise<Reading<Found>> {
  const kind = storageKinds.find((one) => is(claim, one.claim));
  if (!kind) return readingOf([]);
  const isItsOwn = ({ body }: Found) => {
    const uid = digText(body, 'spec', kind.reference, 'uid');
    return !uid || !('uid' in claim) || uid === claim.uid;
  };
  return refine(
    await reader.once(dataByClaim)(kind),
    ([index]) => index?.get(`${claim.namespace}/${claim.name}`)?.filter(isItsOwn) ?? [],
  );
}

/** What keeps a claim or volume from going. `over`: it has had its day, and may be deleted for that. */
interface User {
  item: Item;
  over: boolean;
}

async function podsThat(reader: Reader, namespace: string | undefined, holds: (pod: Found<V1Pod>) => unknown) {
  return refine(await reader.whole<V1Pod & Manifest>(Pods, { namespace }), (pods) =>
    pods
      .filter(holds)
      .map(({ item, body }): User => ({ item, over: item.deletedAt !== undefined || podHasFinished(body) })),
  );
}

/** A scheduled pod holds the claims that it names, and those that were made for its ephemeral volumes. */
function holdsOnClaim(reader: Reader, { name, namespace, owners }: Item): Promise<Reading<User>> {
  const mounts = (pod: Item, volume: V1Volume) =>
    volume.ephemeral
      ? name === `${pod.name}-${volume.name}` && owners.some(({ uid }) => uid === pod.uid)
      : name === volume.persistentVolumeClaim?.claimName;
  return podsThat(
    reader,
    namespace,
    ({ item, body: { spec } }) => spec?.nodeName && spec.volumes?.some((volume) => mounts(item, volume)),
  );
}

/** However a pod came by a ResourceClaim, by name or from a template, the claim is reserved for it. */
async function holdsOnResourceClaim(reader: Reader, claim: Item): Promise<Reading<User>> {
  const claims = await reader.whole(claim.type, { namespace: claim.namespace });
  if (!claims.complete) return refine(claims, () => []);
  const body = claims.items.find(({ item }) => item.uid === claim.uid)?.body;
  const consumers = digList(body, 'status', 'reservedFor').map((consumer) => digText(consumer, 'uid'));
  return podsThat(reader, claim.namespace, ({ item }) => consumers.includes(item.uid));
}

async function holdsOnVolume(reader: Reader, volume: Item): Promise<Reading<User>> {
  const [volumes, attachments] = await Promise.all([
    reader.whole<V1PersistentVolume>(Volumes),
    reader.whole<V1VolumeAttachment>(Attachments),
  ]);
  if (!volumes.complete) return refine(volumes, () => []);
  const { name, namespace, uid } = volumes.items.find(({ item }) => item.uid === volume.uid)?.body.spec?.claimRef ?? {};
  const claims = name && namespace ? await reader.get({ type: Claims, name, namespace }) : readingOf<Item>([]);
  return merge<User>([
    refine(claims, (items) => items.filter((item) => !uid || item.uid === uid).map((item) => ({ item, over: false }))),
    refine(attachments, (all) =>
      all.flatMap(({ item, body }) =>
        body.spec.source.persistentVolumeName === volume.name ? { item, over: true } : [],
      ),
    ),
  ]);
}
