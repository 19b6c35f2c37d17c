import { ApiServices, ClusterRoleBindings, MutatingWebhooks, ValidatingWebhooks, Volumes } from '../model/builtins.ts';
import { flatMapAsync } from '../model/collections.ts';
import { digList, digText, type Item, type Manifest, type ResourceType } from '../model/objects.ts';
import { AGGREGATED } from './apis.ts';
import { orNone, type Reader } from './reader.ts';

const webhookServices = (body: Manifest) =>
  digList(body, 'webhooks').map((hook) => digText(hook, 'clientConfig', 'service', 'namespace'));

const kinds: { type: ResourceType; labelSelector?: string; namespaces(body: Manifest): (string | undefined)[] }[] = [
  { type: Volumes, namespaces: (body) => [digText(body, 'spec', 'claimRef', 'namespace')] },
  { type: ClusterRoleBindings, namespaces: (body) => digList(body, 'subjects').map((s) => digText(s, 'namespace')) },
  { type: ValidatingWebhooks, namespaces: webhookServices },
  { type: MutatingWebhooks, namespaces: webhookServices },
  { type: ApiServices, ...AGGREGATED, namespaces: (body) => [digText(body, 'spec', 'service', 'namespace')] },
];

/** Cluster-scoped objects that refer to something in the namespace. */
export const pointersInto = (reader: Reader, namespace: string): Promise<Item[]> =>
  flatMapAsync(kinds, async ({ type, labelSelector, namespaces }) =>
    orNone(await reader.whole(type, { labelSelector }))
      .filter(({ body }) => namespaces(body).includes(namespace))
      .map(({ item }) => item),
  );
