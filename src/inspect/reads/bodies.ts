import { knownOperator } from '../../catalogue/lookup.ts';
import { asApiError } from '../../cluster/errors.ts';
import { eachManifest } from '../../cluster/fetch.ts';
import { collectionPath } from '../../cluster/paths.ts';
import { groups, unique } from '../../data/collections.ts';
import { stringifyExact } from '../../data/exact-json.ts';
import type { Graph } from '../../graph/graph.ts';
import { referrersOf } from '../../graph/queries.ts';
import { Attachments, ConfigMaps, Namespaces, Pods, Secrets, Services } from '../../kubernetes/builtins.ts';
import { type Item, is, type Manifest } from '../../kubernetes/objects.ts';
import { contentFailure, saysTooLarge } from '../../kubernetes/refusals.ts';
import { standsForData } from '../../kubernetes/storage.ts';
import type { Member, Scope } from '../../model/scope.ts';
import { mustGo } from '../../model/scope.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { readCatalogue } from '../controllers/catalogue.ts';
import { see } from '../members/scope.ts';
import { failedRead } from './listing.ts';
import type { Reader } from './reader.ts';

/** Types whose spec or status the causes and the effects read. */
const isTelling = (item: Item) =>
  standsForData(item) || [Namespaces, Pods, Services, Attachments].some((type) => is(item, type));

/** Deleting an object that has finalizers first stores it with a timestamp, which takes room. */
const mayBeTooLargeToMark = ({ deletedAt, finalizers }: Item) => deletedAt === undefined && finalizers.length > 0;

/** The objects to measure, because a namespace or a step has reported one as too large. */
export function suspectedOfSize({ members, memory }: Scope, bodies: Snapshot['bodies']): Item[] {
  const items = members.map(({ item }) => item);
  const isReported = items.some(
    (item) => is(item, Namespaces) && saysTooLarge(contentFailure(bodies.get(item.uid)) ?? ''),
  );
  return items.filter((item) => mayBeTooLargeToMark(item) && (isReported || memory.oversized?.includes(item.uid)));
}

/** Adds these objects' spec and status to `bodies`, and the size in `bytes` of some. A read that fails is thrown. */
export async function readBodies(reader: Reader, items: Item[], bodies: Snapshot['bodies']): Promise<void> {
  const wanted = items.filter((item) => !bodies.has(item.uid) && !is(item, Secrets) && !is(item, ConfigMaps));
  await eachManifest(reader.cluster.kube, wanted, (item, manifest) => {
    const { metadata, spec, status } = manifest;
    const bytes = mayBeTooLargeToMark(item) ? Buffer.byteLength(stringifyExact(manifest)) : undefined;
    // Crossplane keeps the one identifier of what it made in an annotation.
    const annotations = Object.entries(metadata.annotations ?? {}).filter(([, value]) => value.length < 1000);
    bodies.set(item.uid, {
      metadata: { ...metadata, annotations: Object.fromEntries(annotations) },
      spec,
      status,
      bytes,
    });
  });
}

/** The bodies that decide what the targets' deletion sets off. One that cannot be read is a gap of its target. */
export async function readMemberBodies(reader: Reader, scopes: Scope[], graph: Graph): Promise<Snapshot['bodies']> {
  const members = scopes.flatMap((scope) => scope.members);
  const bodies = new Map(
    members.flatMap(({ item, stored }): [string, Manifest][] => (stored ? [[item.uid, stored]] : [])),
  );
  const catalogue = await reader.once(readCatalogue);
  const hasKnownCleanup = ({ finalizers, type }: Item) =>
    finalizers.some((name) => knownOperator(catalogue, name, type));
  // Those are read with the evidence on their controllers, and only if that needs them.
  const isStuck = (one: Member | { item: Item }) => 'role' in one && mustGo(one) && one.item.deletedAt !== undefined;
  const wanted = [
    ...members,
    ...scopes.flatMap((scope) => referrersOf(graph, scope).map((item) => ({ item, scope }))),
  ].filter((one) => isTelling(one.item) || (!isStuck(one) && hasKnownCleanup(one.item)));
  await Promise.all(
    groups(wanted, ({ item }) => collectionPath(item.type, item.namespace)).map(async (same) => {
      const items = same.map(({ item }) => item);
      const failure = await readBodies(reader, items, bodies).catch(asApiError);
      const reading = failure && (await failedRead(reader.cluster, same[0].item.type, failure));
      if (reading) for (const scope of unique(same.map(({ scope }) => scope))) see(scope, 'effects', reading);
    }),
  );
  return bodies;
}
