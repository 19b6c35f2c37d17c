import { flatMapAsync, groupBy, memoize, unique, uniqueBy } from '../../collections.ts';
import type { ServedType } from '../../kube/api/discovery.ts';
import { Claims, ConfigMaps, isCustom, Nodes, Secrets, ServiceAccounts } from '../../kube/builtins.ts';
import { groupOf, type Item, is, type Manifest, type Ref, type ResourceType, typeName } from '../../kube/objects.ts';
import { isSwept, type Reader } from '../../kube/reader/reader.ts';
import { isAbsent, merge, narrow, seenIn } from '../../kube/reading.ts';
import { digText } from '../../text/json.ts';
import { domainWords } from '../names.ts';
import { findByName } from './errors.ts';
import type { Lead } from './types.ts';

// What refers to an object, and what it refers to, for an operator that the catalogue need not know.

/** A name in a spec. */
export interface Reference {
  /** What its field is named after, in lower case and in the singular: `deploymentpipeline` for `deploymentPipelineRef`. */
  noun: string;
  name: string;
  namespace?: string;
  kind?: string;
  group?: string;
  /** Its field is called a reference, or it has a kind. A bare name may be that of something outside the cluster. */
  isExplicit: boolean;
}

const NAME = /^(?:([a-z\d][a-z\d-]{0,62})\/)?([a-z\d](?:[a-z\d.-]{0,251}[a-z\d])?)$/;
/** A spec can embed whole templates, whose names are no references of its own. */
const DEEPEST = 6;

export function referencesIn(value: unknown, key = '', depth = 0): Reference[] {
  const noun = key.toLowerCase().replace(/(key)?(ref|reference)s?$|names?$|(?<!s)s$/, '');
  const isExplicit = /ref(erence)?s?$/i.test(key);
  if (typeof value === 'string') {
    const [, namespace, name] = NAME.exec(value) ?? [];
    return name && noun ? [{ noun, name, namespace, isExplicit }] : [];
  }
  if (!value || typeof value !== 'object' || depth > DEEPEST) return [];
  if (Array.isArray(value)) return value.flatMap((one) => referencesIn(one, key, depth));
  const [name, namespace, kind, apiVersion] = ['name', 'namespace', 'kind', 'apiVersion'].map((one) =>
    digText(value, one),
  );
  const group = digText(value, 'apiGroup') ?? digText(value, 'group') ?? (apiVersion && groupOf(apiVersion));
  const isNamed = name !== undefined && NAME.test(name) && depth > 0;
  return [
    ...(isNamed ? [{ noun, name, namespace, kind, group, isExplicit: isExplicit || !!kind }] : []),
    ...Object.entries(value).flatMap(([inner, field]) =>
      isNamed && inner === 'namespace' ? [] : referencesIn(field, inner, depth + 1),
    ),
  ];
}

/** Within one product, a field can go by the last words of a Kind: `project` for an AppProject. */
export function mayMean({ noun, kind, group }: Reference, type: ResourceType, isSameProduct: boolean): boolean {
  if (kind) return kind === type.kind && (group ?? type.group) === type.group;
  const endings = [...type.kind.matchAll(/[A-Z]/g)].map(({ index }) => type.kind.slice(index).toLowerCase());
  return noun.endsWith(type.kind.toLowerCase()) || (isSameProduct && endings.includes(noun));
}

const wordsOf = (type: ResourceType, finalizer: string) => [
  ...(isCustom(type) ? domainWords(type.group) : []),
  ...domainWords(finalizer.toLowerCase().split('/')[0] ?? ''),
];

/** Past this many, a product's types are narrowed to those of the object's own API group. */
const MOST_TYPES = 40;

/** The custom types of the product that a type or a finalizer belongs to. */
export function productTypes({ discovery }: Reader, type: ResourceType, finalizer: string): ServedType[] {
  const words = wordsOf(type, finalizer);
  const custom = discovery.types.filter((other) => isCustom(other) && isSwept(other));
  const siblings = custom.filter(({ group }) => group === type.group);
  const related = custom.filter(({ group }) => words.includes(domainWords(group).at(-1) ?? ''));
  return related.length > MOST_TYPES ? siblings : unique([...siblings, ...related]);
}

const indexes = (reader: Reader) => ({
  /** Thousands of held objects can share the types that are searched, so each list is gone through once. */
  byName: memoize(
    async (type: ResourceType, namespace?: string) =>
      groupBy(
        seenIn(await reader.whole(type, { namespace })).flatMap(({ item, body }) =>
          referencesIn(body.spec).map((reference) => ({ item, reference })),
        ),
        ({ reference }) => reference.name,
      ),
    (type, namespace) => `${typeName(type)} ${namespace}`,
  ),
  /** The product's own types in all namespaces, and any other custom type that has objects beside the held one. */
  places: memoize(
    async ({ type, namespace }: Item, finalizer: string) => {
      const own: ResourceType[] = productTypes(reader, type, finalizer);
      const near = seenIn(await reader.sweep(namespace ? { namespace } : 'cluster-scoped')).map((one) => one.type);
      const others = uniqueBy(near, typeName).filter(
        (one) => isCustom(one) && !own.some((known) => typeName(known) === typeName(one)),
      );
      return [
        ...own.map((type) => ({ type, namespace: undefined, isSameProduct: true })),
        ...others.map((type) => ({ type, namespace, isSameProduct: false })),
      ];
    },
    ({ type, namespace }, finalizer) => `${typeName(type)} ${namespace} ${finalizer}`,
  ),
});

/** The custom resources whose spec names this object. Its owners and what it owns do so as a matter of course. */
export async function referrersTo(reader: Reader, item: Item, finalizer: string): Promise<Item[]> {
  const { byName, places } = reader.once(indexes);
  const found = await flatMapAsync(await places(item, finalizer), async ({ type, namespace, isSameProduct }) =>
    ((await byName(type, namespace)).get(item.name) ?? []).filter(
      ({ item: from, reference }) =>
        mayMean(reference, item.type, isSameProduct) &&
        (!item.namespace || (reference.namespace ?? from.namespace ?? item.namespace) === item.namespace),
    ),
  );
  const owns = (owner: Item, { owners }: Item) => owners.some(({ uid }) => uid === owner.uid);
  return uniqueBy(
    found.map((one) => one.item),
    ({ uid }) => uid,
  ).filter((from) => from.uid !== item.uid && !owns(from, item) && !owns(item, from));
}

const USUAL = [Secrets, ConfigMaps, ServiceAccounts, Claims, Nodes];

/** What an object's spec names, and no longer exists. A failed read finds nothing. */
export function missingFrom(reader: Reader, item: Item, finalizer: string, body?: Manifest): Promise<Lead[]> {
  const own = productTypes(reader, item.type, finalizer);
  // Of Kubernetes' own types, only a pod's or an attachment's node bears on a third party's cleanup.
  const references = referencesIn(body?.spec).filter(({ noun, isExplicit }) =>
    isCustom(item.type) ? isExplicit || noun === 'node' : noun === 'node',
  );
  return flatMapAsync(references.slice(0, 20), async (reference): Promise<Lead[]> => {
    const { name, namespace = item.namespace } = reference;
    const types = reference.kind
      ? reader.discovery.types.filter((type) => isSwept(type) && mayMean(reference, type, false))
      : [
          ...USUAL.filter((type) => mayMean(reference, type, false)),
          ...own.filter((type) => mayMean(reference, type, true)),
        ];
    const refs = types.map((type): Ref => ({ type, name, namespace: type.namespaced ? namespace : undefined }));
    const found = await Promise.all(
      refs.map((ref) => (reference.namespace ? reader.get(ref) : findByName(reader, ref))),
    );
    const ref = refs.find(({ type }) => type.group === item.type.group) ?? refs[0];
    return ref && isAbsent(merge(found)) ? [{ kind: 'missing', ref, by: 'spec' }] : [];
  });
}

const MARKER =
  /(?:^|[./-])(?:(?:dependen(?:cy|t|ts)|dependants?|needed|required|referenced|used|in-use)[./-](?:of|by|for)|dependen(?:cy|t)|dependant|used-?by|referenced-?by)[./-]([a-z\d][a-z\d.-]*)$/;

/** The name of the object on whose behalf a finalizer is there, if the finalizer or an error shows that it has one. */
export function markedFor(finalizer: string, errors: string[]): string | undefined {
  const marked = MARKER.exec(finalizer)?.[1];
  if (marked && !/^(cleanup|protection|finalizer|check|guard|lock|tracking|resources?)$/.test(marked)) return marked;
  const last = /[./]([a-z\d]+(?:-[a-z\d]+)+)$/.exec(finalizer)?.[1];
  const isNamed = (error: string) =>
    last &&
    error
      .replaceAll(finalizer, '')
      .split(/[^a-z\d-]+/)
      .includes(last);
  return errors.some(isNamed) ? last : undefined;
}

/** The objects of that name, of any type, near the held one or among its product's. Undefined if a read failed. */
export async function bearersOf(reader: Reader, item: Item, finalizer: string, name: string) {
  const readings = await Promise.all([
    reader.sweep('cluster-scoped'),
    ...(item.namespace ? [reader.sweep({ namespace: item.namespace })] : []),
    ...productTypes(reader, item.type, finalizer).map((type) => reader.list(type)),
  ]);
  const bearers = narrow(
    merge(readings),
    // A finalizer cannot hold a slash, so it joins a namespace and a name in some other way.
    (one) =>
      one.uid !== item.uid &&
      (one.uid === name || [one.name, ...[...'.-'].map((joint) => one.namespace + joint + one.name)].includes(name)),
  );
  const seen = uniqueBy(seenIn(bearers), ({ uid }) => uid);
  const alike = seen.filter((one) => is(one, item.type));
  return seen.length || bearers.complete ? (alike.length ? alike : seen) : undefined;
}
