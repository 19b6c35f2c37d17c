import { Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { groups, uniqueBy } from '../collections.ts';
import type { Plan } from '../engine/plan/types.ts';
import type { Snapshot } from '../engine/snapshot.ts';
import type { Kube } from '../kube/api/client.ts';
import { type Cluster, usableEtcd } from '../kube/api/cluster.ts';
import { asApiError } from '../kube/api/errors.ts';
import type { EtcdUsage } from '../kube/api/etcd.ts';
import { gauge } from '../kube/api/metrics.ts';
import { getObject } from '../kube/api/requests.ts';
import { ConfigMaps, Events, isCustom, Secrets } from '../kube/builtins.ts';
import { type Item, is, typeName } from '../kube/objects.ts';
import { dig } from '../text/json.ts';
import { byteSize, Problem, type Text, t } from '../text/text.ts';
import { GZIP } from './types.ts';

/** A backup this small weighs no more than any other write, and is not worth a request. */
const SMALL = 256 * 1024;
const DEFAULT_QUOTA = 2 * 2 ** 30;

/** The API server has renamed this gauge twice. */
const sizeGauges = [
  'apiserver_storage_size_bytes',
  'apiserver_storage_db_total_size_in_bytes',
  'etcd_db_total_size_in_bytes',
];

const FLAG = '--backup-to FILE';
export const USE_A_FILE = t`In a terminal, ${'unstick apply'} with ${FLAG} keeps it in a local file instead.`;
export const advisesAFile = (error: Text = []): boolean => error.some((span) => dig(span, 'code') === FLAG);

export const overLimit = ({ rules }: Cluster): Text => t`${'backupLimit'} allows ${byteSize(rules.backupLimit)}`;

/** Why the cluster cannot take `bytes` more of a backup that has `stored` there already, or undefined if it can. */
export async function lackOfRoom(cluster: Cluster, bytes: number, stored = 0): Promise<Text | undefined> {
  const { backupLimit, cautiousBackupLimit } = cluster.rules;
  if (stored + bytes > backupLimit) return overLimit(cluster);
  if (stored + bytes <= SMALL) return undefined;
  const { size, quota, alarmed } = await usageOf(cluster);
  if (alarmed) return t`etcd has raised its ${'NOSPACE'} alarm`;
  if (quota === undefined && stored + bytes > cautiousBackupLimit) {
    return t`etcd's quota is not known, and then unstick stores at most ${byteSize(cautiousBackupLimit)} there`;
  }
  if (size === undefined) return undefined;
  // Quotas are usually whole multiples of the default, so the next one above the size is the least it is likely to be.
  const free = (quota ?? Math.ceil(size / DEFAULT_QUOTA) * DEFAULT_QUOTA) - size;
  // The other half is for the deletion's own writes, and for everybody else's.
  if (bytes <= free / 2) return undefined;
  const whose = quota === undefined ? t`its likely quota` : t`its quota`;
  return t`etcd has ${byteSize(free)} of ${whose} left, and a backup may take half of that`;
}

/** What cannot be read is left out, and is then met with the cautious limit. */
async function usageOf(cluster: Cluster): Promise<EtcdUsage> {
  const told = await (await usableEtcd(cluster))?.usage().catch((error: unknown) => {
    if (!(error instanceof Problem)) throw error;
  });
  if (told) return told;
  const page = await cluster.kube.text({ path: '/metrics', accept: 'text/plain', timeout: 10_000 }).catch(asApiError);
  return { size: typeof page === 'string' ? gauge(page, ...sizeGauges) : undefined };
}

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
