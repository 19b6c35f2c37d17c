import { setTimeout as sleep } from 'node:timers/promises';
import type { Rules } from '../../config/rules.ts';
import { Problem, t } from '../../text/text.ts';
import { type Cluster, usableEtcd } from '../api/cluster.ts';
import type { ServedType } from '../api/discovery.ts';
import { ApiError, asApiError } from '../api/errors.ts';
import { type ListOptions, listObjects } from '../api/list.ts';
import type { Sieve } from '../api/protobuf.ts';
import { getObject, METADATA, wentWithItsCrd } from '../api/requests.ts';
import { Crds, crdOf, Events, isCustom, marks, servedType } from '../builtins.ts';
import { keyOf, keyPrefix, parseKey } from '../etcd-keys.ts';
import { type Item, type Manifest, type Ref, type ResourceType, toItem, typeName } from '../objects.ts';
import { merge, type Reading, readingOf, servesNoVersion } from '../reading.ts';

export class TooLarge extends Problem {
  constructor({ objectLimit }: Rules) {
    super(
      t`This involves more than ${objectLimit} objects, the most that one plan holds. Ask for fewer targets, or delete the bulk with ${'kubectl delete TYPE --all'} first.`,
    );
  }
}

/** For `catch`. */
export function unlessTooLarge(error: unknown): undefined {
  if (!(error instanceof TooLarge)) throw error;
}

export function checkSize(rules: Rules, objects: number): void {
  if (objects > rules.objectLimit) throw new TooLarge(rules);
}

export interface Found<T = Manifest> {
  item: Item;
  body: T;
}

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

/** A failed read as a value. A cluster that is out of reach altogether is an error, not two hundred of those. */
export async function failedRead({ kube }: Cluster, type: ResourceType, error: ApiError): Promise<Reading<never>> {
  if (error.status === 0 || error.status === 401) await kube.with({ patience: 0 }).text({ path: '/version' });
  if ((await wentWithItsCrd(kube, type, error).catch(asApiError)) === true) return readingOf([]);
  // Discovery can be a moment behind a CRD that has stopped serving.
  const crd = error.status === 404 && isCustom(type) && (await getObject(kube, crdOf(type)).catch(asApiError));
  if (crd && !(crd instanceof ApiError) && !servedType(crd)) return readingOf([], [servesNoVersion(toItem(Crds, crd))]);
  const reason = error.status === 403 ? 'forbidden' : (error.stored ?? 'error');
  return readingOf([], [{ type: typeName(type), reason, message: error.summary }]);
}

/** Of a namespace's Events, this many stand for the rest. They all go the same way, and there can be very many. */
const EVENTS_KEPT = 100;

/** Lists a type's metadata. */
export async function listType(
  cluster: Cluster,
  served: ServedType,
  namespace?: string,
  sieve?: Sieve,
): Promise<Reading> {
  const events = new Map<string | undefined, number>();
  function isSurplus({ namespace, finalizers, annotations }: Manifest['metadata']): boolean {
    if (typeName(served) !== Events.resource || finalizers?.length || annotations?.[marks.protected]) return false;
    events.set(namespace, (events.get(namespace) ?? 0) + 1);
    return (events.get(namespace) ?? 0) > EVENTS_KEPT;
  }
  const read = () =>
    throughAnyVersion(served, (type) =>
      listObjects(cluster.kube, type, { namespace, sieve }, (manifest) =>
        isSurplus(manifest.metadata) ? undefined : toItem(type, manifest),
      ),
    );
  let result = await read();
  // A CRD that has just been created or changed is discovered a moment before it is served.
  if (result instanceof ApiError && !result.stored && [404, 429].includes(result.status) && isCustom(served)) {
    const gap = await failedRead(cluster, served, result);
    if (gap.complete || gap.unreadable[0]?.reason !== 'error') return gap;
    result = await sleep(500).then(read);
  }
  if (!(result instanceof ApiError)) return readingOf(result);

  const etcd = result.stored && (await usableEtcd(cluster));
  const prefix = keyPrefix(cluster.etcdPrefix, served, namespace);
  const refOf = (key: string) => ({ ...parseKey(cluster.etcdPrefix, key), type: served });
  const keys = etcd ? await etcd.keys(prefix) : [];
  // With no key at all, the type is stored somewhere else.
  if (keys.length) return merge(await Promise.all(keys.map((key) => getOne(cluster, refOf(key)))));

  // Without etcd, the keys that the error names are all that can be known.
  const { corruptKeys, raw, summary: message } = result;
  const deletable = corruptKeys.length > 0;
  const corrupt = (deletable ? corruptKeys : (/key "([^"]+)"/.exec(raw.message)?.slice(1) ?? []))
    .filter((key) => key.startsWith(prefix))
    .map((key) => ({ ref: refOf(key), key, message, deletable }));
  return merge([await failedRead(cluster, served, result), readingOf([], [], corrupt)]);
}

/** Keeps only what `keep` makes of each object. */
export const listAs = <T>(
  cluster: Cluster,
  type: ResourceType,
  options: ListOptions,
  keep: (manifest: Manifest) => T | undefined,
): Promise<Reading<T>> =>
  listObjects(cluster.kube, type, options, keep).then(readingOf, (error) =>
    failedRead(cluster, type, asApiError(error)),
  );

export const listWhole = <T>(cluster: Cluster, type: ResourceType, options: ListOptions): Promise<Reading<Found<T>>> =>
  listAs(cluster, type, { ...options, whole: true }, (body) => ({
    item: toItem(type, body),
    body: { ...body, metadata: { ...body.metadata, managedFields: undefined } } as T,
  }));

export const getWhole = (cluster: Cluster, ref: Ref): Promise<Reading<Found>> =>
  getObject(cluster.kube, ref).then(
    (body) => readingOf(body ? [{ item: toItem(ref.type, body), body }] : []),
    (error) => failedRead(cluster, ref.type, asApiError(error)),
  );

export async function getOne(cluster: Cluster, ref: Ref & { type: ServedType }): Promise<Reading> {
  const result = await throughAnyVersion(ref.type, async (type) => {
    const manifest = await getObject(cluster.kube, { ...ref, type }, METADATA);
    return manifest ? [toItem(type, manifest)] : [];
  });
  if (!(result instanceof ApiError)) return readingOf(result);
  if (result.stored !== 'storage') return failedRead(cluster, ref.type, result);
  const key = keyOf(cluster.etcdPrefix, ref);
  const revision = (await (await usableEtcd(cluster))?.get(key))?.revision;
  return readingOf([], [], [{ ref, key, revision, message: result.summary, deletable: result.corruptKeys.length > 0 }]);
}
