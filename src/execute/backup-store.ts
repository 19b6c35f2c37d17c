import { createHash } from 'node:crypto';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import pLimit from 'p-limit';
import type { Kube } from '../kube/client.ts';
import { tolerate } from '../kube/errors.ts';
import { getObject, METADATA, replaceObject } from '../kube/objects.ts';
import { Secrets } from '../model/builtins.ts';
import { digText, type Manifest } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { t } from '../model/text.ts';
import { atHome, createAtHome, homeMetadata } from './home.ts';

/** One line of a backup: a manifest, or a raw etcd value in base64. */
export type Entry = { object: Manifest } | { key: string; revision: string; value: string };

/** A Secret holds a mebibyte. */
const PART_BYTES = 900 * 1024;
const FORMAT = '1';

const partRef = (id: string, batch: number, part: number) => atHome(Secrets, `backup-${id}-${batch}-${part}`);
const checksum = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

/**
 * Stores one batch of a backup: gzipped lines of JSON, cut into Secrets. Part 0 is written last and describes the rest,
 * so a batch exists whole or not at all. Parts go by name, because Secrets cannot always be listed.
 */
export async function writeBatch(kube: Kube, id: string, batch: number, gzipped: Buffer): Promise<void> {
  const parts = Math.ceil(gzipped.length / PART_BYTES);
  async function write(part: number) {
    const ref = partRef(id, batch, part);
    const annotations = {
      'unstick/format': FORMAT,
      'unstick/parts': String(parts),
      'unstick/sha256': checksum(gzipped),
    };
    const data = { part: gzipped.subarray(part * PART_BYTES, (part + 1) * PART_BYTES).toString('base64') };
    const manifest = { metadata: homeMetadata(ref, 'backup', { annotations }), type: 'unstick/backup', data };
    if (await createAtHome(kube, ref, manifest).catch(tolerate(409))) return;
    // Either our own write whose reply was lost, or a part of a batch that a crash left unfinished.
    const { resourceVersion, annotations: theirs } = (await getObject(kube, ref, METADATA))?.metadata ?? {};
    if (theirs?.['unstick/sha256'] === annotations['unstick/sha256']) return;
    if (part === 0) throw new Problem(t`Another run is writing backup ${id}. Approve again once it has ended.`);
    await replaceObject(kube, ref, { ...manifest, metadata: { ...manifest.metadata, resourceVersion } });
  }
  await pLimit(3).map(Array.from({ length: parts - 1 }), (_, index) => write(index + 1));
  await write(0);
}

/** Visits a backup's entries in the order they were saved. */
export async function readBackup(
  kube: Kube,
  id: string,
  visit: (entry: Entry) => void,
): Promise<{ batches: number; bytes: number }> {
  let bytes = 0;
  for (let batch = 0; ; batch++) {
    const first = await getObject(kube, partRef(id, batch, 0));
    if (!first) return { batches: batch, bytes };
    const { annotations = {} } = first.metadata;
    if (annotations['unstick/format'] !== FORMAT)
      throw new Problem(t`Backup ${id} was written by a newer unstick. Upgrade to read it.`);
    const decode = (secret?: Manifest) => Buffer.from(digText(secret, 'data', 'part') ?? '', 'base64');
    const rest = await pLimit(3).map(
      Array.from({ length: Number(annotations['unstick/parts']) - 1 }),
      async (_, index) => decode(await getObject(kube, partRef(id, batch, index + 1))),
    );
    const gzipped = Buffer.concat([decode(first), ...rest]);
    if (checksum(gzipped) !== annotations['unstick/sha256']) {
      throw new Problem(t`Backup ${id} is damaged: one of its Secrets in ${'unstick-system'} was changed or deleted.`);
    }
    bytes += gzipped.length;
    for await (const line of createInterface({ input: Readable.from([gzipped]).pipe(createGunzip()) }))
      visit(JSON.parse(line));
  }
}
