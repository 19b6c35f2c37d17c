import { flatMapAsync, groupBy, memoize, uniqueBy } from '../../../collections.ts';
import {
  holds,
  knownOperator,
  segments,
  switchedOffBy,
  valuesAt,
  wordsAt,
} from '../../../controllers/catalogue/lookup.ts';
import { readCatalogue } from '../../../controllers/catalogue/read.ts';
import type { Catalogue, Link } from '../../../controllers/catalogue/types.ts';
import { finalizerHolds } from '../../../controllers/find.ts';
import { judgementFor, mayRun } from '../../../controllers/judge.ts';
import { Nodes, Pods } from '../../../kube/builtins.ts';
import { groupIn, groupOf, type Item, is, type Manifest, type ResourceType } from '../../../kube/objects.ts';
import { unservedIn } from '../../../kube/reader/extensions.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { decodable, merge, narrow, type Reading, readingOf, refine, seenIn } from '../../../kube/reading.ts';
import { dig, digText } from '../../../text/json.ts';
import { Problem } from '../../../text/text.ts';
import { mustGo, see } from '../../scope.ts';
import { type Edge, type Takes, takes, waitsFor } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';
import { attachedTo } from './content.ts';

/** What the catalogue says that each guard waits for, and each cleanup will once its object is deleted. */
export const catalogued: FindWithEvidence = async ({ reader, scopes }, examined) => {
  const { catalogue, bodies } = await examined;
  const held = scopes
    .flatMap(({ members }) => members.filter(mustGo))
    .flatMap(({ item, scope }) => finalizerHolds([item], bodies).map((hold) => ({ ...hold, scope })));
  // Only now, so that a bad row stops no plan that has no use for the catalogue.
  if (held.length && catalogue.invalid) throw new Problem(catalogue.unread ?? []);
  return flatMapAsync(held, async ({ item, finalizer, scope }): Promise<Edge[]> => {
    const row = knownOperator(catalogue, finalizer, item.type);
    if (!row?.waitsFor || (!row.guard && item.deletedAt !== undefined)) return [];
    const reading = await linkedBy(reader, row.waitsFor, item, bodies.get(item.uid));
    if (!row.guard) return waitsFor(item, see(scope, 'report', reading), { as: 'cleanup', finalizer });
    const edges = waitsFor(item, seenIn(reading), { as: 'guard', finalizer });
    if (reading.complete) return edges;
    const unread = [...reading.unreadable.map(({ type }) => type), ...reading.corrupt.map(({ key }) => key)];
    return [...edges, { relation: 'may wait for', from: item, finalizer, unread }];
  });
};

/** The objects that a row's links lead to from this one. */
export async function linkedBy(reader: Reader, links: Link[], item: Item, body?: Manifest): Promise<Reading> {
  const readings = links
    .filter(({ onlyIf = [] }) => !body || onlyIf.every((condition) => holds(condition, body)))
    .map((link) => (link.namedIn ? named(reader, link, link.namedIn, item, body) : linked(reader, link, item, body)));
  return refine(merge(await Promise.all(readings)), (all) =>
    uniqueBy(all, ({ uid }) => uid).filter(({ uid }) => uid !== item.uid),
  );
}

const fill = (template: string, { name, namespace = '', type: { group, kind } }: Item) =>
  template.replace(
    /\{(name|namespace|group|kind)\}/g,
    (_, key: string) => digText({ name, namespace, group, kind }, key) ?? '',
  );

/** Thousands of guarded objects can ask about one list, so it is gone through once for each link. */
const indexes = (reader: Reader) =>
  memoize(
    async (type: ResourceType, namespace: string | undefined, { field, owned, where = [] }: Link) => {
      const byLabelOnly = [field, ...where.flatMap((test) => [test.field, test.and?.field])].every(
        (path) => !path || path.startsWith('metadata.labels'),
      );
      const all: Reading<Found<unknown>> = byLabelOnly
        ? refine(await reader.list(type, namespace), (items) =>
            items.map((item) => ({ item, body: { metadata: item } })),
          )
        : await reader.whole(type, { namespace });
      function keysOf({ item, body }: Found<unknown>) {
        if (field) return wordsAt(body, field) ?? [];
        return owned ? item.owners.map(({ uid }) => uid) : [''];
      }
      const entries = seenIn(all)
        .filter(({ body }) => where.every((condition) => holds(condition, body)))
        .flatMap((found) => keysOf(found).map((key) => ({ key, item: found.item })));
      const index = groupBy(entries, ({ key }) => key);
      return (key: string) => refine(all, () => (index.get(key) ?? []).map(({ item }) => item));
    },
    (...all) => JSON.stringify(all),
  );

async function linked(reader: Reader, link: Link, item: Item, body?: Manifest): Promise<Reading> {
  const name = fill(link.type ?? '', item);
  const type = reader.served(name);
  if (!type) return unservedIn(reader.discovery, groupIn(name));
  // Asking for one node's pods spares a list of all the cluster's.
  if (is(item, Nodes) && name === Pods.resource && link.field === 'spec.nodeName' && !link.where && !link.equals)
    return attachedTo(reader, item);
  const [home = item.namespace] = (link.namespaceIn && wordsAt(body, link.namespaceIn)) || [];
  const namespace = type.namespaced && !link.anyNamespace ? home : undefined;
  const find = await reader.once(indexes)(type, namespace, link);
  if (link.field) return find(fill(link.equals ?? '{name}', item));
  return find(link.owned ? item.uid : '');
}

async function named(reader: Reader, link: Link, path: string, item: Item, body?: Manifest): Promise<Reading> {
  if (!body) return readingOf([], [{ type: path, reason: 'error', message: 'the field was not read' }]);
  const readings = valuesAt(body, segments(path))
    .flat()
    .map(async (reference) => {
      // A whole manifest has its name and namespace in its metadata.
      const field = (...path: string[]) => digText(reference, ...path) ?? digText(reference, 'metadata', ...path);
      const name = typeof reference === 'string' ? reference : (field('name') ?? field('resourceRef', 'name'));
      const given = link.type && fill(link.type, item);
      const group = given
        ? groupIn(given)
        : (field('apiGroup') ?? field('group') ?? groupOf(field('apiVersion') ?? ''));
      const type = given
        ? reader.served(given)
        : reader.discovery.types.find((served) => served.group === group && served.kind === dig(reference, 'kind'));
      if (!name || /^\.{1,2}$/.test(name)) return readingOf([]);
      if (!type) return unservedIn(reader.discovery, group);
      const namespace = type.namespaced ? (field('namespace') ?? item.namespace) : undefined;
      // A cluster-scoped object may name a namespaced one without saying where.
      if (type.namespaced && (!namespace || link.anyNamespace)) {
        return narrow(await reader.list(type), (other) => other.name === name);
      }
      return reader.get({ type, name, namespace });
    });
  return merge(await Promise.all(readings));
}

/** What a known operator deletes inside the cluster when it cleans up, such as a Crossplane claim's composite. */
export const composed: FindWithEvidence = async ({ reader, scopes }, examined) => {
  const catalogue = await reader.once(readCatalogue);
  const cleanups = scopes
    .flatMap(({ members }) => members)
    .flatMap((member) => takingRows(catalogue, member.item).map((one) => ({ member, ...one })));
  const snapshot = await examined;
  return flatMapAsync(cleanups, async ({ member: { item, scope }, finalizer, row }) => {
    const judgement = judgementFor(snapshot, item, finalizer);
    // A controller that is down may be back before a live object's turn. One that is stuck takes a repair.
    const willRun = item.deletedAt === undefined ? judgement?.verdict !== 'gone' : !judgement || mayRun(judgement);
    const body = snapshot.bodies.get(item.uid);
    return willRun ? see(scope, 'effects', await takenBy(reader, item, body, { finalizer, row })) : [];
  });
};

/** The finalizers of an object whose cleanup deletes something in this cluster. */
export const takingRows = (catalogue: Catalogue, { finalizers, type }: Item) =>
  finalizers.flatMap((finalizer) => {
    const row = knownOperator(catalogue, finalizer, type);
    return row?.takes ? [{ finalizer, row }] : [];
  });

/** What one of those cleanups deletes, if it runs. */
export async function takenBy(
  reader: Reader,
  item: Item,
  body: Manifest | undefined,
  { finalizer, row }: ReturnType<typeof takingRows>[number],
): Promise<Reading<Takes>> {
  const links = switchedOffBy(row, body) ? [] : (row.takes ?? []);
  const readings = links.map(async ({ uidIn, isAll, mayBeRemote, ...link }) => {
    const [uid] = (uidIn && wordsAt(body, uidIn)) || [];
    const isPossible = mayBeRemote || (uidIn !== undefined && uid === undefined);
    const found = narrow(decodable(await linkedBy(reader, [link], item, body)), (one) => !uid || one.uid === uid);
    return refine(found, (all) =>
      takes(item, all, 'composed').map((edge) => ({
        ...edge,
        isPossible: isPossible || undefined,
        wholeCleanupOf: isAll && !isPossible ? finalizer : undefined,
      })),
    );
  });
  return merge(await Promise.all(readings));
}
