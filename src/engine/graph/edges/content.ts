import { flatMapAsync } from '../../../collections.ts';
import {
  Crds,
  Endpoints,
  isContainer,
  Namespaces,
  Nodes,
  Pods,
  Secrets,
  ServiceAccounts,
  Services,
} from '../../../kube/builtins.ts';
import { type Item, is } from '../../../kube/objects.ts';
import { hiddenInstances, instancesOf, namespaceContent, unavailableApis } from '../../../kube/reader/contents.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { decodable, narrow, type Reading, readingOf, refine } from '../../../kube/reading.ts';
import { holdsNamespace, isNamespaceTarget, type Member, mustGo, see, seeContent, seeHidden } from '../../scope.ts';
import { takes, targetVertex } from '../graph.ts';
import type { FindForTarget, FindFromMembers } from '../search.ts';

/** A Namespace takes all that is in it, and a CRD its instances. */
export const content: FindFromMembers = ({ reader }, scope, fresh) =>
  flatMapAsync(
    fresh.filter(({ item }) => isContainer(item)),
    async (member) => {
      const { item } = member;
      const isCrd = is(item, Crds);
      const reading = await (isCrd ? instancesOf(reader, item) : namespaceContent(reader, item.name));
      if (!mustGo(member)) return takes(item, see(scope, 'effects', decodable(reading)), 'content');
      if (!isCrd) seeHidden(scope, await hiddenInstances(reader, item.name));
      return takes(item, seeContent(scope, reading), 'content');
    },
  );

/** A namespace's content is listed whole, so there is nothing further to find in there. */
export const isInListedNamespace = ({ item, role, parent, scope }: Member): boolean =>
  parent
    ? is(parent.item, Namespaces) && parent.item.name === item.namespace
    : role === 'content' && isNamespaceTarget(scope.target);

/** No namespace finishes while an APIService is down, so a step may have to delete that. */
export const deadApis: FindForTarget = async ({ reader }, scope) => {
  const apis = holdsNamespace(scope) ? see(scope, 'effects', await reader.once(unavailableApis)) : [];
  return takes(
    targetVertex(scope),
    apis.map(({ item }) => item),
    'displaced',
  );
};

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
