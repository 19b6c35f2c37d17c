import { isNamespaceTarget, Namespaces } from '../model/builtins.ts';
import { flatMapAsync, memoize, unique } from '../model/collections.ts';
import { decodable } from '../model/reading.ts';
import { HOME_NAMESPACE } from '../model/rules.ts';
import { holdsNamespace, type Scope, type Snapshot } from '../model/snapshot.ts';
import type { Target } from '../model/target.ts';
import { inspectAdmission } from './admission.ts';
import { unavailableApis } from './apis.ts';
import { readBodies, readMemberBodies } from './bodies.ts';
import { readCatalogue } from './catalogue.ts';
import { settleSharedDependents } from './dependents.ts';
import { gatherEvidence } from './evidence.ts';
import { readGates } from './gates.ts';
import { fitTogether } from './limits.ts';
import { objectScope } from './object-scope.ts';
import type { Reader } from './reader.ts';
import { releaseScope } from './release-scope.ts';
import { see } from './scope.ts';
import { readGuards } from './waits.ts';
import { neededWrites } from './writes.ts';

/** From this many namespaces on, one cluster-wide list of each type costs less than one for each namespace. */
const MANY_NAMESPACES = 6;

/** Reads everything that bears on the targets. `previous` is the same run's last snapshot of them. */
export async function inspect(reader: Reader, targets: Target[], previous?: Snapshot): Promise<Snapshot> {
  const { cluster } = reader;
  const involved = unique(
    targets.flatMap((target) => (isNamespaceTarget(target) ? target.name : (target.namespace ?? []))),
  );
  reader.expectNamespaces(targets.filter(isNamespaceTarget).map(({ name }) => name));
  if (involved.length >= MANY_NAMESPACES) reader.widen();
  reader.expect(
    targets.flatMap((target) => {
      const type = target.kind === 'object' && reader.served(target.type);
      return type ? [{ ...target, type }] : [];
    }),
  );

  const [scopes, apis, etcd, catalogue] = await Promise.all([
    Promise.all(
      targets.map((target, index) =>
        target.kind === 'object'
          ? objectScope(reader, index, target, previous?.scopes[index])
          : releaseScope(reader, index, target, previous?.scopes[index]),
      ),
    ),
    reader.once(unavailableApis),
    cluster.etcd(),
    reader.once(readCatalogue),
    // Not needed until the members are known, and read meanwhile.
    reader.once(readGates),
  ]);
  await settleSharedDependents(reader);
  fitTogether(scopes, cluster.rules);
  const namespaces = await readNamespaces(reader, scopes);
  // If they cannot be read, that is a gap of each target that they could hold.
  const apiServices = apis.complete && scopes.some(holdsNamespace) ? apis.items : [];

  const [evidence, admission] = await Promise.all([
    gatherEvidence(reader, scopes, readMemberBodies(reader, scopes)),
    inspectAdmission(reader, neededWrites({ scopes, apiServices, namespaces }), namespaces),
  ]);
  const crds = [...admission.invalid, ...admission.unconverted, ...scopes.flatMap(({ unreadable }) => unreadable)];
  const [guards] = await Promise.all([
    readGuards(reader, scopes, evidence.bodies),
    readBodies(reader, unique(crds.flatMap(({ crd }) => crd ?? [])), evidence.bodies),
  ]);
  return {
    cluster: { name: cluster.name, uid: cluster.uid, version: cluster.version },
    now: cluster.kube.now(),
    scopes,
    namespaces,
    catalogue,
    guards,
    admission,
    apiServices,
    etcd: etcd instanceof Error ? { state: 'failed', reason: etcd.message } : { state: etcd ? 'verified' : 'absent' },
    etcdPrefix: cluster.etcdPrefix,
    ...evidence,
  };
}

/** A namespace's annotation protects what is in it, so one that cannot be read is a gap of the targets that reach it. */
async function readNamespaces(reader: Reader, scopes: Scope[]): Promise<Snapshot['namespaces']> {
  const all = await reader.list(Namespaces);
  const get = memoize(async (name: string) => decodable(await reader.get({ type: Namespaces, name })));
  const singly = (scope: Scope) => {
    const names = unique([
      HOME_NAMESPACE,
      ...scope.members.flatMap(({ item }) => item.namespace ?? []),
      ...(scope.release?.hooks.flatMap(({ object }) => object?.ref.namespace ?? []) ?? []),
    ]);
    return flatMapAsync(names, async (name) => see(scope, 'effects', await get(name)));
  };
  const items = all.complete ? all.items : [...all.seen, ...(await flatMapAsync(scopes, singly))];
  return new Map(items.map((item) => [item.name, item]));
}
