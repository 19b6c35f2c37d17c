import type { V1EndpointSlice, V1Service } from '@kubernetes/client-node';
import { flatMapAsync, unique, uniqueBy } from '../collections.ts';
import { readCatalogue } from '../controllers/catalogue/read.ts';
import { byController, controllerFinder, finalizerHolds } from '../controllers/find.ts';
import { dryRun } from '../engine/actions/dry-run.ts';
import { type ConfiguredInterceptor, intercepts, readInterceptors } from '../engine/interceptors.ts';
import type { Write } from '../engine/scope.ts';
import type { ServedType } from '../kube/api/discovery.ts';
import { ApiError, asApiError, lacksPermission } from '../kube/api/errors.ts';
import { getObject, METADATA } from '../kube/api/requests.ts';
import { crdOf, isCustom, Namespaces, Secrets, Services } from '../kube/builtins.ts';
import { type Item, is, typeName } from '../kube/objects.ts';
import { serviceIsMissing, unavailableApis } from '../kube/reader/contents.ts';
import { getWhole } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { type Reading, seenIn, take, type Unreadable } from '../kube/reading.ts';
import { dig, digText } from '../text/json.ts';
import type { Breakage, DeadConversion, Finalized, Outage } from './types.ts';

/** Reads what may make a later deletion hang. `everything` is a sweep of the whole cluster. */
export async function readBreakage(reader: Reader, everything: Reading): Promise<Breakage> {
  const unreadable: Unreadable[] = [];
  const items = take(everything, (gaps) => unreadable.push(...gaps.unreadable));
  const live = items.filter(({ deletedAt }) => deletedAt === undefined);
  const [apis, webhooks, conversions, finalized, catalogue] = await Promise.all([
    reader.once(unavailableApis),
    deadWebhooks(reader, live),
    deadConversions(reader, items, unreadable),
    readFinalized(reader, live),
    reader.once(readCatalogue),
  ]);
  // What could not be listed here is a gap of the sweep too, and is reported with it.
  return { apis: seenIn(apis), ...webhooks, conversions, finalized, catalogue };
}

async function readFinalized(reader: Reader, live: Item[]): Promise<Finalized[]> {
  const bodies = new Map(seenIn(await reader.whole(Namespaces)).map(({ item, body }) => [item.uid, body]));
  const holds = finalizerHolds(live, bodies);
  if (!holds.length) return [];
  const find = await reader.once(controllerFinder);
  return Promise.all(
    byController(holds).map(async ({ finalizer, items }) => ({
      finalizer,
      items,
      controller: await find(finalizer, items),
    })),
  );
}

const SLICES = 'endpointslices.discovery.k8s.io';

/** Whether a Service is proved unable to take a call. One that could not be read is not. */
async function serviceOutage(reader: Reader, namespace: string, name: string): Promise<Outage | undefined> {
  const service = { type: Services, namespace, name };
  if (await serviceIsMissing(reader, namespace, name)) return { kind: 'no service', service };
  const type = reader.served(SLICES);
  const labelSelector = `kubernetes.io/service-name=${name}`;
  const slices = type && (await reader.whole<V1EndpointSlice>(type, { namespace, labelSelector }));
  if (!slices?.complete) return undefined;
  const endpoints = slices.items.flatMap(({ body }) => body.endpoints ?? []);
  if (endpoints.some(({ conditions }) => conditions?.ready !== false)) return undefined;
  const [found] = seenIn(await getWhole(reader.cluster, service));
  const needsEndpoints = found && (found.body as V1Service).spec?.type !== 'ExternalName';
  return needsEndpoints ? { kind: 'no pods', service } : undefined;
}

/** The CRDs whose conversion webhook cannot be called. `unreadable` are the types that could not be listed. */
async function deadConversions(reader: Reader, items: Item[], unreadable: Unreadable[]): Promise<DeadConversion[]> {
  const unlisted = new Map(
    unreadable.filter(({ reason }) => reason === 'conversion').map(({ type, message }) => [type, message]),
  );
  const gaps = new Set(unreadable.map(({ type }) => type));
  // CRDs are large, so only those are read that can need a conversion.
  const types = reader.discovery.types.filter(
    (type) => isCustom(type) && !type.aggregated && (type.versions.length > 1 || gaps.has(typeName(type))),
  );
  const samples = new Map(types.length ? items.map((item) => [typeName(item.type), item]) : []);

  return flatMapAsync(types, async (type) => {
    const [crd] = seenIn(await getWhole(reader.cluster, crdOf(type)));
    const conversion = dig(crd?.body, 'spec', 'conversion');
    if (!crd || digText(conversion, 'strategy') !== 'Webhook') return [];
    const [namespace, name] = ['namespace', 'name'].map((field) =>
      digText(conversion, 'webhook', 'clientConfig', 'service', field),
    );
    const down = namespace && name && (await serviceOutage(reader, namespace, name));
    if (down) return [{ crd: crd.item, outage: down }];
    const sample = samples.get(typeName(type));
    const message = unlisted.get(typeName(type)) ?? (sample && (await failureToConvert(reader, type, sample)));
    return message ? [{ crd: crd.item, outage: { kind: 'failing' as const, message } }] : [];
  });
}

/** Reading an object through a version that it is not stored in calls the webhook. */
async function failureToConvert({ cluster }: Reader, type: ServedType, item: Item): Promise<string | undefined> {
  const failures = await flatMapAsync(type.versions, async (version) => {
    const reply = await getObject(cluster.kube, { ...item, type: { ...type, version } }, METADATA).catch(asApiError);
    return reply instanceof ApiError && reply.stored === 'conversion' ? [reply.summary] : [];
  });
  return failures[0];
}

/** The webhooks that fail closed and cannot be called. `live` are the objects that a dry run may be made on. */
async function deadWebhooks(reader: Reader, live: Item[]): Promise<Pick<Breakage, 'webhooks' | 'untried'>> {
  const { interceptors } = await reader.once(readInterceptors);
  const all = interceptors.filter(({ kind }) => kind === 'webhook');
  const outages = new Map<ConfiguredInterceptor, Outage>();
  await Promise.all(
    all.map(async (webhook) => {
      // A backend without a slash is a URL's host.
      const [namespace, name] = webhook.backend?.split('/') ?? [];
      const outage = namespace && name && (await serviceOutage(reader, namespace, name));
      if (outage) outages.set(webhook, outage);
    }),
  );
  const closed = all.filter(({ failsClosed, rules }) => failsClosed && rules.length);
  const unproved = closed.filter((webhook) => !outages.has(webhook));
  const { failures, untried } = await tryOut(reader, unproved, live);
  for (const [webhook, message] of failures) outages.set(webhook, { kind: 'failing', message });

  const webhooks = closed.flatMap((webhook) => {
    const outage = outages.get(webhook);
    const hasLiveSibling = all.some((other) => other.item.uid === webhook.item.uid && !outages.has(other));
    return outage ? [{ webhook, outage, hasLiveSibling }] : [];
  });
  return { webhooks, untried };
}

/**
 * Only a call shows an expired certificate, a firewall or a dead URL. So each webhook gets a dry run of an update that
 * it intercepts. No deletion is tried: in an audit log, a dry run of one is easily taken for the real thing.
 */
async function tryOut(reader: Reader, webhooks: ConfiguredInterceptor[], live: Item[]) {
  const namespaces = new Map(live.filter((item) => is(item, Namespaces)).map((item) => [item.name, item]));
  const updateOf = (ref: Item): Write => ({ verb: 'UPDATE', ref });
  const sees = (webhook: ConfiguredInterceptor, item: Item) => intercepts(webhook, updateOf(item), namespaces);
  const subjects = webhooks.length ? candidatesIn(live) : [];
  const chosen = unique(webhooks.flatMap((webhook) => subjects.find((item) => sees(webhook, item)) ?? []));

  const failures = new Map<ConfiguredInterceptor, string>();
  const untried: string[] = [];
  await Promise.all(
    chosen.map(async (item) => {
      const { error } = await dryRun(reader.cluster.kube, updateOf(item));
      const matching = webhooks.filter((webhook) => sees(webhook, item));
      if (error && lacksPermission(error)) untried.push(...matching.map(({ name }) => name));
      if (error?.interceptor?.failure !== 'unreachable') return;
      // A dry run reports one failure, and by name only, which a mutating and a validating webhook often share.
      const named = matching.filter(({ name }) => name === error.interceptor?.name);
      const blamed = named.filter(({ backend = '' }) => named.length === 1 || isAbout(error.raw.message, backend));
      for (const webhook of webhooks) {
        const sharesServer =
          isServerDown(error.raw.message) && blamed.some(({ backend }) => backend === webhook.backend);
        if (blamed.includes(webhook) || sharesServer) failures.set(webhook, error.summary);
      }
    }),
  );
  return { failures, untried: unique(untried) };
}

/** Selectors see only labels, so one object stands for all that are like it. Secrets are the last resort. */
const candidatesIn = (live: Item[]): Item[] =>
  uniqueBy(
    live.filter(({ type }) => !type.aggregated),
    (item) => JSON.stringify([typeName(item.type), is(item, Namespaces) ? item.name : item.namespace, item.labels]),
  ).sort((a, b) => Number(is(a, Secrets)) - Number(is(b, Secrets)));

/** The error quotes the address that was called, which for the Service `shop/gate` has the host `gate.shop.svc`. */
const isAbout = (message: string, backend: string) => message.includes(`//${backend.split('/').reverse().join('.')}`);

/** As opposed to one path of it, or one webhook's certificate bundle. */
const isServerDown = (message: string) => /dial tcp|no endpoints available|certificate has expired/.test(message);
