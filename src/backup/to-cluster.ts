import { once } from 'node:events';
import { createGzip } from 'node:zlib';
import type { RunContext } from '../engine/run/context.ts';
import type { Kube } from '../kube/api/client.ts';
import { ApiError, asApiError } from '../kube/api/errors.ts';
import { listObjects } from '../kube/api/list.ts';
import { deleteObject, getObject, METADATA } from '../kube/api/requests.ts';
import { Secrets } from '../kube/builtins.ts';
import { type Item, toItem } from '../kube/objects.ts';
import { ofKind } from '../records/home.ts';
import { byteSize, Problem, type Text, t } from '../text/text.ts';
import { type BackupPlace, type BatchName, CHECKSUM, intoParts, partRef, readBackup, writeBatch } from './secrets.ts';
import { lackOfRoom, overLimit, USE_A_FILE } from './size.ts';
import { GZIP, noteSaved, type Saved } from './types.ts';

const refusal = (size: Text, reason: Text) =>
  new Problem(t`The backup${size} does not fit in the cluster: ${reason}. No further step was run. ${USE_A_FILE}`);

/** A plan's backup in Secrets, which take their room from the cluster's own etcd. */
export async function inCluster(context: RunContext, resumed: boolean): Promise<BackupPlace> {
  const { cluster, kube, unstoppable, guard } = context;
  const plan = context.approval.ticket.id;
  const saved: Saved = new Map();
  let stored = resumed ? await readBackup(kube, plan, (entry) => noteSaved(saved, entry)) : { batches: 0, bytes: 0 };

  const addBatch: BackupPlace['addBatch'] = async (produce) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const gzip = createGzip(GZIP)
      .setMaxListeners(0)
      .on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        bytes += chunk.length;
      });
    const entries = await produce(async (lines) => {
      if (stored.bytes + bytes > cluster.rules.backupLimit) throw refusal([], overLimit(cluster));
      if (!gzip.write(lines)) await once(gzip, 'drain');
    });
    await once(gzip.end(), 'end');
    if (!entries) return;
    const size = t` of ${byteSize(stored.bytes + bytes)}`;
    const lack = await lackOfRoom(cluster, bytes, stored.bytes);
    if (lack) throw refusal(size, lack);
    const name = { id: plan, batch: stored.batches };
    const parts = intoParts(chunks);
    try {
      await writeBatch(kube, name, parts, guard);
    } catch (error) {
      const left = await removeUnfinished(unstoppable, name, parts.length);
      if (!(error instanceof ApiError)) throw error;
      const rest = left ? t`The next run removes the parts that were written.` : t`No part of it is left.`;
      const alarm = /database space exceeded/.test(error.raw.message)
        ? t` etcd is full, and refuses all writes until someone makes room (by compacting and defragmenting it, or raising its quota) and runs ${'etcdctl alarm disarm'}.`
        : [];
      throw new Problem(
        t`The backup${size} could not be stored, so no further step was run. ${rest} ${USE_A_FILE}${alarm} ${error.text}`,
      );
    }
    stored = { batches: stored.batches + 1, bytes: stored.bytes + bytes };
  };
  return { saved, addBatch };
}

/** A batch's part 0 is written last. Without it the other parts are of no use, and only fill etcd. */
async function removeStrays(kube: Kube, parts: Item[]): Promise<void> {
  const checksums = new Map(parts.map(({ name, annotations }) => [name, annotations[CHECKSUM]]));
  const strays = parts.filter(({ name }) => checksums.get(name.replace(/-\d+$/, '-0')) !== checksums.get(name));
  await Promise.all(strays.map((part) => deleteObject(kube, part)));
}

/** Takes back a batch whose writing failed. Resolves to the error that kept it from doing so, if any. */
async function removeUnfinished(kube: Kube, batch: BatchName, parts: number): Promise<ApiError | undefined> {
  const read = async (_: unknown, part: number) => {
    const manifest = await getObject(kube, partRef(batch, part), METADATA);
    return manifest ? [toItem(Secrets, manifest)] : [];
  };
  return Promise.all(Array.from({ length: parts }, read))
    .then((written) => removeStrays(kube, written.flat()))
    .then(() => undefined, asApiError);
}

/** Removes the parts that runs left when they died. Only for the lock's holder, since then nobody else is writing any. */
export async function removeAbandonedParts(kube: Kube): Promise<void> {
  // What fails now is tried again by the next run, and a deletion must not wait for that.
  await listObjects(kube, Secrets, ofKind('backup'), (manifest) => toItem(Secrets, manifest))
    .then((parts) => removeStrays(kube, parts))
    .catch(asApiError);
}
