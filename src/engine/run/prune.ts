import { deleteParts, expiryOf, storedBackups } from '../../backup/stored.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { eachManifest, listObjects } from '../../kube/api/list.ts';
import { deleteObject } from '../../kube/api/requests.ts';
import { ConfigMaps, isMarkedProtected } from '../../kube/builtins.ts';
import { type Item, toItem } from '../../kube/objects.ts';
import { hasOutsideToDo } from '../../leftovers/sighting.ts';
import { ofKind } from '../../records/home.ts';
import { listRecords, recordIn, recordName } from '../../records/records.ts';
import { dataKeptWith, runUsing } from '../../targets/purge/users.ts';

const KEEP_RECORDS = 400 * 86_400_000;

/** Deletes expired backups and records. What fails now is tried again by the next run or scheduled scan. */
export async function prune(cluster: Cluster): Promise<void> {
  await Promise.allSettled([pruneBackups(cluster), pruneRecords(cluster)]);
}

/** A backup outlives its time while a run uses it, or the data that it would give back has not been released. */
async function pruneBackups(cluster: Cluster): Promise<void> {
  const { kube, rules } = cluster;
  const expired = [...(await storedBackups(kube))].filter(
    ([, parts]) => expiryOf(parts, rules.keepBackups) < kube.now() && !parts.some(isMarkedProtected),
  );
  if (!expired.length) return;
  const { records, unreadable } = await listRecords(cluster);
  await Promise.allSettled(
    expired.map(async ([id, parts]) => {
      if (runUsing(id, records) || unreadable.some(({ name }) => name === recordName(id))) return;
      if (!(await dataKeptWith(kube, id, records)).length) await deleteParts(kube, parts);
    }),
  );
}

/** A record outlives its time while it may be the only word of a disk that is still billed. */
async function pruneRecords({ kube }: Cluster): Promise<void> {
  const all = await listObjects(kube, ConfigMaps, ofKind('record'), (manifest) => toItem(ConfigMaps, manifest));
  const old = all.filter(({ createdAt }) => kube.now() - createdAt > KEEP_RECORDS);
  const expired: Item[] = [];
  await eachManifest(kube, old, (item, manifest) => {
    const record = recordIn(manifest);
    if (record && !hasOutsideToDo(record)) expired.push(item);
  });
  await Promise.all(expired.map((item) => deleteObject(kube, item)));
}
