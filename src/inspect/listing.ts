import type { ServedType } from '../kube/discovery.ts';
import { ApiError, asApiError } from '../kube/errors.ts';
import { getObject, listObjects, METADATA } from '../kube/objects.ts';
import { keyPrefix, parseKey } from '../model/etcd-keys.ts';
import { type Item, type ResourceType, toItem, typeName } from '../model/objects.ts';
import type { CorruptValue, Unreadable } from '../model/snapshot.ts';
import { type Cluster, usableEtcd } from './cluster.ts';
import { checkSize } from './limits.ts';

export interface Listing {
  items: Item[];
  unreadable: Omit<Unreadable, 'content'>[];
  corrupt: CorruptValue[];
}

export const merge = (listings: Listing[]): Listing => ({
  items: listings.flatMap(({ items }) => items),
  unreadable: listings.flatMap(({ unreadable }) => unreadable),
  corrupt: listings.flatMap(({ corrupt }) => corrupt),
});

/** With a dead conversion webhook, objects can be read only through the version they are stored in. */
async function throughAnyVersion<T>(served: ServedType, read: (type: ResourceType) => Promise<T>) {
  let failure: ApiError | undefined;
  for (const version of served.versions) {
    const result = await read(version === served.version ? served : { ...served, version }).catch(asApiError);
    if (!(result instanceof ApiError)) return result;
    failure = failure?.stored ? failure : result;
    if (result.stored !== 'conversion' && result.status !== 429) break;
  }
  return failure ?? new ApiError(404, {});
}

/** A cluster that cannot be reached or refuses us altogether is an error, not two hundred unreadable types. */
function throwIfTotal(error: ApiError): void {
  if (error.status === 401 || (error.status === 0 && !/TIMEOUT/.test(error.raw.reason ?? ''))) throw error;
}

export function unreadable(type: ResourceType, error: ApiError): Omit<Unreadable, 'content'> {
  const reason = error.status === 403 ? 'forbidden' : error.status === 503 ? 'unavailable' : (error.stored ?? 'error');
  return { type: typeName(type), reason, message: error.summary };
}

/** `bounded`: all of it would be in the plan, so its first page can show that it is too much. */
export async function listType(
  cluster: Cluster,
  served: ServedType,
  namespace?: string,
  bounded = false,
): Promise<Listing> {
  const result = await throughAnyVersion(served, (type) =>
    listObjects(cluster.kube, type, { namespace }, (manifest, page) => {
      if (bounded) checkSize(cluster.rules, page.items.length + (page.metadata.remainingItemCount ?? 0));
      return toItem(type, manifest);
    }),
  );
  if (!(result instanceof ApiError)) return { items: result, unreadable: [], corrupt: [] };
  // The type went between discovery and now.
  if (result.status === 404) return merge([]);
  throwIfTotal(result);

  const etcd = result.stored && (await usableEtcd(cluster));
  const prefix = keyPrefix(cluster.etcdPrefix, served, namespace);
  const refOf = (key: string) => ({ ...parseKey(cluster.etcdPrefix, key), type: served });
  const keys = etcd ? await etcd.keys(prefix) : [];
  // With no key at all, the type is stored somewhere else.
  if (keys.length) return merge(await Promise.all(keys.map((key) => getOne(cluster, refOf(key)))));

  // Without etcd, the one key that the error names is all that can be known.
  const key = /key "([^"]+)"/.exec(result.raw.message)?.[1];
  const corrupt = key?.startsWith(prefix) ? [{ ref: refOf(key), key, message: result.summary }] : [];
  return { items: [], unreadable: [unreadable(served, result)], corrupt };
}

export async function getOne(
  cluster: Cluster,
  ref: { type: ServedType; name: string; namespace?: string },
): Promise<Listing> {
  const result = await throughAnyVersion(ref.type, async (type) => {
    const manifest = await getObject(cluster.kube, { ...ref, type }, METADATA);
    return manifest ? [toItem(type, manifest)] : [];
  });
  if (!(result instanceof ApiError)) return { items: result, unreadable: [], corrupt: [] };
  throwIfTotal(result);
  if (result.stored !== 'storage') return { items: [], unreadable: [unreadable(ref.type, result)], corrupt: [] };
  const key = keyPrefix(cluster.etcdPrefix, ref.type, ref.namespace) + ref.name;
  const revision = (await (await usableEtcd(cluster))?.get(key))?.revision;
  return { items: [], unreadable: [], corrupt: [{ ref, key, revision, message: result.summary }] };
}
