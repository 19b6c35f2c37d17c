import { groups } from '../data/collections.ts';
import { apiVersionOf, type Item, type Manifest } from '../kubernetes/objects.ts';
import type { Kube } from './client.ts';
import { asApiError } from './errors.ts';
import { pages } from './list.ts';
import { getExact } from './objects.ts';
import { collectionPath } from './paths.ts';

/** Up to this many objects of a collection are cheaper to get than to list. */
export const FEW = 8;

/** Visits the exact manifest of each item that still exists, holding no more than a page of them at a time. */
export async function eachManifest(
  kube: Kube,
  items: Item[],
  visit: (item: Item, manifest: Manifest) => void | Promise<void>,
): Promise<void> {
  const collections = groups(items, (item) => collectionPath(item.type, item.namespace));
  await Promise.all(
    collections.map(async (group) => {
      const { type, namespace } = group[0];
      const wanted = new Map(group.map((item) => [item.uid, item]));
      async function offer(manifest?: Manifest) {
        const item = wanted.get(manifest?.metadata.uid ?? '');
        if (!manifest || !item) return;
        wanted.delete(item.uid);
        await visit(item, { apiVersion: apiVersionOf(type), kind: type.kind, ...manifest });
      }
      if (group.length > FEW) {
        try {
          for await (const page of pages(kube, type, { namespace, whole: true, exact: true })) {
            for (const manifest of page.items) await offer(manifest);
            if (!wanted.size) break;
          }
          return;
        } catch (error) {
          // One unreadable neighbour fails a list, and these may still be read one by one.
          asApiError(error);
        }
      }
      await Promise.all([...wanted.values()].map(async (item) => offer(await getExact(kube, item))));
    }),
  );
}
