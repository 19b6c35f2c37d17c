import { groups, unique, uniqueBy } from '../../collections.ts';
import { knownOperator, needsBodies } from '../../controllers/catalogue/lookup.ts';
import { readCatalogue } from '../../controllers/catalogue/read.ts';
import { byController, controllerFinder, type FinalizerHold, finalizerHolds } from '../../controllers/find.ts';
import { complaintsOf } from '../../controllers/waits/reports.ts';
import { asApiError } from '../../kube/api/errors.ts';
import { eachManifest } from '../../kube/api/list.ts';
import { collectionPath, getObject } from '../../kube/api/requests.ts';
import {
  Attachments,
  ConfigMaps,
  foreignFinalizers,
  Namespaces,
  Nodes,
  Pods,
  Secrets,
  Services,
  StorageClasses,
  trueConditions,
} from '../../kube/builtins.ts';
import { type Item, is, type Manifest } from '../../kube/objects.ts';
import { failedRead } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { seenIn } from '../../kube/reading.ts';
import { contentFailure, saysTooLarge } from '../../kube/refusals.ts';
import { isReclaimed, standsForData } from '../../kube/storage.ts';
import { dig, digText, stringifyExact } from '../../text/json.ts';
import type { Graph } from '../graph/graph.ts';
import { referrersOf } from '../graph/queries.ts';
import { isTakenDown, type Member, mustGo, type Scope, see } from '../scope.ts';
import type { Snapshot } from '../snapshot.ts';

/** Of many objects that one unknown finalizer holds, this many are read for their errors. */
const SAMPLE = 8;

/** What it takes to judge why the members do not go. */
export async function gatherEvidence(
  reader: Reader,
  scopes: Scope[],
  memberBodies: Promise<Snapshot['bodies']>,
  unordered: boolean,
) {
  const members = scopes.flatMap((scope) => scope.members);
  // The controller of what is only pruned matters if it may be among the workloads that go, or a merge may hang.
  const stopsWorkload = members.some(({ item }) => item.type.group === 'apps' && item.deletedAt === undefined);
  const doomed = uniqueBy(
    members.filter(stopsWorkload || unordered ? isTakenDown : mustGo).map(({ item }) => item),
    ({ uid }) => uid,
  );
  // Controllers take the longest to look for, so that starts before a Namespace's second list of finalizers is known.
  const isAnyHeld = doomed.some((item) => foreignFinalizers(item).length);
  const [bodies] = await Promise.all([memberBodies, isAnyHeld && reader.once(controllerFinder)]);
  const holds = finalizerHolds(doomed, bodies);
  const nodeNames = doomed.flatMap(
    (item) => (is(item, Pods) && digText(bodies.get(item.uid), 'spec', 'nodeName')) || [],
  );
  const now = reader.cluster.kube.now();
  const unended = doomed.filter((item) => is(item, Pods) && (item.graceEndsAt ?? Infinity) <= now);
  const [found, nodes, sparingClasses, ofKubelets] = await Promise.all([
    findControllers(reader, holds, bodies),
    nodeStates(reader, nodeNames),
    readSparingClasses(reader, members, bodies),
    // A kubelet says in events why it cannot end a pod. The pod's status only says that it is not ready.
    complaintsOf(reader, unended, new Map()),
  ]);
  const complaints = new Map([...ofKubelets, ...found.complaints]);
  return { bodies, nodes, sparingClasses, controllers: new Map(found.controllers), complaints };
}

async function findControllers(reader: Reader, holds: FinalizerHold[], bodies: Snapshot['bodies']) {
  if (!holds.length) return { controllers: [], complaints: [] };
  const kinds = byController(holds);
  const lastWrite = (item: Item) => Math.max(0, ...item.writers.map(({ at }) => at || 0));
  const catalogue = await reader.once(readCatalogue);
  const worthReading = kinds.flatMap(({ finalizer, items }) =>
    needsBodies(knownOperator(catalogue, finalizer, items[0].type), items.length)
      ? items
      : items.toSorted((a, b) => lastWrite(b) - lastWrite(a)).slice(0, SAMPLE),
  );
  const [controllers, complaints] = await Promise.all([
    reader
      .once(controllerFinder)
      .then((find) =>
        Promise.all(
          kinds.map(async ({ key, finalizer, items }) => [key, await find(finalizer, items, bodies)] as const),
        ),
      ),
    readBodies(reader, worthReading, bodies).then(() =>
      complaintsOf(reader, unique(holds.map(({ item }) => item)), bodies),
    ),
  ]);
  return { controllers, complaints };
}

/** A class that cannot be read is taken to destroy. */
async function readSparingClasses(reader: Reader, members: Member[], bodies: Snapshot['bodies']): Promise<Set<string>> {
  const hasClass = ({ item }: Member) =>
    isReclaimed(item, bodies.get(item.uid)) && digText(bodies.get(item.uid), 'spec', 'storageClassName');
  const classes = members.some(hasClass) ? seenIn(await reader.whole(StorageClasses)) : [];
  const spares = ([key, value]: [string, unknown]) =>
    /^(onDelete=(retain|archive)|archiveOnDelete=true)$/i.test(`${key}=${value}`);
  const sparing = classes.filter(({ body }) => Object.entries(dig(body, 'parameters') ?? {}).some(spares));
  return new Set(sparing.map(({ item }) => item.name));
}

async function nodeStates(reader: Reader, names: string[]): Promise<Snapshot['nodes']> {
  const nodes: Snapshot['nodes'] = new Map();
  await Promise.all(
    unique(names).map(async (name) => {
      const node = await getObject(reader.cluster.kube, { type: Nodes, name }).catch(asApiError);
      if (node instanceof Error) return;
      const isReady = trueConditions(node).some(({ type }) => type === 'Ready');
      if (node) nodes.set(name, isReady ? 'ready' : 'unreachable');
      else nodes.set(name, 'missing');
    }),
  );
  return nodes;
}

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
