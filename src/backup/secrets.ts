import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import pLimit from 'p-limit';
import { HOME_NAMESPACE } from '../config/rules.ts';
import type { Kube } from '../kube/api/client.ts';
import { tolerate } from '../kube/api/errors.ts';
import { getObject, METADATA, replaceObject } from '../kube/api/requests.ts';
import { Secrets } from '../kube/builtins.ts';
import type { Manifest, Ref } from '../kube/objects.ts';
import { atHome, createAtHome, homeMetadata } from '../records/home.ts';
import { digText, linesOf, parseExact } from '../text/json.ts';
import { Problem, t } from '../text/text.ts';
import type { Entry, Saved } from './types.ts';

/** Where a backup is kept. */
export interface BackupPlace {
  saved: Saved;
  /** Stores all the lines that `produce` writes, or none. `produce` resolves to the number of entries in them. */
  addBatch(produce: (write: (lines: string) => Promise<void>) => Promise<number>): Promise<void>;
}

export interface BatchName {
  id: string;
  batch: number;
}

/** A Secret holds a mebibyte. */
const PART_BYTES = 900 * 1024;
const FORMAT = '1';
export const CHECKSUM = 'unstick/sha256';
export const KEPT_UNTIL = 'unstick/kept-until';
export const PART_TYPE = 'unstick/backup';

export const partRef = ({ id, batch }: BatchName, part: number): Ref =>
  atHome(Secrets, `backup-${id}-${batch}-${part}`);
const checksum = (chunks: Buffer[]) =>
  chunks.reduce((hash, chunk) => hash.update(chunk), createHash('sha256')).digest('hex');

/** Shares a stream's chunks out among Secrets. They are not joined here, so that a large batch is in memory only once. */
export function intoParts(chunks: Buffer[]): Buffer[][] {
  const parts: Buffer[][] = [];
  let room = 0;
  for (const chunk of chunks) {
    if (chunk.length > room) {
      parts.push([]);
      room = PART_BYTES;
    }
    parts.at(-1)?.push(chunk);
    room -= chunk.length;
  }
  return parts;
}

/**
 * Stores one batch of a backup: gzipped lines of JSON, cut into Secrets. Part 0 is written last and describes the rest,
 * so a batch exists whole or not at all. Parts go by name, because Secrets cannot always be listed.
 */
export async function writeBatch(
  kube: Kube,
  name: BatchName,
  gzipped: Buffer[][],
  guard: () => void,
  keepFor?: number,
): Promise<void> {
  const parts = gzipped.length;
  const sha256 = checksum(gzipped.flat());
  async function write(part: number) {
    guard();
    const ref = partRef(name, part);
    const annotations = {
      'unstick/format': FORMAT,
      'unstick/parts': String(parts),
      [CHECKSUM]: sha256,
      ...(keepFor && { [KEPT_UNTIL]: new Date(kube.now() + keepFor).toISOString() }),
    };
    const data = { part: Buffer.concat(gzipped[part] ?? []).toString('base64') };
    const manifest = { metadata: homeMetadata(ref, 'backup', { annotations }), type: PART_TYPE, data };
    if (await createAtHome(kube, ref, manifest).catch(tolerate(409))) return;
    // Either our own write whose reply was lost, or a part of a batch that a crash left unfinished.
    const { resourceVersion, annotations: theirs } = (await getObject(kube, ref, METADATA))?.metadata ?? {};
    if (theirs?.[CHECKSUM] === annotations[CHECKSUM]) return;
    if (part === 0) throw new Problem(t`Another run is writing backup ${name.id}. Approve again once it has ended.`);
    await replaceObject(kube, ref, { ...manifest, metadata: { ...manifest.metadata, resourceVersion } });
  }
  // After a failure no part is begun, and those under way are seen through, so that none lands after the clean-up.
  const failures: unknown[] = [];
  await pLimit(3).map(Array.from({ length: parts - 1 }), async (_, index) => {
    if (!failures.length) await write(index + 1).catch((error: unknown) => failures.push(error));
  });
  if (failures.length) throw failures[0];
  await write(0);
}

/** Whether a backup has the part at which reading starts. */
export const isReadable = async (kube: Kube, id: string): Promise<boolean> =>
  !!(await getObject(kube, partRef({ id, batch: 0 }, 0), METADATA));

/** Lets go of each part once it has been read. */
function* emptying(parts: Buffer[]): Generator<Buffer> {
  for (let part = parts.shift(); part; part = parts.shift()) yield part;
}

/** Visits a backup's entries in the order they were saved. */
export async function readBackup(
  kube: Kube,
  id: string,
  visit: (entry: Entry) => void,
): Promise<{ batches: number; bytes: number }> {
  let bytes = 0;
  for (let batch = 0; ; batch++) {
    const first = await getObject(kube, partRef({ id, batch }, 0));
    if (!first) return { batches: batch, bytes };
    const { annotations = {} } = first.metadata;
    if (annotations['unstick/format'] !== FORMAT)
      throw new Problem(t`Backup ${id} was written by a newer unstick. Upgrade to read it.`);
    const decode = (secret: Manifest) => Buffer.from(digText(secret, 'data', 'part') ?? '', 'base64');
    const gzipped = await pLimit(3).map(
      Array.from({ length: Number(annotations['unstick/parts']) - 1 }),
      async (_, index) => {
        const ref = partRef({ id, batch }, index + 1);
        const part = await getObject(kube, ref);
        if (!part)
          throw new Problem(t`Backup ${id} is damaged: its Secret ${ref.name} in ${HOME_NAMESPACE} was deleted.`);
        return decode(part);
      },
    );
    gzipped.unshift(decode(first));
    if (checksum(gzipped) !== annotations[CHECKSUM]) {
      throw new Problem(t`Backup ${id} is damaged: one of its Secrets in ${HOME_NAMESPACE} was changed.`);
    }
    for (const part of gzipped) bytes += part.length;
    const text = Readable.from(emptying(gzipped), { highWaterMark: 1 }).pipe(createGunzip()).setEncoding('utf8');
    for await (const line of linesOf(text)) visit(parseExact(line));
  }
}
