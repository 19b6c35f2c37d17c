import type { Kube } from '../cluster/client.ts';
import { deleteObject } from '../cluster/delete.ts';
import { eachManifest } from '../cluster/fetch.ts';
import { listObjects } from '../cluster/list.ts';
import { ConfigMaps, Secrets } from '../kubernetes/builtins.ts';
import { type Item, type ResourceType, toItem } from '../kubernetes/objects.ts';
import { hasOutsideToDo } from '../model/sighting.ts';
import { ofKind } from './home.ts';
import { recordIn } from './records.ts';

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
