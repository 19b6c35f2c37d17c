import { flatMapAsync } from '../../data/collections.ts';
import { see } from '../../inspect/members/scope.ts';
import type { Found } from '../../inspect/reads/listing.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { Endpoints, Nodes, Pods, Secrets, ServiceAccounts, Services } from '../../kubernetes/builtins.ts';
import { type Item, is } from '../../kubernetes/objects.ts';
import { decodable, narrow, type Reading, readingOf, refine } from '../../model/reading.ts';
import { takes } from '../graph.ts';
import type { FindFromMembers } from '../search.ts';
import { isInListedNamespace } from './content.ts';

export const podsOn = (reader: Reader, node: string): Promise<Reading<Found>> =>
  reader.whole(Pods, { fieldSelector: `spec.nodeName=${node}` });

/** What Kubernetes deletes with an object, although it has no owner reference to it. */
export async function attachedTo(reader: Reader, item: Item): Promise<Reading> {
  const { name, namespace } = item;
  if (is(item, Nodes)) {
    return refine(await podsOn(reader, name), (pods) => pods.map((pod) => pod.item));
  }
  if (is(item, ServiceAccounts)) {
    const isToken = ({ annotations }: Item) => annotations['kubernetes.io/service-account.name'] === name;
    return narrow(decodable(await reader.list(Secrets, namespace)), isToken);
  }
  return is(item, Services) ? decodable(await reader.get({ type: Endpoints, name, namespace })) : readingOf([]);
}

export const attached: FindFromMembers = ({ reader }, scope, fresh) =>
  flatMapAsync(
    fresh.filter(
      (one) => [Nodes, ServiceAccounts, Services].some((type) => is(one.item, type)) && !isInListedNamespace(one),
    ),
    async ({ item }) => takes(item, see(scope, 'effects', await attachedTo(reader, item)), 'attached'),
  );
