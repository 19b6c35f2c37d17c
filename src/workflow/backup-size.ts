import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Cluster } from '../cluster/cluster.ts';
import { asApiError } from '../cluster/errors.ts';
import { eachManifest } from '../cluster/fetch.ts';
import { groups, uniqueBy } from '../data/collections.ts';
import { stringifyExact } from '../data/exact-json.ts';
import { ConfigMaps, Events, isCustom, Secrets } from '../kubernetes/builtins.ts';
import { type Item, is, typeName } from '../kubernetes/objects.ts';
import { GZIP } from '../model/backup.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { lackOfRoom, USE_A_FILE } from '../run/store/backup/room.ts';
import { byteSize, type Text, t } from '../text/text.ts';

const LARGE = 2 * 2 ** 20;
/** An object holds about a mebibyte at most, so this many fit the cautious limit whatever they hold. */
const FEW = 8;
/** Other built-in types are small, and add up only in great numbers. */
const MANY = 1000;

const holdsData = (item: Item) => is(item, Secrets) || is(item, ConfigMaps);

/** A note on the size of a large backup, and on whether it fits. A plan for a few objects costs no request. */
export async function backupNotes(cluster: Cluster, { scopes }: Snapshot, toFile = false): Promise<Text[]> {
  const members = scopes.flatMap(({ members }) => members.map(({ item }) => item));
  const items = uniqueBy(members, ({ uid }) => uid).filter((item) => !is(item, Events));
  const weighty = groups(items, ({ type }) => typeName(type)).filter(
    (same) => holdsData(same[0]) || isCustom(same[0].type) || same.length > MANY,
  );
  if (weighty.flat().length <= FEW) return [];
  const sizes = await Promise.all(weighty.map((same) => estimate(cluster, same)));
  const bytes = sizes.reduce((sum, size) => sum + size);
  if (bytes < LARGE) return [];
  const size = t`The backup will be about ${byteSize(bytes)} compressed.`;
  const lack = !toFile && (await lackOfRoom(cluster, bytes));
  return [lack ? t`${size} A run would be refused: ${lack}. ${USE_A_FILE}` : size];
}

/** Weighs objects from all over a type's list in one round trip. The run weighs them all, and has the last word. */
async function estimate({ kube }: Cluster, same: [Item, ...Item[]]): Promise<number> {
  const stride = Math.ceil(same.length / (holdsData(same[0]) ? 32 : 4));
  const lines: string[] = [];
  // Each by its name, so that a sample is never read by listing everything around it.
  const read = (item: Item) => eachManifest(kube, [item], (_, object) => void lines.push(stringifyExact({ object })));
  await Promise.all(same.filter((_, at) => at % stride === 0).map((item) => read(item).catch(asApiError)));
  const packed = await promisify(gzip)(lines.join('\n'), GZIP);
  return lines.length && (packed.length * same.length) / lines.length;
}
