import pLimit from 'p-limit';
import { type Discovery, discover, isAlias, type ServedType } from '../kube/discovery.ts';
import { ApiError, asApiError } from '../kube/errors.ts';
import { FEW } from '../kube/fetch.ts';
import { collectionPath, type ListOptions, listObjects } from '../kube/objects.ts';
import { Namespaces } from '../model/builtins.ts';
import { groupBy, groups, memoize } from '../model/collections.ts';
import { type Item, type Manifest, type Ref, type ResourceType, toItem, typeName } from '../model/objects.ts';
import { type Cluster, usableEtcd } from './cluster.ts';
import { getOne, type Listing, listType, merge } from './listing.ts';

export interface Found<T = Manifest> {
  item: Item;
  body: T;
}

/** One inspection's view of a cluster. It reads nothing twice, and is thrown away with the inspection. */
export interface Reader {
  cluster: Cluster;
  discovery: Discovery;
  served(name: string): ServedType | undefined;
  list(type: ResourceType, namespace?: string): Promise<Listing>;
  /** Every type that can be deleted: namespaced ones in one namespace or in all, or cluster-scoped ones. */
  sweep(where: { namespace?: string } | 'cluster-scoped'): Promise<Listing>;
  get(ref: Ref): Promise<Listing>;
  /** Announces what `get` will be asked for, so that crowded collections are listed instead. */
  expect(refs: Ref[]): void;
  /** Announces that all of a namespace goes into the plan, so that one with too much is refused at once. */
  bound(namespace: string): void;
  /** From now on, namespaces are cut from cluster-wide lists. That pays when there are many. */
  widen(): void;
  whole<T = Manifest>(type: ResourceType, options?: ListOptions): Promise<Found<T>[] | ApiError>;
  /** Works something out once for this inspection, however many targets need it. */
  once<T>(compute: (reader: Reader) => T): T;
  /** Every key in the cluster's etcd, or none without access. */
  keys(): Promise<string[]>;
}

const isSwept = (type: ServedType) => type.verbs.includes('list') && type.verbs.includes('delete');

export async function createReader(cluster: Cluster): Promise<Reader> {
  const lists = new Map<string, Promise<Listing>>();
  const early = listType(cluster, { ...Namespaces, versions: ['v1'], aliases: [], verbs: [] });
  lists.set(collectionPath(Namespaces), early);
  const [discovery] = await Promise.all([discover(cluster.kube), early]);
  const types = new Map(discovery.types.map((type) => [typeName(type), type]));
  const swept = discovery.types.filter((type) => isSwept(type) && !isAlias(type));
  const servedAs = (type: ResourceType): ServedType =>
    types.get(typeName(type)) ?? { ...type, versions: [type.version], aliases: [], verbs: [] };
  const complete = (listing: Listing) => !listing.unreadable.length && !listing.corrupt.length;
  const byNamespace = memoize((listing: Listing) => groupBy(listing.items, (item) => item.namespace));
  const byName = memoize((listing: Listing) => groupBy(listing.items, (item) => item.name));
  // Hundreds of lists queue here, so that the few requests on which others depend do not wait behind them.
  const inBulk = pLimit(cluster.kube.width());
  const bounded = new Set<string | undefined>();
  let wide = false;

  function list(type: ResourceType, namespace?: string): Promise<Listing> {
    const served = servedAs(type);
    const path = collectionPath(served, namespace);
    const listing = lists.get(path) ?? read(served, served.namespaced ? namespace : undefined);
    lists.set(path, listing);
    return listing;
  }

  async function read(type: ServedType, namespace?: string): Promise<Listing> {
    if (namespace && (wide || lists.has(collectionPath(type)))) {
      const all = await list(type);
      if (complete(all)) return { ...all, items: byNamespace(all).get(namespace) ?? [] };
    }
    return inBulk(listType, cluster, type, namespace, bounded.has(namespace));
  }

  async function get(ref: Ref): Promise<Listing> {
    const type = servedAs(ref.type);
    if (lists.has(collectionPath(type, ref.namespace)) || lists.has(collectionPath(type))) {
      const listing = await list(type, ref.namespace);
      if (complete(listing)) return { ...listing, items: byName(listing).get(ref.name) ?? [] };
    }
    return getOne(cluster, { ...ref, type });
  }

  const whole = memoize(
    async (type: ResourceType, options: ListOptions = {}) =>
      listObjects(cluster.kube, type, { ...options, whole: true }, (body) => {
        const item = toItem(type, body);
        return { item, body: { ...body, metadata: { ...body.metadata, managedFields: undefined } } };
      }).catch((error) => (asApiError(error).status === 404 ? [] : asApiError(error))),
    (type, options) => JSON.stringify([typeName(type), options ?? {}]),
  );

  const reader: Reader = {
    cluster,
    discovery,
    served: (name) => types.get(name),
    list,
    sweep: memoize(
      async (where) => {
        const namespace = where === 'cluster-scoped' ? undefined : where.namespace;
        const wanted = swept.filter((type) => type.namespaced === (where !== 'cluster-scoped'));
        return merge(await Promise.all(wanted.map((type) => list(type, namespace))));
      },
      (where) => JSON.stringify(where),
    ),
    get,
    expect(refs) {
      for (const group of groups(refs, (ref) => collectionPath(ref.type, ref.namespace))) {
        // A failure surfaces where the listing is awaited.
        if (group.length > FEW) list(group[0].type, group[0].namespace).catch(() => undefined);
      }
    },
    bound: (namespace) => void bounded.add(namespace),
    widen() {
      wide = true;
    },
    whole: whole as Reader['whole'],
    once: memoize((compute: (reader: Reader) => unknown) => compute(reader)) as Reader['once'],
    keys: memoize(async () => (await usableEtcd(cluster))?.keys(`${cluster.etcdPrefix}/`) ?? []),
  };
  return reader;
}

/** For evidence that is good to have: a list that failed counts as empty. */
export const orNone = <T>(result: T[] | ApiError): T[] => (result instanceof ApiError ? [] : result);
