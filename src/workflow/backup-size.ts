import { Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import type { Kube } from '../cluster/client.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { asApiError } from '../cluster/errors.ts';
import { getObject } from '../cluster/objects.ts';
import { groups, uniqueBy } from '../data/collections.ts';
import { ConfigMaps, Events, isCustom, Secrets } from '../kubernetes/builtins.ts';
import { type Item, is, typeName } from '../kubernetes/objects.ts';
import { GZIP } from '../model/backup.ts';
import type { Plan } from '../model/plan.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { lackOfRoom, USE_A_FILE } from '../run/store/backup/room.ts';
import { byteSize, type Text, t } from '../text/text.ts';

const LARGE = 2 * 2 ** 20;
/** An object holds about a mebibyte at most, so this many fit the cautious limit whatever they hold. */
const FEW = 8;
/** Other built-in types are small, and add up only in great numbers. */
const MANY = 1000;
/** Secrets and ConfigMaps differ the most in size, so this many of each are weighed. */
const SAMPLE = 32;
const ENOUGH = 4 * 2 ** 20;

const holdsData = (item: Item) => is(item, Secrets) || is(item, ConfigMaps);

/** The plan, with a note on the size of a large backup and on whether it fits. A few objects cost no request. */
export async function withBackupSize(
  cluster: Cluster,
  { plan, snapshot }: { plan: Plan; snapshot: Snapshot },
  toFile = false,
): Promise<Plan> {
  if (plan.provisional || !plan.steps.length) return plan;
  return { ...plan, notes: [...(await sizeNotes(cluster, snapshot, toFile)), ...plan.notes] };
}

async function sizeNotes(cluster: Cluster, { scopes }: Snapshot, toFile: boolean): Promise<Text[]> {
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

/** Weighs objects from all over a type's list. The run weighs them all, and has the last word. */
async function estimate({ kube }: Cluster, same: [Item, ...Item[]]): Promise<number> {
  const stride = Math.ceil(same.length / (holdsData(same[0]) ? SAMPLE : 4));
  const sample = same.filter((_, at) => at % stride === 0);
  const first = sample.filter((_, at) => at % Math.ceil(sample.length / FEW) === 0);
  const texts = await readEach(kube, first);
  // A few tell enough if they are huge, and all of them would fill memory.
  if (texts.reduce((sum, text) => sum + text.length, 0) < ENOUGH)
    texts.push(
      ...(await readEach(
        kube,
        sample.filter((item) => !first.includes(item)),
      )),
    );
  let bytes = 0;
  for await (const chunk of Readable.from(texts).pipe(createGzip(GZIP))) bytes += chunk.length;
  return texts.length && (bytes * same.length) / texts.length;
}

/** Each by its name, so that a sample is never read by listing everything around it. */
async function readEach(kube: Kube, items: Item[]): Promise<string[]> {
  const replies = await Promise.all(items.map((item) => getObject(kube, item).catch(asApiError)));
  return replies.flatMap((reply) => (!reply || reply instanceof Error ? [] : JSON.stringify(reply)));
}
