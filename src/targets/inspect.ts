import type { Target } from '../commands/target.ts';
import { flatMapAsync, memoize, unique } from '../data/collections.ts';
import { buildGraph } from '../graph/build.ts';
import { inspectAdmission } from '../inspect/admission/admission.ts';
import { unavailableApis } from '../inspect/admission/apis.ts';
import { readInterceptors } from '../inspect/admission/interceptors.ts';
import { neededWrites } from '../inspect/admission/writes.ts';
import { readCatalogue } from '../inspect/controllers/catalogue.ts';
import { gatherEvidence } from '../inspect/controllers/evidence.ts';
import { see } from '../inspect/members/scope.ts';
import { readSurvivors } from '../inspect/members/survivors.ts';
import { readBodies, readMemberBodies, suspectedOfSize } from '../inspect/reads/bodies.ts';
import type { Reader } from '../inspect/reads/reader.ts';
import { MANY_NAMESPACES } from '../inspect/reads/reader.ts';
import { Namespaces } from '../kubernetes/builtins.ts';
import { noHistory } from '../model/chain.ts';
import { decodable } from '../model/reading.ts';
import { HOME_NAMESPACE } from '../model/rules.ts';
import { holdsNamespace, isNamespaceTarget, type Scope } from '../model/scope.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { toFacts } from '../plan/facts.ts';
import { historyAfter } from '../plan/verdict/standing.ts';
import { kindOf } from './kinds.ts';
import { memoriesOf } from './memory.ts';

/** Reads everything that bears on the targets. `previous` is the same run's last snapshot of them. They are `unordered` if a merge deletes them. */
export async function inspect(
  reader: Reader,
  targets: Target[],
  previous?: Snapshot,
  unordered = false,
): Promise<Snapshot> {
  const { cluster } = reader;
  const involved = unique(
    targets.flatMap((target) => (isNamespaceTarget(target) ? target.name : (target.namespace ?? []))),
  );
  reader.expectNamespaces(targets.filter(isNamespaceTarget).map(({ name }) => name));
  if (involved.length >= MANY_NAMESPACES) reader.widen();
  reader.expect(
    targets.flatMap((target) => {
      const type = 'type' in target && reader.served(target.type);
      return type ? [{ ...target, type }] : [];
    }),
  );

  const [scopes, etcd] = await Promise.all([
    Promise.all(targets.map((target, index) => kindOf(target).inspect(reader, index, target, previous?.scopes[index]))),
    cluster.etcd(),
    // Not needed until the members are known, and read meanwhile.
    reader.once(unavailableApis),
    reader.once(readCatalogue),
    reader.once(readInterceptors),
  ]);
  const etcdState: Snapshot['etcd'] =
    etcd instanceof Error ? { state: 'failed', reason: etcd.message } : { state: etcd ? 'verified' : 'absent' };
  const snapshot = await buildGraph({
    reader,
    scopes,
    previous,
    ofKind: async (search, scope) => kindOf(scope.target).edgesOf?.(search, scope) ?? [],
    examine: (graph) => examine(reader, { scopes, graph, etcd: etcdState, unordered }),
  });
  await Promise.all(scopes.map((scope) => readSurvivors(reader, scope, previous?.scopes[scope.index])));
  for (const [index, memory] of memoriesOf(snapshot).entries()) Object.assign(scopes[index] ?? {}, { memory });
  return previous
    ? { ...snapshot, history: historyAfter(toFacts(previous, cluster.rules), cluster.kube.now()) }
    : snapshot;
}

/** Reads why the targets' members do not go, short of what their controllers wait for. */
async function examine(
  reader: Reader,
  found: Pick<Snapshot, 'scopes' | 'graph' | 'etcd' | 'unordered'>,
): Promise<Snapshot> {
  const { cluster } = reader;
  const { scopes, graph, unordered = false } = found;
  for (const scope of scopes) {
    const kind = kindOf(scope.target);
    scope.state = kind.stateOf(scope);
    scope.ownInKubeSystem = kind.ownInKubeSystem?.(scope) ?? [];
  }
  const [apis, catalogue] = await Promise.all([reader.once(unavailableApis), reader.once(readCatalogue)]);
  const namespaces = await readNamespaces(reader, scopes);
  // If they cannot be read, that is a gap of each target that they could hold.
  const apiServices = apis.complete && scopes.some(holdsNamespace) ? apis.items : [];

  const [evidence, admission] = await Promise.all([
    gatherEvidence(reader, scopes, readMemberBodies(reader, scopes, graph), unordered),
    inspectAdmission(reader, neededWrites({ scopes, apiServices, namespaces }), namespaces, scopes),
  ]);
  const crds = [...admission.invalid, ...admission.unconverted, ...scopes.flatMap(({ unreadable }) => unreadable)];
  await Promise.all([
    readBodies(reader, unique(crds.flatMap(({ crd }) => crd ?? [])), evidence.bodies),
    readBodies(
      reader,
      scopes.flatMap((scope) => suspectedOfSize(scope, evidence.bodies)),
      evidence.bodies,
    ),
  ]);
  return {
    ...found,
    cluster: { name: cluster.name, uid: cluster.uid, version: cluster.version },
    now: cluster.kube.now(),
    namespaces,
    catalogue,
    history: noHistory,
    admission,
    apiServices,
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
      ...scope.writes.flatMap(({ ref }) => ref.namespace ?? []),
    ]);
    return flatMapAsync(names, async (name) => see(scope, 'effects', await get(name)));
  };
  const items = all.complete ? all.items : [...all.seen, ...(await flatMapAsync(scopes, singly))];
  return new Map(items.map((item) => [item.name, item]));
}
