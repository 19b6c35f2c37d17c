import type { Item } from '../model/objects.ts';
import { laggingTypes, typeNamed, unservedCrds } from './hidden.ts';
import { type Listing, merge } from './listing.ts';
import type { Reader } from './reader.ts';

const unseen = (unreadable: Listing['unreadable']): Listing => ({ items: [], corrupt: [], unreadable });

export const unserved = (crd: Item): Listing['unreadable'][number] => ({
  type: crd.name,
  reason: 'unserved',
  message: 'its CRD serves no version',
  crd,
});

export const undiscovered = (type: string): Listing['unreadable'][number] => ({
  type,
  reason: 'unavailable',
  message: 'not answering',
});

/** Everything in a namespace, and every type that may have objects there which cannot be seen. */
export async function namespaceContent(reader: Reader, namespace: string): Promise<Listing> {
  const [listing, crds, lagging] = await Promise.all([
    reader.sweep({ namespace }),
    unservedCrds(reader, namespace),
    laggingTypes(reader),
  ]);
  const late = await Promise.all(
    lagging.filter(({ namespaced }) => namespaced).map((type) => reader.list(type, namespace)),
  );
  return merge([
    listing,
    ...late,
    unseen([...reader.discovery.failed.map(undiscovered), ...crds.map(({ item }) => unserved(item))]),
  ]);
}

export async function instancesOf(reader: Reader, crd: Item): Promise<Listing> {
  const type = await typeNamed(reader, crd.name);
  if (type) return reader.list(type);
  return unseen(
    (await unservedCrds(reader)).filter(({ item }) => item.uid === crd.uid).map(({ item }) => unserved(item)),
  );
}
