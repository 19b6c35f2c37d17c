import type { Kube } from '../../kube/api/client.ts';
import { eachManifest, listObjects } from '../../kube/api/list.ts';
import { deleteObject } from '../../kube/api/requests.ts';
import { ConfigMaps, Secrets } from '../../kube/builtins.ts';
import { type Item, type ResourceType, toItem } from '../../kube/objects.ts';
import { hasOutsideToDo } from '../../leftovers/sighting.ts';
import { ofKind } from '../../records/home.ts';
import { recordIn } from '../../records/records.ts';

const DAY = 86_400_000;

async function olderThan(kube: Kube, days: number, type: ResourceType, kind: 'backup' | 'record'): Promise<Item[]> {
  const items = await listObjects(kube, type, ofKind(kind), (manifest) => toItem(type, manifest));
  return items.filter(({ createdAt }) => kube.now() - createdAt > days * DAY);
}

/** A record outlives its time while it may be the only word of a disk that is still billed. */
async function expiredRecords(kube: Kube): Promise<Item[]> {
  const expired: Item[] = [];
  await eachManifest(kube, await olderThan(kube, 400, ConfigMaps, 'record'), (item, manifest) => {
    const record = recordIn(manifest);
    if (record && !hasOutsideToDo(record)) expired.push(item);
  });
  return expired;
}

/** Deletes expired backups and records. What fails now is tried again by the next run. */
export async function prune(kube: Kube): Promise<void> {
  const remove = (items: Item[]) => Promise.all(items.map((item) => deleteObject(kube, item)));
  await Promise.allSettled([olderThan(kube, 30, Secrets, 'backup').then(remove), expiredRecords(kube).then(remove)]);
}
