import { groupBy, memoize } from '../../collections.ts';
import type { Inventoried } from '../../controllers/gitops/deployers.ts';
import type { Scope } from '../../engine/scope.ts';
import type { UnavailableApi } from '../../engine/snapshot.ts';
import { digText, tryParse } from '../../text/json.ts';
import { excerpt } from '../../text/redact.ts';
import { usableEtcd } from '../api/cluster.ts';
import { typeOfKind } from '../api/discovery.ts';
import { Crds, Events, Services, servedType } from '../builtins.ts';
import { parseKey } from '../etcd-keys.ts';
import {
  groupIn,
  groupOf,
  type Item,
  type Manifest,
  type ResourceType,
  toItem,
  typeName,
  versionOf,
} from '../objects.ts';
import {
  type CorruptValue,
  decodable,
  isAbsent,
  merge,
  narrow,
  type Reading,
  readingOf,
  refine,
  seenIn,
  servesNoVersion,
} from '../reading.ts';
import { apiVersionServedBy, availability, unservedIn } from './extensions.ts';
import { type Found, getWhole } from './listing.ts';
import type { Reader } from './reader.ts';

/** What discovery does not show: CRDs that serve no version, and in etcd the keys of types that are not served. */
async function survey(reader: Reader) {
  const allKeys = usableEtcd(reader.cluster).then((etcd) => etcd?.keys(`${reader.cluster.etcdPrefix}/`));
  const [listing, keys = []] = await Promise.all([reader.list(Crds), allKeys]);
  const crds = seenIn(listing);
  const missing = crds.filter(({ name }) => !reader.served(name));
  const found = merge([
    refine(decodable(listing), () => []),
    ...(await Promise.all(missing.map((item) => getWhole(reader.cluster, item)))),
  ]);
  const unserved = narrow(found, ({ body }) => !servedType(body));
  // Whoever needs all types reads `unserved` too, and finds the gaps there.
  const lagging = seenIn(found).flatMap(({ body }) => servedType(body) ?? []);
  const failedGroups = reader.discovery.failed.map(groupOf);
  const isHidden = memoize((type: string) => !reader.served(type) && !failedGroups.includes(groupIn(type)));
  const entries = keys
    .map((key) => ({ key, ...parseKey(reader.cluster.etcdPrefix, key) }))
    .filter(({ custom }) => custom && isHidden(custom));
  const defined = new Set(
    [...crds, ...(listing.complete ? [] : listing.corrupt.map(({ ref }) => ref))].map(({ name }) => name),
  );
  return { unserved, lagging, entries, defined, certain: found.complete };
}

/** Types that a CRD serves and discovery does not show yet, as after an API server's restart. */
const laggingTypes = async (reader: Reader): Promise<ResourceType[]> => (await reader.once(survey)).lagging;

/** The type of this `plural.group`, if it is served. */
export const typeNamed = async (reader: Reader, name: string): Promise<ResourceType | undefined> =>
  reader.served(name) ?? (await laggingTypes(reader)).find((type) => typeName(type) === name);

/** CRDs that serve no version and may have objects in the namespace. Only etcd can rule that out. */
export async function unservedCrds(reader: Reader, namespace?: string): Promise<Reading<Found>> {
  const { unserved, entries } = await reader.once(survey);
  if (!namespace) return unserved;
  const seesKeys = await usableEtcd(reader.cluster);
  return narrow(
    unserved,
    ({ item, body }) =>
      digText(body, 'spec', 'scope') === 'Namespaced' &&
      (!seesKeys || entries.some((entry) => entry.custom === item.name && entry.namespace === namespace)),
  );
}

/** The keys of instances whose CRD is gone. */
export async function hiddenInstances(reader: Reader, namespace?: string): Promise<Scope['hidden']> {
  const { entries, defined, certain } = await reader.once(survey);
  const orphans = entries.filter(
    (entry) => certain && !defined.has(entry.custom ?? '') && (!namespace || entry.namespace === namespace),
  );
  return [...groupBy(orphans, (entry) => entry.custom ?? '')].map(([type, group]) => ({
    type,
    keys: group.map(({ key }) => key),
  }));
}

/** Reads hidden instances from etcd, where a custom resource is JSON unless it is encrypted. */
export async function readHidden(reader: Reader, { type: name, keys }: Scope['hidden'][number]) {
  const etcd = await usableEtcd(reader.cluster);
  const [resource = ''] = name.split('.');
  const group = groupIn(name);
  const instances: { item: Item; stored: Manifest }[] = [];
  const corrupt: CorruptValue[] = [];
  const message = 'its CRD is gone and it is not plain JSON';
  for (const entry of await Promise.all(keys.map((key) => etcd?.get(key)))) {
    if (!entry) continue;
    const { key, value, revision } = entry;
    const { namespace, name } = parseKey(reader.cluster.etcdPrefix, key);
    const parsed = tryParse<Manifest>(value.toString(), true);
    const stored = digText(parsed, 'metadata', 'uid') && digText(parsed, 'kind') ? parsed : undefined;
    const version = versionOf(stored?.apiVersion ?? '');
    const type = { group, version, resource, kind: stored?.kind ?? resource, namespaced: !!namespace };
    if (stored) instances.push({ item: toItem(type, stored), stored });
    else corrupt.push({ ref: { type, namespace, name }, key, revision, message });
  }
  return { instances, corrupt };
}

/** CRDs that serve no version, as the gaps that they are. */
function asGaps(crds: Reading<Found>): Reading {
  const gaps = seenIn(crds).map(({ item }) => servesNoVersion(item));
  return merge([refine(crds, () => []), readingOf([], gaps)]);
}

export const unservedTypes = async (reader: Reader): Promise<Reading> => asGaps(await unservedCrds(reader));

/** Everything in a namespace. Every type that may have objects there which cannot be seen is a gap. */
export async function namespaceContent(reader: Reader, namespace: string): Promise<Reading> {
  const [listing, events, crds, lagging] = await Promise.all([
    reader.sweep({ namespace }),
    reader.list(Events, namespace),
    unservedCrds(reader, namespace),
    laggingTypes(reader),
  ]);
  const late = await Promise.all(
    lagging.filter(({ namespaced }) => namespaced).map((type) => reader.list(type, namespace)),
  );
  return merge([listing, events, ...late, asGaps(crds)]);
}

export async function instancesOf(reader: Reader, crd: Item): Promise<Reading> {
  const type = await typeNamed(reader, crd.name);
  if (type) return reader.list(type);
  return asGaps(narrow(await unservedCrds(reader), ({ item }) => item.uid === crd.uid));
}

/** Every object in the cluster, except Events. */
export const everything = async (reader: Reader): Promise<Reading> =>
  merge(await Promise.all([reader.sweep({}), reader.sweep('cluster-scoped')]));

/** Those of some objects, noted earlier by name, that are still there and pass the test. */
export async function lookFor<Noted extends { type: string; name: string; namespace?: string }>(
  reader: Reader,
  objects: Noted[],
  isSame: (item: Item, noted: Noted) => boolean,
): Promise<Reading> {
  const refs = objects.map((noted) => ({ ...noted, type: reader.served(noted.type), noted }));
  reader.expect(refs.flatMap(({ type, ...ref }) => (type ? [{ ...ref, type }] : [])));
  const readings = refs.map(async ({ type, noted, ...ref }) =>
    type
      ? narrow(await reader.get({ ...ref, type }), (item) => isSame(item, noted))
      : unservedIn(reader.discovery, groupIn(noted.type)),
  );
  return merge(await Promise.all(readings));
}

/** The live object that a status or a manifest names by its kind. Anyone may have written that name. */
export async function findInventoried(reader: Reader, { group, kind, name, namespace }: Inventoried): Promise<Reading> {
  const type = typeOfKind(reader.discovery, group, kind);
  if (!type) return unservedIn(reader.discovery, group);
  const isNoName = (word = '') => /^\.{0,2}$|[/%]/.test(word);
  if (isNoName(name) || (type.namespaced && isNoName(namespace))) return readingOf([]);
  return reader.get({ type, name, namespace: type.namespaced ? namespace : undefined });
}

/** A Service that could not be read is not known to be missing. */
export const serviceIsMissing = async (reader: Reader, namespace = '', name = ''): Promise<boolean> =>
  isAbsent(await reader.get({ type: Services, namespace, name }));

export async function unavailableApis(reader: Reader): Promise<Reading<UnavailableApi>> {
  const { extensions, discovery } = reader;
  if (!extensions.complete) return refine(extensions, () => []);
  const down = extensions.items.filter(({ body }) => discovery.down.includes(apiVersionServedBy(body)));
  return readingOf(
    await Promise.all(
      down.map(async ({ item, body }) => {
        const { namespace, name } = body.spec?.service ?? {};
        const available = availability(body);
        return {
          item,
          service: `${namespace}/${name}`,
          dead: await serviceIsMissing(reader, namespace, name),
          message: excerpt((available?.status === 'False' && available.message) || 'its discovery is stale'),
        };
      }),
    ),
  );
}
