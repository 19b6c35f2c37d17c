import type { V1PersistentVolume, V1Pod, V1VolumeAttachment } from '@kubernetes/client-node';
import { ApiError } from '../kube/errors.ts';
import { Attachments, Claims, Pods, podHasFinished, Volumes } from '../model/builtins.ts';
import { groupBy } from '../model/collections.ts';
import type { Item, Manifest } from '../model/objects.ts';
import { type Listing, unreadable } from './listing.ts';
import { orNone, type Reader } from './reader.ts';

async function volumesByClaim(reader: Reader) {
  const volumes = await reader.whole<V1PersistentVolume>(Volumes);
  return volumes instanceof ApiError ? volumes : groupBy(volumes, ({ body }) => body.spec?.claimRef?.uid);
}

/** A claim's volume, and whether its data goes with the claim. */
export async function volumeOf(reader: Reader, claim: Item) {
  const volumes = await reader.once(volumesByClaim);
  if (volumes instanceof ApiError) return { unreadable: [unreadable(Volumes, volumes)] };
  const [bound] = volumes.get(claim.uid) ?? [];
  return {
    volume: bound?.item,
    reclaimed: bound?.body.spec?.persistentVolumeReclaimPolicy === 'Delete',
    unreadable: [],
  };
}

/** What keeps a claim or volume from going. `users` are alive, and `holders` have had their day. */
export interface Holds {
  users: Item[];
  holders: Item[];
  unreadable: Listing['unreadable'];
}

export async function holdsOnClaim(reader: Reader, { name, namespace }: Item): Promise<Holds> {
  const mounts = ({ spec }: V1Pod) =>
    spec?.nodeName && spec.volumes?.some((volume) => volume.persistentVolumeClaim?.claimName === name);
  const pods = orNone(await reader.whole<V1Pod & Manifest>(Pods, { namespace })).filter(({ body }) => mounts(body));
  const byState = groupBy(pods, ({ item, body }) => item.deletedAt !== undefined || podHasFinished(body));
  const items = (over: boolean) => byState.get(over)?.map(({ item }) => item) ?? [];
  return { users: items(false), holders: items(true), unreadable: [] };
}

export async function holdsOnVolume(reader: Reader, volume: Item): Promise<Holds> {
  const [volumes, attachments] = await Promise.all([
    reader.whole<V1PersistentVolume>(Volumes),
    reader.whole<V1VolumeAttachment>(Attachments),
  ]);
  if (volumes instanceof ApiError) return { users: [], holders: [], unreadable: [unreadable(Volumes, volumes)] };
  const { name, namespace, uid } = volumes.find(({ item }) => item.uid === volume.uid)?.body.spec?.claimRef ?? {};
  const claim = name && namespace ? await reader.get({ type: Claims, name, namespace }) : undefined;
  return {
    users: claim?.items.filter((item) => !uid || item.uid === uid) ?? [],
    holders: orNone(attachments).flatMap(({ item, body }) =>
      body.spec.source.persistentVolumeName === volume.name ? item : [],
    ),
    unreadable: claim?.unreadable ?? [],
  };
}
