import { setTimeout as sleep } from 'node:timers/promises';
import { groups } from '../../collections.ts';
import { linesOf, tryParse } from '../../text/json.ts';
import { apiVersionOf, type Item, type Manifest, type ResourceType } from '../objects.ts';
import { type Kube, notKubernetes } from './client.ts';
import { asApiError, tolerate } from './errors.ts';
import { decodePage, isProtobuf, type Page, type Sieve } from './protobuf.ts';
import { collectionPath, getExact, METADATA, METADATA_LIST } from './requests.ts';

export interface ListOptions {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Whole objects, where the default is metadata alone. */
  whole?: boolean;
  /** As in `Call`. */
  exact?: boolean;
  sieve?: Sieve;
}

const PAGE_BYTES = 2 ** 20;
/** How many objects to ask for before their size is known. */
const FIRST_PAGE = { bulky: { whole: 4, metadata: 250 }, usual: { whole: 250, metadata: 1000 } };

/** Protobuf costs the API server a third less, and lets a sieve pass over an object without decoding it. */
const COMPACT_LIST = `application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,${METADATA_LIST}`;

/** Undefined if the reply is no list. */
function pageIn(body: Buffer, { sieve, exact }: ListOptions): Page | undefined {
  if (isProtobuf(body)) return decodePage(body, sieve);
  const page = tryParse<Partial<Page> & { kind?: string }>(body.toString(), exact);
  // An empty list may lack its items, and so does whatever else a proxy answers with.
  if (page?.items === undefined && !page?.kind?.endsWith('List')) return undefined;
  const items = page.items ?? [];
  return {
    metadata: page.metadata ?? {},
    items: sieve ? items.filter(({ metadata }) => sieve.wanted(metadata)) : items,
  };
}

/**
 * Lists page by page, sizing each page by the one before so that large objects do not fill memory. If the list's
 * token expires it starts again, so a page may repeat objects.
 */
export async function* pages(kube: Kube, type: ResourceType, options: ListOptions = {}): AsyncGenerator<Page> {
  const { namespace, labelSelector, fieldSelector, whole } = options;
  const bulky = type.group === '' && (type.resource === 'secrets' || type.resource === 'configmaps');
  let limit = FIRST_PAGE[bulky ? 'bulky' : 'usual'][whole ? 'whole' : 'metadata'];
  const path = collectionPath(type, namespace);
  // A list of all namespaces can run to tens of megabytes. The data of Secrets would not shrink.
  const compressed = !namespace && !(bulky && whole);
  let token: string | undefined;
  for (let restarts = 0; ; ) {
    const query = { limit, continue: token, labelSelector, fieldSelector };
    // For one page, JSON is quicker to decode. An extension server may ignore `as`, and send its own type's protobuf.
    const accept = whole ? undefined : token && !type.aggregated ? COMPACT_LIST : METADATA_LIST;
    const body = await kube.bytes({ path, query, accept, compressed }).catch(restarts < 3 ? tolerate(410) : undefined);
    if (body === undefined) {
      token = undefined;
      restarts++;
      continue;
    }
    const page = pageIn(body, options) ?? notKubernetes({ path }, 'a list');
    yield page;
    token = page.metadata.continue;
    if (!token) return;
    limit = Math.min(
      Math.ceil((PAGE_BYTES * ((!options.sieve && page.items.length) || limit)) / body.length),
      limit * 32,
      5000,
    );
  }
}

/** Lists a type, keeping only what `keep` makes of each object, if it makes anything. */
export async function listObjects<T>(
  kube: Kube,
  type: ResourceType,
  options: ListOptions,
  keep: (manifest: Manifest) => T | undefined,
): Promise<T[]> {
  const kept = new Map<string, T>();
  for await (const page of pages(kube, type, options)) {
    for (const manifest of page.items) {
      const value = keep(manifest);
      if (value !== undefined) kept.set(`${manifest.metadata.namespace}/${manifest.metadata.name}`, value);
    }
  }
  return [...kept.values()];
}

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
        query: {
          watch: 1,
          resourceVersion,
          fieldSelector: options.fieldSelector,
          labelSelector: options.labelSelector,
        },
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
