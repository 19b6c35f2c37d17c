import type { V1APIService } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { groupBy, groups, memoize } from '../../collections.ts';
import type { Rules } from '../../config/rules.ts';
import type { Cluster } from '../api/cluster.ts';
import { type Discovery, isAlias, type ServedType, typeOfKind } from '../api/discovery.ts';
import { FEW, type ListOptions } from '../api/list.ts';
import { type Sieve, sieveOn } from '../api/protobuf.ts';
import { collectionPath } from '../api/requests.ts';
import { Events, Namespaces } from '../builtins.ts';
import {
  groupOf,
  type Item,
  is,
  type Manifest,
  type OwnerReference,
  type Ref,
  type ResourceType,
  refKey,
  typeName,
} from '../objects.ts';
import { merge, type Reading, readingOf } from '../reading.ts';
import { discoverWithExtensions, undiscovered } from './extensions.ts';
import { checkSize, type Found, getOne, listType, listWhole } from './listing.ts';

/** `cluster-owned`: in any namespace, at least whatever has a cluster-scoped owner. */
type Where = { namespace?: string } | 'cluster-scoped' | 'cluster-owned';

/** One inspection's view of a cluster. It reads nothing twice, and is thrown away with the inspection. */
export interface Reader {
  cluster: Cluster;
  discovery: Discovery;
  /** The APIServices of extension API servers. */
  extensions: Reading<Found<V1APIService>>;
  served(name: string): ServedType | undefined;
  list(type: ResourceType, namespace?: string): Promise<Reading>;
  /** Every type that can be deleted, except Events. A group that could not be discovered is a gap. */
  sweep(where: Where): Promise<Reading>;
  /** The same types in the whole cluster. It keeps only what passes the sieve, and remembers nothing. */
  sift(sieve: Sieve): Promise<Reading>;
  get(ref: Ref): Promise<Reading>;
  /** Announces what `get` will be asked for, so that crowded collections are listed instead. */
  expect(refs: Ref[]): void;
  /** Announces the namespaces that are targets, so that one list of each type finds their content and dependents. */
  expectNamespaces(names: string[]): void;
  /** From now on, namespaces are cut from cluster-wide lists. That pays when there are many. */
  widen(): void;
  whole<T = Manifest>(type: ResourceType, options?: ListOptions): Promise<Reading<Found<T>>>;
  /** Works something out once for this inspection, however many targets need it. */
  once<T>(compute: (reader: Reader) => T): T;
}

/** From this many namespaces on, one cluster-wide list of each type costs less than one for each namespace. */
export const MANY_NAMESPACES = 6;

export const isSwept = (type: ServedType) =>
  type.verbs.includes('list') && type.verbs.includes('delete') && !isAlias(type) && typeName(type) !== Events.resource;

export async function createReader(cluster: Cluster): Promise<Reader> {
  const lists = new Map<string, Promise<Reading>>();
  const early = listType(cluster, { ...Namespaces, versions: ['v1'], aliases: [], verbs: [] });
  lists.set(collectionPath(Namespaces), early);
  const [{ discovery, extensions }] = await Promise.all([discoverWithExtensions(cluster), early]);
  const types = new Map(discovery.types.map((type) => [typeName(type), type]));
  const swept = discovery.types.filter(isSwept);
  const servedAs = (type: ResourceType): ServedType =>
    types.get(typeName(type)) ?? { ...type, versions: [type.version], aliases: [], verbs: [] };
  const byNamespace = memoize((items: Item[]) => groupBy(items, (item) => item.namespace));
  const byName = memoize((items: Item[]) => groupBy(items, (item) => item.name));
  // Hundreds of lists queue here, so that the few requests on which others depend do not wait behind them.
  const inBulk = pLimit(cluster.kube.width());
  let targets = new Set<string | undefined>();
  let wide = false;

  function list(type: ResourceType, namespace?: string): Promise<Reading> {
    const served = servedAs(type);
    const path = collectionPath(served, namespace);
    const listing = lists.get(path) ?? read(served, served.namespaced ? namespace : undefined);
    lists.set(path, listing);
    return listing;
  }

  const isListedWhole = (type: ServedType) => wide || lists.has(collectionPath(type));

  /** Goes through all namespaces, and keeps only what is in a target or may have a cluster-scoped owner. */
  function listsAround(namespaces: string[]) {
    const sieve = sievesAround(namespaces, discovery, cluster.rules);
    return memoize((type: ServedType) =>
      isListedWhole(type) ? list(type) : inBulk(listType, cluster, type, undefined, sieve()),
    );
  }
  let around = listsAround([]);

  async function read(type: ServedType, namespace?: string): Promise<Reading> {
    let all: Reading | undefined;
    if (targets.has(namespace) && isSwept(type)) all = await around(type);
    else if (namespace && isListedWhole(type)) all = await list(type);
    if (all?.complete) return readingOf(byNamespace(all.items).get(namespace) ?? []);
    return inBulk(listType, cluster, type, namespace);
  }

  const getSingly = memoize((ref: Ref & { type: ServedType }) => getOne(cluster, ref), refKey);

  async function get(ref: Ref): Promise<Reading> {
    const type = servedAs(ref.type);
    const isListed = lists.has(collectionPath(type, ref.namespace)) || lists.has(collectionPath(type));
    // A list of Events is only a sample.
    if (isListed && !is(ref, Events)) {
      const listing = await list(type, ref.namespace);
      if (listing.complete) return readingOf(byName(listing.items).get(ref.name) ?? []);
    }
    return getSingly({ ...ref, type });
  }

  async function sweep(where: Where): Promise<Reading> {
    const wanted = swept.filter((type) => type.namespaced === (where !== 'cluster-scoped'));
    const listings = wanted.map((type) =>
      where === 'cluster-owned' ? around(type) : list(type, where === 'cluster-scoped' ? undefined : where.namespace),
    );
    return merge([...(await Promise.all(listings)), readingOf([], undiscovered(discovery))]);
  }

  const reader: Reader = {
    cluster,
    discovery,
    extensions,
    served: (name) => types.get(name),
    list,
    sweep: memoize(sweep, (where) => JSON.stringify(where)),
    async sift(sieve) {
      const listings = await Promise.all(swept.map((type) => inBulk(listType, cluster, type, undefined, sieve)));
      return merge([...listings, readingOf([], undiscovered(discovery))]);
    },
    get,
    expect(refs) {
      for (const group of groups(refs, (ref) => collectionPath(ref.type, ref.namespace))) {
        // A failure surfaces where the listing is awaited.
        if (group.length > FEW) list(group[0].type, group[0].namespace).catch(() => undefined);
      }
    },
    expectNamespaces(names) {
      targets = new Set(names);
      around = listsAround(names);
    },
    widen() {
      wide = true;
    },
    whole: memoize(
      (type: ResourceType, options: ListOptions = {}) => listWhole(cluster, type, options),
      (type, options) => JSON.stringify([typeName(type), options ?? {}]),
    ) as Reader['whole'],
    once: memoize((compute: (reader: Reader) => unknown) => compute(reader)) as Reader['once'],
  };
  return reader;
}

/**
 * A cluster-scoped object can own objects in any namespace, and no selector asks for owners. So every type has to be
 * listed in full, though nearly all of a large cluster is of no interest. This makes the sieve for one such list, which
 * keeps what is in the `namespaces` and what may have a cluster-scoped owner.
 */
export function sievesAround(namespaces: string[], discovery: Discovery, rules: Rules): () => Sieve {
  // A kind that is not served may have been cluster-scoped.
  const isNeighbour = memoize(
    ({ apiVersion, kind }: OwnerReference) => typeOfKind(discovery, groupOf(apiVersion), kind)?.namespaced,
    ({ apiVersion, kind }) => `${apiVersion} ${kind}`,
  );

  return () => {
    let inside = 0;
    return sieveOn(['namespace', 'ownerReferences'], ({ namespace = '', ownerReferences = [] }) => {
      if (!namespaces.includes(namespace)) return !ownerReferences.every(isNeighbour);
      if (namespaces.length === 1) checkSize(rules, ++inside);
      return true;
    });
  };
}
