import { unique } from '../../data/collections.ts';
import { dig, digList, digText } from '../../data/dig.ts';
import { ClusterRoleBindings, MutatingWebhooks, ValidatingWebhooks, Volumes } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { merge, type Reading, refine } from '../../model/reading.ts';
import type { Found } from '../reads/listing.ts';
import type { Reader } from '../reads/reader.ts';

/** A cluster-scoped object, and something namespaced that it refers to. */
export interface Reference {
  item: Item;
  namespace?: string;
  name?: string;
}

const referencesIn = (reading: Reading<Found<unknown>>, find: (body: unknown) => unknown[]): Reading<Reference> =>
  refine(reading, (all) =>
    all.flatMap(({ item, body }) =>
      find(body).map((to) => ({ item, namespace: digText(to, 'namespace'), name: digText(to, 'name') })),
    ),
  );

export async function serviceCallers(reader: Reader): Promise<Reading<Reference>> {
  const webhooks = merge(await Promise.all([ValidatingWebhooks, MutatingWebhooks].map((type) => reader.whole(type))));
  return merge([
    referencesIn(webhooks, (body) => digList(body, 'webhooks').map((hook) => dig(hook, 'clientConfig', 'service'))),
    referencesIn(reader.extensions, (body) => [dig(body, 'spec', 'service')]),
  ]);
}

async function allReferences(reader: Reader): Promise<Reading<Reference>> {
  const [volumes, bindings, callers] = await Promise.all([
    reader.whole(Volumes),
    reader.whole(ClusterRoleBindings),
    reader.once(serviceCallers),
  ]);
  return merge([
    referencesIn(volumes, (body) => [dig(body, 'spec', 'claimRef')]),
    referencesIn(bindings, (body) => digList(body, 'subjects')),
    callers,
  ]);
}

const pointingAt = (references: Reading<Reference>, test: (reference: Reference) => boolean): Reading =>
  refine(references, (all) => unique(all.filter(test).map(({ item }) => item)));

/** Cluster-scoped objects that refer to something in the namespace. */
export const referencesInto = async (reader: Reader, namespace: string): Promise<Reading> =>
  pointingAt(await reader.once(allReferences), (reference) => reference.namespace === namespace);

/** The webhook configurations and APIServices that call a Service. */
export const callersOf = async (reader: Reader, { namespace, name }: Item): Promise<Reading> =>
  pointingAt(
    await reader.once(serviceCallers),
    (reference) => reference.namespace === namespace && reference.name === name,
  );
