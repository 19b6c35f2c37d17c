import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { Secrets } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, NAMESPACE_NAME } from '../../kube/objects.ts';
import { digText, parseExact, stringifyExact } from '../../text/json.ts';
import { isTiller } from './marks.ts';
import type { Revision } from './stored.ts';
import { few, isUninstallStatus, type ReleaseStatus, StoredHook, type StoredRelease } from './stored.ts';
import { decodeTiller, MOST_FIELDS, statusOfTillerLabel, tillerLabel, withTillerStatus } from './tiller.ts';

const Status = z
  .enum([
    'unknown',
    'deployed',
    'uninstalled',
    'superseded',
    'failed',
    'uninstalling',
    'pending-install',
    'pending-upgrade',
    'pending-rollback',
  ])
  .catch('unknown');

const HelmRelease = z.object({
  namespace: z.string().optional().catch(undefined),
  version: z.number(),
  info: z.object({ status: Status, last_deployed: z.string().optional(), deleted: z.string().optional() }),
  manifest: z.string().default(''),
  hooks: few(StoredHook, MOST_FIELDS),
});

/** Anyone who can write a Secret can forge a record, and a megabyte of gzip can hold a gigabyte. */
const MAX_INFLATED = 32 * 2 ** 20;
const MOST_DOCUMENTS = 50_000;

/** What a record's labels say, without decoding it. */
export function labelledRevision(item: Item): Revision {
  const { labels } = item;
  const tiller = isTiller(item);
  return {
    item,
    tiller,
    number: Number(tiller ? labels.VERSION : labels.version) || 0,
    status: tiller ? statusOfTillerLabel(labels.STATUS) : Status.parse(labels.status),
    changedAt: Number(labels.modifiedAt ?? labels.MODIFIED_AT) * 1000 || item.createdAt,
  };
}

function payload(item: Item, manifest: Manifest): Buffer {
  const stored = digText(manifest, 'data', 'release') ?? '';
  const bytes = Buffer.from(is(item, Secrets) ? Buffer.from(stored, 'base64').toString() : stored, 'base64');
  return bytes.subarray(0, 3).toString('hex') === '1f8b08'
    ? gunzipSync(bytes, { maxOutputLength: MAX_INFLATED })
    : bytes;
}

function decodeHelm(bytes: Buffer): StoredRelease {
  const { info, ...release } = HelmRelease.parse(JSON.parse(bytes.toString()));
  // When it was deployed says nothing about when its uninstall began.
  const changedAt = isUninstallStatus(info.status) ? info.deleted : info.deleted || info.last_deployed;
  return { ...release, status: info.status, changedAt: Date.parse(changedAt ?? '') };
}

/** The record's content, or why it has none. The reason never quotes the record, which holds the release's values. */
export function decodeRecord(item: Item, manifest: Manifest): StoredRelease | { undecodable: string } {
  try {
    const bytes = payload(item, manifest);
    const release = isTiller(item) ? decodeTiller(bytes) : decodeHelm(bytes);
    const crowded = release.manifest.split(/^---/m, MOST_DOCUMENTS + 2).length > MOST_DOCUMENTS + 1;
    if (crowded) return { undecodable: `its manifest has over ${MOST_DOCUMENTS} documents` };
    return { ...release, namespace: NAMESPACE_NAME.test(release.namespace ?? '') ? release.namespace : undefined };
  } catch (error) {
    const tooLarge = error instanceof RangeError && 'code' in error && error.code === 'ERR_BUFFER_TOO_LARGE';
    return {
      undecodable: tooLarge ? `it inflates to over ${MAX_INFLATED / 2 ** 20} MiB` : 'it is cut short or corrupt',
    };
  }
}

const descriptions: Partial<Record<ReleaseStatus, [helm: string, tiller: string]>> = {
  uninstalling: ['Deletion in progress (by unstick)', 'Deletion in progress (by unstick)'],
  uninstalled: ['Uninstallation complete', 'Deletion complete'],
  failed: ['Marked failed by unstick: the operation never finished', 'Marked failed by unstick'],
};

/** The labels and the `data.release` that give a record another status and keep all else in it. */
export function withStatus(item: Item, manifest: Manifest, status: ReleaseStatus, now: number) {
  const tiller = isTiller(item);
  const description = descriptions[status]?.[tiller ? 1 : 0] ?? '';
  const deletedAt = status === 'failed' ? undefined : now;
  const bytes = payload(item, manifest);
  const rewritten = tiller
    ? withTillerStatus(bytes, status, description, deletedAt)
    : withHelmStatus(bytes.toString(), status, description, deletedAt);
  const release = gzipSync(rewritten).toString('base64');
  const seconds = String(Math.floor(now / 1000));
  const labels: Record<string, string> = tiller
    ? { STATUS: tillerLabel(status), MODIFIED_AT: seconds }
    : { status, modifiedAt: seconds };
  return { labels, release: is(item, Secrets) ? Buffer.from(release).toString('base64') : release };
}

function withHelmStatus(json: string, status: ReleaseStatus, description: string, deletedAt?: number): string {
  const release = parseExact<{ info?: object }>(json);
  const deleted = deletedAt ? { deleted: new Date(deletedAt).toISOString() } : {};
  return stringifyExact({ ...release, info: { ...release.info, status, description, ...deleted } });
}
