import type { V1PersistentVolume, V1Pod, V1VolumeAttachment } from '@kubernetes/client-node';
import { groupBy, memoize } from '../../data/collections.ts';
import { digText } from '../../data/dig.ts';
import { Attachments, Claims, Pods, podHasFinished, Volumes } from '../../kubernetes/builtins.ts';
import { type Item, is, type Manifest, type Ref, typeName } from '../../kubernetes/objects.ts';
import { storageKinds } from '../../kubernetes/storage.ts';
import { merge, type Reading, readingOf, refine } from '../../model/reading.ts';
import { undiscovered } from '../reads/extensions.ts';
import type { Found } from '../reads/listing.ts';
import type { Reader } from '../reads/reader.ts';

/** Each kind's volumes or snapshot contents, by the `namespace/name` of the claim that they point at. */
const dataByClaim = (reader: Reader) =>
  memoize(async ({ data, reference }: (typeof storageKinds)[number]) => {
    const type = reader.served(typeName(data));
    const all = type ? await reader.whole(type) : readingOf<Found>([], undiscovered(reader.discovery, data.group));
    const claimOf = ({ body }: Found) => ['namespace', 'name'].map((key) => digText(body, 'spec', reference, key));
    return refine(all, (items) => [groupBy(items, (found) => claimOf(found).join('/'))]);
  });

/** The volume of a claim, or the content of a snapshot. One that is reserved for it by name may be bound at any time. */
export async function dataOf(reader: Reader, claim: Ref | Item): Promise<Reading<Found>> {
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
export interface Hold {
  item: Item;
  over: boolean;
}

export async function holdsOnClaim(reader: Reader, { name, namespace }: Item): Promise<Reading<Hold>> {
  const mounts = ({ spec, metadata }: V1Pod) =>
    spec?.nodeName &&
    spec.volumes?.some(
      (volume) =>
        name === (volume.ephemeral ? `${metadata?.name}-${volume.name}` : volume.persistentVolumeClaim?.claimName),
    );
  return refine(await reader.whole<V1Pod & Manifest>(Pods, { namespace }), (pods) =>
    pods
      .filter(({ body }) => mounts(body))
      .map(({ item, body }) => ({ item, over: item.deletedAt !== undefined || podHasFinished(body) })),
  );
}

export async function holdsOnVolume(reader: Reader, volume: Item): Promise<Reading<Hold>> {
  const [volumes, attachments] = await Promise.all([
    reader.whole<V1PersistentVolume>(Volumes),
    reader.whole<V1VolumeAttachment>(Attachments),
  ]);
  if (!volumes.complete) return refine(volumes, () => []);
  const { name, namespace, uid } = volumes.items.find(({ item }) => item.uid === volume.uid)?.body.spec?.claimRef ?? {};
  const claims = name && namespace ? await reader.get({ type: Claims, name, namespace }) : readingOf<Item>([]);
  return merge<Hold>([
    refine(claims, (items) => items.filter((item) => !uid || item.uid === uid).map((item) => ({ item, over: false }))),
    refine(attachments, (all) =>
      all.flatMap(({ item, body }) =>
        body.spec.source.persistentVolumeName === volume.name ? { item, over: true } : [],
      ),
    ),
  ]);
}
