import { once } from 'node:events';
import { createGzip } from 'node:zlib';
import { usableEtcd } from '../inspect/cluster.ts';
import { eachManifest } from '../kube/fetch.ts';
import { Events, isAdmission } from '../model/builtins.ts';
import { uniqueBy } from '../model/collections.ts';
import { type Item, is, type Manifest } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { t } from '../model/text.ts';
import { type Entry, readBackup, writeBatch } from './backup-store.ts';
import { withoutExemptions } from './exemptions.ts';
import type { Session } from './session.ts';

export interface Wanted {
  /** `stored`: the manifest, where the API cannot give it. */
  objects: { item: Item; stored?: Manifest }[];
  keys: { key: string; revision: string }[];
}

const identity = (entry: Entry | Wanted['keys'][number]) =>
  'object' in entry ? (entry.object.metadata.uid ?? '') : `${entry.key}@${entry.revision}`;

/** A plan's backup. It only grows: what an earlier round or attempt saved is the original, and stays. */
export async function openBackup({ cluster, kube, plan }: Session, resumed: boolean) {
  const saved = new Set<string>();
  const tried = new Set<string>();
  let size = resumed ? await readBackup(kube, plan, (entry) => saved.add(identity(entry))) : { batches: 0, bytes: 0 };

  const unsaved = ({ objects, keys }: Wanted): Wanted => ({
    objects: uniqueBy(objects, ({ item }) => item.uid).filter(
      ({ item }) => !is(item, Events) && !saved.has(item.uid) && !tried.has(item.uid),
    ),
    keys: keys.filter((key) => !saved.has(identity(key))),
  });

  async function save(wanted: Wanted): Promise<void> {
    const { objects, keys } = unsaved(wanted);
    const chunks: Buffer[] = [];
    const added: string[] = [];
    let { bytes } = size;
    const gzip = createGzip({ level: 3 })
      .setMaxListeners(0)
      .on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        bytes += chunk.length;
      });
    function checkLimit() {
      if (bytes <= cluster.rules.backupLimit) return;
      throw new Problem(
        t`The backup would exceed ${'backupLimit'} (${cluster.rules.backupLimit} bytes compressed), so no further step was run. Raise that setting if etcd has room, or ask for fewer targets.`,
      );
    }
    let lines = '';
    async function add(entry: Entry) {
      checkLimit();
      added.push(identity(entry));
      lines += `${JSON.stringify(entry)}\n`;
      if (lines.length < 2 ** 18) return;
      const flowing = gzip.write(lines);
      lines = '';
      if (!flowing) await once(gzip, 'drain');
    }

    for (const { stored } of objects) if (stored) await add({ object: stored });
    const live = objects.filter(({ stored }) => !stored).map(({ item }) => item);
    await eachManifest(kube, live, (item, object) =>
      add({ object: isAdmission(item) ? withoutExemptions(object) : object }),
    );
    for (const { key } of keys) {
      const stored = await (await usableEtcd(cluster))?.get(key);
      if (stored) await add({ key, revision: stored.revision, value: stored.value.toString('base64') });
    }
    await once(gzip.end(lines), 'end');
    checkLimit();
    if (added.length) {
      await writeBatch(kube, plan, size.batches, Buffer.concat(chunks));
      size = { batches: size.batches + 1, bytes };
    }
    for (const id of added) saved.add(id);
    for (const { item } of objects) tried.add(item.uid);
  }

  return { save, lacks: (wanted: Wanted) => unsaved(wanted).objects.length > 0, count: () => saved.size };
}
