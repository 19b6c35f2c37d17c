import { groups } from '../collections.ts';
import { markedFor } from '../controllers/helm/marks.ts';
import { fullName, qualified } from '../engine/phrases.ts';
import { type Item, refKey } from '../kube/objects.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { listRecords } from '../records/records.ts';
import { readTicks } from '../records/ticks.ts';
import { FOUND } from '../syntax/leftovers.ts';
import { digest } from '../text/json.ts';
import { type Text, t } from '../text/text.ts';
import { isTicked, sightingsIn } from './sighting.ts';

export const idOf = (...values: unknown[]): string => Buffer.from(digest(...values), 'base64url').toString('hex', 0, 4);

export const recordsOf = ({ cluster }: Reader) => listRecords(cluster);
export const ticksOf = ({ cluster }: Reader) => readTicks(cluster.kube);

/** The key of a release that was found. */
export const releaseKey = (identifier: string): string => `helm ${identifier}`;

/** One object can be part of two entries, such as a binding and its release. A tick on either keeps it. */
export async function readWhyTicked(reader: Reader): Promise<(item: Item) => Text | undefined> {
  const [{ records }, ticks] = await Promise.all([reader.once(recordsOf), reader.once(ticksOf)]);
  const sightings = records.flatMap(sightingsIn).flatMap((one) => {
    const key = one.kind === 'release' ? releaseKey(one.identifier) : one.ref && (one.uid ?? refKey(one.ref));
    return key ? { key, isTicked: isTicked(one, one.kind) } : [];
  });
  // A later run that leaves the same thing lists it again.
  const recorded = new Set(
    groups(sightings, ({ key }) => key).flatMap((same) => (same.every((one) => one.isTicked) ? same[0].key : [])),
  );
  const has = (key: string) => recorded.has(key) || ticks.has(idOf(reader.cluster.uid, FOUND, key));
  return (item) => {
    if (has(item.uid) || has(refKey(item))) return t`${fullName(item)} has been ticked.`;
    const release = markedFor(item);
    return release && has(releaseKey(qualified(release)))
      ? t`Its release ${qualified(release)} has been ticked.`
      : undefined;
  };
}
