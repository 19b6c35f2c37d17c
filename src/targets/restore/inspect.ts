import type { V1MutatingWebhook } from '@kubernetes/client-node';
import { controllerOf, inStages, isA, itemOf, stageOf } from '../../backup/saved/kinds.ts';
import { isBlankAccount, isDefaultAccount, leftOutAmong } from '../../backup/saved/left-out.ts';
import { creatable, without, withoutIps } from '../../backup/saved/manifest.ts';
import { readSaved } from '../../backup/saved/read.ts';
import { cachedOn, flatMapAsync, mapInTurns, memoize, unique } from '../../collections.ts';
import { readCatalogue } from '../../controllers/catalogue/read.ts';
import { type ConfiguredInterceptor, intercepts, readInterceptors } from '../../engine/interceptors.ts';
import { qualified } from '../../engine/phrases.ts';
import { emptyScope } from '../../engine/scope.ts';
import { type ServedType, typeOfKind } from '../../kube/api/discovery.ts';
import {
  ApiServices,
  Crds,
  crdOf,
  DaemonSets,
  Deployments,
  MutatingWebhooks,
  marks,
  Namespaces,
  Pods,
  Services,
  StatefulSets,
  servedType,
} from '../../kube/builtins.ts';
import {
  groupOf,
  type Item,
  is,
  type Manifest,
  type Ref,
  type ResourceType,
  refKey,
  selects,
  toItem,
  typeName,
  versionOf,
} from '../../kube/objects.ts';
import { getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow } from '../../kube/reading.ts';
import type { RestoreTarget } from '../../syntax/target.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { needsOf } from './needs.ts';
import { importsAmong, withImports } from './snapshots.ts';
import { displacedBy } from './swap.ts';
import { isDue, type RestoreScope, type SavedDeletion, type Wanted } from './types.ts';
import { withVolumes } from './volumes.ts';

/** The inspections of one run share the manifests that they would create. */
const manifestsFor = cachedOn((_: SavedDeletion) => memoize(creatable));

/** Compares what was saved with what exists. A read that fails ends the inspection: unknown is never absent. */
export async function restoreScope(
  reader: Reader,
  index: number,
  target: RestoreTarget,
  previous?: RestoreScope,
): Promise<RestoreScope> {
  const saved = await readSaved(reader.cluster, target);
  const namespaces = new Map(itemsOrThrow(await reader.list(Namespaces)).map((item) => [item.name, item]));
  const typeOf = await typesFor(reader, saved.deleted);
  const catalogue = await reader.once(readCatalogue);
  const reasonFor = leftOutAmong(saved.deleted);
  const extensions = new Set(
    saved.deleted.filter((one) => isA(one, ApiServices)).map((one) => dig(one, 'spec', 'group')),
  );

  const leftOut: RestoreScope['leftOut'] = [];
  const unserved: RestoreScope['unserved'] = [];
  const candidates: { ref: Ref; object: Manifest }[] = [];
  const imports = await importsAmong(reader, saved.deleted);
  const imported = new Set(imports.flatMap(({ objects }) => objects));
  for (const object of inStages(withImports(saved.deleted, imports))) {
    const {
      apiVersion = '',
      kind = '',
      metadata: { name, namespace },
    } = object;
    const type = typeOf(apiVersion, kind);
    const reason = !imported.has(object) && reasonFor(object);
    if (reason) leftOut.push({ ref: { type: type ?? itemOf(object).type, name, namespace }, reason });
    else if (type?.version === versionOf(apiVersion)) candidates.push({ ref: { type, name, namespace }, object });
    else unserved.push({ object, later: extensions.has(groupOf(apiVersion)) });
  }

  // A namespace that was forced away leaves its content behind, so one that is missing proves nothing.
  const mayExist = ({ type }: Ref) => reader.served(typeName(type));
  reader.expect(candidates.map(({ ref }) => ref).filter(mayExist));
  const manifestOf = manifestsFor(saved);
  async function compare({ ref, object }: (typeof candidates)[number]): Promise<Wanted> {
    const [live] = mayExist(ref) ? itemsOrThrow(await reader.get(ref)) : [];
    // A Deployment adopts its ReplicaSets by itself.
    const references = stageOf(object) === 'rollouts' ? [] : object.metadata.ownerReferences;
    const owners = (references ?? []).flatMap((reference) => {
      const type = typeOf(reference.apiVersion, reference.kind);
      return type
        ? { reference, ref: { type, name: reference.name, namespace: type.namespaced ? ref.namespace : undefined } }
        : [];
    });
    return {
      ref,
      saved: object,
      manifest: manifestOf(object, catalogue),
      state: await stateOf(reader, object, live),
      live,
      owners,
    };
  }
  const compared = await mapInTurns(candidates, compare);
  // A Deployment that exists has the ReplicaSets that it wants.
  const present = new Set(compared.flatMap(({ live, saved }) => (live ? saved.metadata.uid : [])));
  const isStale = ({ saved, live }: Wanted) =>
    !live && stageOf(saved) === 'rollouts' && present.has(controllerOf(saved));
  leftOut.push(...compared.filter(isStale).map(({ ref }) => ({ ref, reason: 'remade' as const })));
  const wanted = await withAddresses(
    reader,
    await withVolumes(
      reader,
      compared.filter((one) => !isStale(one)),
    ),
  );

  const { interceptors } = await reader.once(readInterceptors);
  for (const { ref, saved, live } of wanted) if (is(ref, Namespaces) && !live) namespaces.set(ref.name, itemOf(saved));
  const needs = await needsOf({ reader, interceptors, namespaces, typeOf }, wanted);
  const awaited = (one: Wanted) => needs.get(one)?.servers.map(({ service }) => qualified(service)) ?? [];
  const isInTheWay = (hook: ConfiguredInterceptor) =>
    wanted.some(
      (one) =>
        isDue(one) &&
        !awaited(one).includes(hook.backend ?? '') &&
        intercepts(hook, { verb: 'CREATE', ref: { ...itemOf(one.saved), ...one.ref } }, namespaces),
    );
  return {
    ...emptyScope(index, target, t`the restore of`),
    ...displacedBy(wanted),
    target,
    saved,
    wanted,
    imports,
    needs,
    leftOut,
    unserved,
    leftAlone: previous?.leftAlone ?? wanted.flatMap((one) => (isDue(one) ? [] : one.ref)),
    deadWebhooks: interceptors
      .filter((hook) => hook.dead && hook.failsClosed && isInTheWay(hook))
      .map(({ name }) => name),
    unmutated: unmutatedAmong(wanted.filter(isDue), namespaces),
  };
}

/** Webhooks come back after the workloads, since their servers may need any of those. */
function unmutatedAmong(due: Wanted[], namespaces: Map<string, Item>): RestoreScope['unmutated'] {
  const workloads = due.filter(({ ref }) => [Deployments, StatefulSets, DaemonSets].some((type) => is(ref, type)));
  return due
    .filter(({ ref }) => is(ref, MutatingWebhooks))
    .map(({ ref: webhook, saved }) => {
      const hooks = digList(saved, 'webhooks') as V1MutatingWebhook[];
      const servers = due.filter(({ ref }) =>
        hooks.some(
          ({ clientConfig: { service } }) => service && is(ref, Services) && qualified(service) === qualified(ref),
        ),
      );
      function isMissed({ ref, saved: { spec } }: Wanted): boolean {
        const labels = (dig(spec, 'template', 'metadata', 'labels') ?? {}) as Item['labels'];
        const isServer = servers.some(({ ref: service, saved }) => {
          const matchLabels = dig(saved, 'spec', 'selector') as Item['labels'] | undefined;
          return service.namespace === ref.namespace && matchLabels && selects({ matchLabels }, labels);
        });
        const write = { verb: 'CREATE', ref: toItem(Pods, { metadata: { ...ref, labels } }) } as const;
        const isSeen = hooks.some((hook) => intercepts({ kind: 'webhook', rules: [], ...hook }, write, namespaces));
        return isSeen && !isServer && dig(spec, 'replicas') !== 0;
      }
      return { webhook, workloads: workloads.filter(isMissed).map(({ ref }) => ref) };
    });
}

async function stateOf({ cluster }: Reader, saved: Manifest, live: Item | undefined): Promise<Wanted['state']> {
  if (!live) return 'absent';
  if (live.annotations[marks.restoring] === saved.metadata.uid) return 'unfinished';
  if (!isDefaultAccount(saved) || live.uid === saved.metadata.uid) return 'exists';
  // Kubernetes makes a blank one as soon as the namespace is back.
  return itemsOrThrow(await getWhole(cluster, live)).every(({ body }) => isBlankAccount(body)) ? 'absent' : 'exists';
}

/** Makes the look-up of a kind's type, as it is served or as a CRD that comes back will serve it. It prefers the given version. */
async function typesFor(reader: Reader, objects: Manifest[]) {
  const crds = objects.filter((object) => isA(object, Crds));
  reader.expect(crds.map(({ metadata }) => ({ type: Crds, name: metadata.name })));
  const returning = await flatMapAsync(crds, async (crd): Promise<ServedType[]> => {
    const type = servedType(crd);
    if (!type || itemsOrThrow(await reader.get(crdOf(type))).length) return [];
    const served = digList(crd, 'spec', 'versions').filter((version) => dig(version, 'served'));
    return [{ ...type, versions: served.flatMap((version) => digText(version, 'name') ?? []), aliases: [], verbs: [] }];
  });
  const discovery = { ...reader.discovery, types: [...returning, ...reader.discovery.types] };
  return memoize(
    (apiVersion: string, kind: string): ResourceType | undefined => {
      const type = typeOfKind(discovery, groupOf(apiVersion), kind);
      const version = versionOf(apiVersion);
      return type?.versions.includes(version) ? { ...type, version } : type;
    },
    (apiVersion, kind) => `${apiVersion} ${kind}`,
  );
}

const ipsOf = (service: Manifest) =>
  unique([dig(service, 'spec', 'clusterIP'), ...digList(service, 'spec', 'clusterIPs')]).filter(
    (ip) => ip && ip !== 'None',
  );

const nodePortPaths = (service: Manifest) => [
  ['spec', 'healthCheckNodePort'],
  ...digList(service, 'spec', 'ports').map((_, index) => ['spec', 'ports', String(index), 'nodePort']),
];

const addressesOf = (service: Manifest) => [
  ...ipsOf(service),
  ...nodePortPaths(service).flatMap((path) => dig(service, ...path) ?? []),
];

/** A Service keeps its IPs and node ports, except those that another has been given since. */
async function withAddresses(reader: Reader, wanted: Wanted[]): Promise<Wanted[]> {
  const isService = (one: Wanted) => is(one.ref, Services) && isDue(one);
  if (!wanted.some(isService)) return wanted;
  const services = itemsOrThrow(await reader.whole(Services));
  const holders = new Map(
    services.flatMap(({ item, body }) => addressesOf(body).map((address) => [address, refKey(item)])),
  );
  return wanted.map((one) => {
    if (!isService(one)) return one;
    const isTaken = (address: unknown) => holders.has(address) && holders.get(address) !== refKey(one.ref);
    const ports = nodePortPaths(one.manifest).filter((path) => isTaken(dig(one.manifest, ...path)));
    const manifest = without(ipsOf(one.manifest).some(isTaken) ? withoutIps(one.manifest) : one.manifest, ports);
    return { ...one, manifest, taken: addressesOf(one.manifest).filter(isTaken).map(String) };
  });
}
