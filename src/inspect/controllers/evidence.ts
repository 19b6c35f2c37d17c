import { needsBodies } from '../../catalogue/identifiers.ts';
import { knownOperator } from '../../catalogue/lookup.ts';
import { asApiError } from '../../cluster/errors.ts';
import { getObject } from '../../cluster/objects.ts';
import { unique, uniqueBy } from '../../data/collections.ts';
import { digText } from '../../data/dig.ts';
import { foreignFinalizers, Nodes, Pods, trueConditions } from '../../kubernetes/builtins.ts';
import { type Item, is } from '../../kubernetes/objects.ts';
import { isTakenDown, mustGo, type Scope } from '../../model/scope.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { readBodies } from '../reads/bodies.ts';
import type { Reader } from '../reads/reader.ts';
import { readCatalogue } from './catalogue.ts';
import { complaintsOf } from './complaints.ts';
import { controllerFinder } from './find.ts';
import { byController, type FinalizerHold, finalizerHolds } from './held.ts';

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
  const [found, nodes, ofKubelets] = await Promise.all([
    findControllers(reader, holds, bodies),
    nodeStates(reader, nodeNames),
    // A kubelet says in events why it cannot end a pod. The pod's status only says that it is not ready.
    complaintsOf(reader, unended, new Map()),
  ]);
  const complaints = new Map([...ofKubelets, ...found.complaints]);
  return { bodies, nodes, controllers: new Map(found.controllers), complaints };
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
        Promise.all(kinds.map(async ({ key, finalizer, items }) => [key, await find(finalizer, items)] as const)),
      ),
    readBodies(reader, worthReading, bodies).then(() =>
      complaintsOf(reader, unique(holds.map(({ item }) => item)), bodies),
    ),
  ]);
  return { controllers, complaints };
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
