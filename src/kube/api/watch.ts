import { setTimeout as sleep } from 'node:timers/promises';
import { linesOf } from '../../text/json.ts';
import type { Manifest, ResourceType } from '../objects.ts';
import type { Kube } from './client.ts';
import { type ListOptions, pages } from './list.ts';
import { collectionPath, METADATA } from './requests.ts';

/**
 * Keeps a view of a collection, by UID, and reports it after the first list and after every change, until the signal
 * fires. An object that went is reported with its last state. A broken watch starts again with a fresh list.
 */
export async function follow(
  outer: Kube,
  type: ResourceType,
  options: ListOptions,
  signal: AbortSignal,
  report: (present: ReadonlyMap<string, Manifest>, changed?: Manifest) => void,
): Promise<void> {
  const kube = outer.with({ signal });
  while (!signal.aborted) {
    const present = new Map<string, Manifest>();
    const put = (manifest: Manifest) => {
      const { uid = '', name, deletionTimestamp } = manifest.metadata;
      present.set(uid, options.whole ? manifest : { metadata: { name, uid, deletionTimestamp } });
    };
    try {
      let resourceVersion: string | undefined;
      for await (const page of pages(kube, type, options)) {
        page.items.forEach(put);
        resourceVersion = page.metadata.resourceVersion;
      }
      report(present);
      const body = await kube.open({
        path: collectionPath(type, options.namespace),
        query: { watch: 1, resourceVersion, fieldSelector: options.fieldSelector },
        accept: options.whole ? undefined : METADATA,
      });
      try {
        for await (const line of linesOf(body.setEncoding('utf8'))) {
          const event: { type?: string; object: Manifest } = JSON.parse(line);
          if (event.type === 'DELETED') present.delete(event.object.metadata.uid ?? '');
          else if (event.type === 'ADDED' || event.type === 'MODIFIED') put(event.object);
          else break;
          report(present, event.object);
        }
      } finally {
        body.on('error', () => body.destroy()).destroy();
      }
    } catch {
      // A watch is only a way to wake sooner. What it failed to see, the next list or inspection finds.
    }
    await sleep(1000, undefined, { signal }).catch(() => undefined);
  }
}
