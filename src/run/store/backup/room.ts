import { type Cluster, usableEtcd } from '../../../cluster/cluster.ts';
import { asApiError } from '../../../cluster/errors.ts';
import type { EtcdUsage } from '../../../cluster/etcd/client.ts';
import { gauge } from '../../../cluster/metrics.ts';
import { dig } from '../../../data/dig.ts';
import { Problem } from '../../../text/problem.ts';
import { byteSize, type Text, t } from '../../../text/text.ts';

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
