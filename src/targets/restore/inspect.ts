import { inStages, isA, itemOf } from '../../backup/saved/kinds.ts';
import { isBlankAccount, isDefaultAccount, leftOutAmong } from '../../backup/saved/left-out.ts';
import { creatable, without, withoutIps } from '../../backup/saved/manifest.ts';
import { readSaved } from '../../backup/saved/read.ts';
import { flatMapAsync, memoize, unique } from '../../collections.ts';
import { readCatalogue } from '../../controllers/catalogue/read.ts';
import { type ConfiguredInterceptor, intercepts, readInterceptors } from '../../engine/interceptors.ts';
import { emptyScope } from '../../engine/scope.ts';
import { type ServedType, typeOfKind } from '../../kube/api/discovery.ts';
import { ApiServices, Crds, crdOf, marks, Namespaces, Services, servedType } from '../../kube/builtins.ts';
import {
  groupOf,
  type Item,
  is,
  type Manifest,
  type Ref,
  type ResourceType,
  refKey,
  typeName,
  versionOf,
} from '../../kube/objects.ts';
import { getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow } from '../../kube/reading.ts';
import type { RestoreTarget } from '../../syntax/target.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { importsAmong, withImports } from './snapshots.ts';
import { isDue, type RestoreScope, type Wanted } from './types.ts';
import { withVolumes } from './volumes.ts';

/** Compares what was saved with what exists. A read that fails ends the inspection: unknown is never absent. */
export async function restoreScope(
  reader: Reader,
  index: number,
  target: RestoreTarget,
  previous?: RestoreScope,
): Promise<RestoreScope> {
  const saved = previous?.saved ?? (await readSaved(reader.cluster, target));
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
  const found = candidates.map(async ({ ref, object }): Promise<Wanted> => {
    const [live] = mayExist(ref) ? itemsOrThrow(await reader.get(ref)) : [];
    const owners = (object.metadata.ownerReferences ?? []).flatMap((reference) => {
      const type = typeOf(reference.apiVersion, reference.kind);
      return type
        ? { reference, ref: { type, name: reference.name, namespace: type.namespaced ? ref.namespace : undefined } }
        : [];
    });
    return {
      ref,
      saved: object,
      manifest: creatable(object, catalogue),
      state: await stateOf(reader, object, live),
      live,
      owners,
    };
  });
  const wanted = await withAddresses(reader, await withVolumes(reader, await Promise.all(found)));

  const { interceptors } = await reader.once(readInterceptors);
  const isInTheWay = (hook: ConfiguredInterceptor) =>
    wanted.some(
      (one) =>
        isDue(one) && intercepts(hook, { verb: 'CREATE', ref: { ...itemOf(one.saved), ...one.ref } }, namespaces),
    );
  return {
    ...emptyScope(index, target, t`the restore of`),
    target,
    saved,
    wanted,
    imports,
    leftOut,
    unserved,
    leftAlone: previous?.leftAlone ?? wanted.flatMap((one) => (isDue(one) ? [] : one.ref)),
    deadWebhooks: interceptors
      .filter((hook) => hook.dead && hook.failsClosed && isInTheWay(hook))
      .map(({ name }) => name),
  };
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
