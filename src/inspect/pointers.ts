import { ClusterRoleBindings, MutatingWebhooks, ValidatingWebhooks, Volumes } from '../model/builtins.ts';
import { unique } from '../model/collections.ts';
import { dig, digList, digText, type Item } from '../model/objects.ts';
import { merge, type Reading, refine } from '../model/reading.ts';
import type { Found } from './listing.ts';
import type { Reader } from './reader.ts';

/** A cluster-scoped object, and something namespaced that it refers to. */
interface Pointer {
  item: Item;
  namespace?: string;
  name?: string;
}

const pointersIn = (reading: Reading<Found<unknown>>, references: (body: unknown) => unknown[]): Reading<Pointer> =>
  refine(reading, (all) =>
    all.flatMap(({ item, body }) =>
      references(body).map((to) => ({ item, namespace: digText(to, 'namespace'), name: digText(to, 'name') })),
    ),
  );

async function serviceCallers(reader: Reader): Promise<Reading<Pointer>> {
  const webhooks = merge(await Promise.all([ValidatingWebhooks, MutatingWebhooks].map((type) => reader.whole(type))));
  return merge([
    pointersIn(webhooks, (body) => digList(body, 'webhooks').map((hook) => dig(hook, 'clientConfig', 'service'))),
    pointersIn(reader.extensions, (body) => [dig(body, 'spec', 'service')]),
  ]);
}

async function allPointers(reader: Reader): Promise<Reading<Pointer>> {
  const [volumes, bindings, callers] = await Promise.all([
    reader.whole(Volumes),
    reader.whole(ClusterRoleBindings),
    reader.once(serviceCallers),
  ]);
  return merge([
    pointersIn(volumes, (body) => [dig(body, 'spec', 'claimRef')]),
    pointersIn(bindings, (body) => digList(body, 'subjects')),
    callers,
  ]);
}

const pointingAt = (pointers: Reading<Pointer>, test: (pointer: Pointer) => boolean): Reading =>
  refine(pointers, (all) => unique(all.filter(test).map(({ item }) => item)));

/** Cluster-scoped objects that refer to something in the namespace. */
export const pointersInto = async (reader: Reader, namespace: string): Promise<Reading> =>
  pointingAt(await reader.once(allPointers), (pointer) => pointer.namespace === namespace);

/** The webhook configurations and APIServices that call a Service. */
export const callersOf = async (reader: Reader, { namespace, name }: Item): Promise<Reading> =>
  pointingAt(await reader.once(serviceCallers), (pointer) => pointer.namespace === namespace && pointer.name === name);
