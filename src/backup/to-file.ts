import { createHash } from 'node:crypto';
import { access, constants, type FileHandle, open, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import pLimit from 'p-limit';
import type { RunContext } from '../engine/run/context.ts';
import { fileFailure } from '../environment.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { Problem, type Text, t } from '../text/text.ts';
import { type Head, readHead, sealLine } from './file.ts';
import type { BackupPlace } from './secrets.ts';
import type { BackupFile } from './types.ts';

const unusable = (path: string, reason: Text) =>
  new Problem(t`The backup cannot be saved in ${path}: ${reason}. Give ${'--backup-to'} another file.`);

const failing =
  (path: string) =>
  (error: unknown): never => {
    throw error instanceof Error && 'syscall' in error ? unusable(path, fileFailure(error)) : error;
  };

async function using<T>(path: string, mode: string, work: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path, mode, 0o600);
  return work(file).finally(() => file.close());
}

/** Refuses a path unless it is new, empty, or an earlier backup of this cluster. It writes nothing. */
export async function checkBackupFile(path: string, cluster: Cluster): Promise<void> {
  async function check() {
    const found = await stat(path).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    if (!found) return access(dirname(path), constants.W_OK);
    if (!found.isFile()) throw unusable(path, t`it is not a plain file`);
    const { buffer, bytesRead } = await using(path, 'r+', (file) => file.read());
    if (!bytesRead) return;
    const head = readHead(buffer.toString('utf8', 0, bytesRead).split('\n', 1).join(), path);
    if (!head) throw unusable(path, t`it holds something else, and unstick overwrites nothing`);
    if (head.cluster.uid !== cluster.uid)
      throw unusable(path, t`it is a backup of another cluster, ${head.cluster.name}`);
  }
  await check().catch(failing(path));
}

/** A backup in a local file. A batch is on the disk when `addBatch` resolves, and is taken back if it fails. */
export function inFile({ cluster, kube, approval }: RunContext, { path, saved }: BackupFile): BackupPlace {
  const plan = approval.ticket.id;
  async function append(file: FileHandle, produce: Parameters<BackupPlace['addBatch']>[0]): Promise<void> {
    await file.chmod(0o600);
    const { size } = await file.stat();
    const hash = createHash('sha256');
    const inTurn = pLimit(1);
    let state: 'open' | 'sealed' | 'given-up' = 'open';
    const write = async (lines: string) => {
      hash.update(lines);
      // When one read fails, others are still under way.
      if (state === 'open') await inTurn(() => file.appendFile(lines));
    };
    const { name, uid } = cluster;
    const head: Head = { unstickBackup: 1, cluster: { name, uid }, plan, at: new Date(kube.now()).toISOString() };
    try {
      // A run that died may have left half a line.
      if (size) await file.appendFile('\n');
      await write(`${JSON.stringify(head)}\n`);
      if (!(await produce(write))) return;
      await file.appendFile(sealLine(hash.digest('hex')));
      await file.sync();
      // A new file's name is only safe from a power cut once its directory is. Windows cannot sync one.
      if (process.platform !== 'win32') await using(dirname(path), 'r', (directory) => directory.sync());
      state = 'sealed';
    } finally {
      if (state === 'open') {
        state = 'given-up';
        await inTurn(() => file.truncate(size));
      }
    }
  }
  return {
    saved,
    async addBatch(produce) {
      await checkBackupFile(path, cluster);
      await using(path, 'a', (file) => append(file, produce)).catch(failing(path));
    },
  };
}
