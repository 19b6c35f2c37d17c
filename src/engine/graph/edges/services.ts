import { cachedOn, flatMapAsync, groupBy, groups, unique } from '../../../collections.ts';
import {
  ClusterRoleBindings,
  Crds,
  MutatingWebhooks,
  Pods,
  Services,
  ValidatingWebhooks,
  Volumes,
} from '../../../kube/builtins.ts';
import type { Item } from '../../../kube/objects.ts';
import { is, selects } from '../../../kube/objects.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import { getWhole } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import type { Reading } from '../../../kube/reading.ts';
import { decodable, merge, refine, seenIn } from '../../../kube/reading.ts';
import { dig, digList, digText } from '../../../text/json.ts';
import type { Member, Scope } from '../../scope.ts';
import { isBegun, isFinished, lineage, mustGo, see } from '../../scope.ts';
import type { Edge, Graph, Needs } from '../graph.ts';
import { takes, targetVertex } from '../graph.ts';
import type { FindForTarget, FindFromMembers, FindWithEvidence, Search } from '../search.ts';
import { isInListedNamespace } from './content.ts';

const keyOf = ({ namespace, name }: Pick<Reference, 'namespace' | 'name'>) => `${namespace}/${name}`;

/** A webhook configuration or APIService needs its Service. */
export const callers: FindFromMembers = async ({ reader }, scope, fresh) => {
  const services = fresh.map(({ item }) => item).filter((item) => is(item, Services));
  return services.length ? needing(services, see(scope, 'effects', await reader.once(serviceCallers)), 'service') : [];
};

/** So does a CRD with a conversion webhook. CRDs are large, so only those are read that may have one. */
export const conversions: FindWithEvidence = ({ reader, scopes }) =>
  flatMapAsync(scopes, async (scope) => {
    const services = scope.members
      .map(({ item }) => item)
      .filter((item) => is(item, Services) && item.deletedAt === undefined);
    if (!services.length || isFinished(scope)) return [];
    return needing(services, see(scope, 'effects', await reader.once(conversionCallers)), 'conversion');
  });

/** A Service that stays is of no use to its callers once all its pods have gone for good. */
export const backends: FindWithEvidence = ({ reader, scopes, going }) =>
  flatMapAsync(scopes, async (scope) => {
    const isLost = (member: Member) =>
      is(member.item, Pods) &&
      member.item.deletedAt === undefined &&
      !isInListedNamespace(member) &&
      member.item.owners.every(({ uid }) => going.has(uid));
    const lost = new Map(scope.members.filter(isLost).map((member) => [member.item.uid, member]));
    const homes = new Set([...lost.values()].map(({ item }) => item.namespace));
    const references = lost.size && !isFinished(scope) ? see(scope, 'effects', await reader.once(serviceCallers)) : [];
    const near = references.filter(({ namespace, name }) => name && homes.has(namespace));
    return flatMapAsync(groups(near, keyOf), async (same) => {
      const { namespace, name = '' } = same[0];
      const [service] = see(scope, 'effects', await getWhole(reader.cluster, { type: Services, name, namespace }));
      const matchLabels = dig(service?.body, 'spec', 'selector') as Record<string, string> | undefined;
      if (!service || going.has(service.item.uid) || !matchLabels) return [];
      const pods = see(scope, 'effects', await reader.list(Pods, namespace)).filter(
        ({ labels, deletedAt }) => deletedAt === undefined && selects({ matchLabels }, labels),
      );
      const last = pods.every(({ uid }) => going.has(uid))
        ? pods.flatMap(({ uid }) => lost.get(uid) ?? [])[0]
        : undefined;
      const to = last && (lineage(last).findLast(({ item }) => item.type.group === 'apps') ?? last).item;
      return to ? same.map(({ item }): Edge => ({ relation: 'needs', from: item, to, as: 'backend' })) : [];
    });
  });

async function conversionCallers(reader: Reader): Promise<Reading<Reference>> {
  const crds = decodable(await reader.list(Crds));
  const likely = seenIn(crds).filter(({ name, converts }) => converts ?? reader.served(name)?.versions.length !== 1);
  const whole = merge([
    refine(crds, () => []),
    ...(await Promise.all(likely.map((crd) => getWhole(reader.cluster, crd)))),
  ]);
  return referencesIn(whole, (body) => [dig(body, 'spec', 'conversion', 'webhook', 'clientConfig', 'service')]);
}

function needing(services: Item[], references: Reference[], as: Needs['as']): Edge[] {
  const byService = groupBy(references, keyOf);
  return services.flatMap((to) =>
    (byService.get(keyOf(to)) ?? []).map(({ item }): Edge => ({ relation: 'needs', from: item, to, as })),
  );
}

/**
 * The called Services that go because of unstick, now or by an earlier inspection. Kubernetes is already deleting those
 * of a terminating namespace, but a release's go only if a step deletes them.
 */
export function servicesOf(graph: Graph, scope: Scope): string[] {
  const isOurs = scope.isBundle || !isBegun(scope);
  const called = scope.members.filter(
    (member) =>
      graph.to(member.item, 'needs').some(({ as }) => as === 'service') &&
      mustGo(member) &&
      member.item.deletedAt === undefined &&
      isOurs,
  );
  return unique([...(scope.memory.services ?? []), ...called.map(({ item }) => keyOf(item))]);
}

const deletedServices = cachedOn(({ graph, scopes }: Search) => {
  const byTarget = scopes.map((scope) => servicesOf(graph, scope));
  return { byTarget, all: new Set(byTarget.flat()) };
});

/** A target takes the webhook configurations and APIServices that call one of its Services, and nothing that stays. */
export const strandedCallers: FindForTarget = async (search, scope) => {
  const deleted = deletedServices(search);
  const own = new Set(deleted.byTarget[scope.index]);
  // A new installation has Services of the same names.
  if (!own.size || scope.successor) return [];
  const references = see(scope, 'effects', await search.reader.once(serviceCallers));
  const stranded = groups(references, ({ item }) => item.uid).filter(
    (all) => all.some((one) => own.has(keyOf(one))) && all.every((one) => deleted.all.has(keyOf(one))),
  );
  const items = await flatMapAsync(stranded, async (all) =>
    (await anyStays(search, scope, all)) ? [] : [all[0].item],
  );
  return takes(targetVertex(scope), items, 'caller');
};

/** A Service that an earlier inspection counted on deleting may have been kept, or adopted, since. */
async function anyStays({ reader, going }: Search, scope: Scope, references: Reference[]): Promise<boolean> {
  const services = merge(
    await Promise.all(references.map(({ namespace, name = '' }) => reader.get({ type: Services, namespace, name }))),
  );
  return see(scope, 'effects', services).some(({ uid, deletedAt }) => deletedAt === undefined && !going.has(uid));
}

/** A cluster-scoped object, and something namespaced that it refers to. */
interface Reference {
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

/** The Service of each webhook and APIService. A webhook that calls a URL has no name. */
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

/** Cluster-scoped objects that refer to something in the namespace. */
export const referencesInto = async (reader: Reader, namespace: string): Promise<Reading> =>
  refine(await reader.once(allReferences), (all) =>
    unique(all.flatMap((reference) => (reference.namespace === namespace ? reference.item : []))),
  );
