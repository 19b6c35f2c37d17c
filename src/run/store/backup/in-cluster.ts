import { once } from 'node:events';
import { createGzip } from 'node:zlib';
import { ApiError } from '../../../cluster/errors.ts';
import { GZIP, noteSaved, type Saved } from '../../../model/backup.ts';
import { type BackupPlace, intoParts, readBackup, writeBatch } from '../../../store/backup-secrets.ts';
import { Problem } from '../../../text/problem.ts';
import { byteSize, type Text, t } from '../../../text/text.ts';
import type { RunContext } from '../../context.ts';
import { removeUnfinished } from './partial.ts';
import { lackOfRoom, overLimit, USE_A_FILE } from './room.ts';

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
