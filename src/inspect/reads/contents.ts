import { Events } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { groupIn } from '../../kubernetes/objects.ts';
import { merge, narrow, type Reading, readingOf, refine, seenIn, servesNoVersion } from '../../model/reading.ts';
import { unservedIn } from './extensions.ts';
import { laggingTypes, typeNamed, unservedCrds } from './hidden.ts';
import type { Found } from './listing.ts';
import type { Reader } from './reader.ts';

/** CRDs that serve no version, as the gaps that they are. */
function asGaps(crds: Reading<Found>): Reading {
  const gaps = seenIn(crds).map(({ item }) => servesNoVersion(item));
  return merge([refine(crds, () => []), readingOf([], gaps)]);
}

export const unservedTypes = async (reader: Reader): Promise<Reading> => asGaps(await unservedCrds(reader));

/** Everything in a namespace. Every type that may have objects there which cannot be seen is a gap. */
export async function namespaceContent(reader: Reader, namespace: string): Promise<Reading> {
  const [listing, events, crds, lagging] = await Promise.all([
    reader.sweep({ namespace }),
    reader.list(Events, namespace),
    unservedCrds(reader, namespace),
    laggingTypes(reader),
  ]);
  const late = await Promise.all(
    lagging.filter(({ namespaced }) => namespaced).map((type) => reader.list(type, namespace)),
  );
  return merge([listing, events, ...late, asGaps(crds)]);
}

export async function instancesOf(reader: Reader, crd: Item): Promise<Reading> {
  const type = await typeNamed(reader, crd.name);
  if (type) return reader.list(type);
  return asGaps(narrow(await unservedCrds(reader), ({ item }) => item.uid === crd.uid));
}

/** Every object in the cluster, except Events. */
export const everything = async (reader: Reader): Promise<Reading> =>
  merge(await Promise.all([reader.sweep({}), reader.sweep('cluster-scoped')]));

/** Those of some objects, noted earlier by name, that are still there and pass the test. */
export async function lookFor<Noted extends { type: string; name: string; namespace?: string }>(
  reader: Reader,
  objects: Noted[],
  isSame: (item: Item, noted: Noted) => boolean,
): Promise<Reading> {
  const refs = objects.map((noted) => ({ ...noted, type: reader.served(noted.type), noted }));
  reader.expect(refs.flatMap(({ type, ...ref }) => (type ? [{ ...ref, type }] : [])));
  const readings = refs.map(async ({ type, noted, ...ref }) =>
    type
      ? narrow(await reader.get({ ...ref, type }), (item) => isSame(item, noted))
      : unservedIn(reader.discovery, groupIn(noted.type)),
  );
  return merge(await Promise.all(readings));
}
