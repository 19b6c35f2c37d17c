import { flatMapAsync, groupBy, memoize, unique, uniqueBy, unlessEmpty } from '../collections.ts';
import { HOME_NAMESPACE } from '../config/rules.ts';
import { readCatalogue } from '../controllers/catalogue/read.ts';
import { controllerKey } from '../controllers/types.ts';
import { type History, noHistory } from '../controllers/waits/types.ts';
import { buildGraph } from '../engine/graph/build.ts';
import { servicesOf } from '../engine/graph/edges/services.ts';
import { markedBy } from '../engine/graph/queries.ts';
import { inspectAdmission } from '../engine/inspect/admission.ts';
import { gatherEvidence, readBodies, readMemberBodies, suspectedOfSize } from '../engine/inspect/evidence.ts';
import { readSurvivors, toLookForLater } from '../engine/inspect/survivors.ts';
import { neededWrites, readInterceptors } from '../engine/interceptors.ts';
import { historyAfter } from '../engine/plan/finalizers/standing.ts';
import { toFacts } from '../engine/plan/finding.ts';
import { cleanupsIn } from '../engine/plan/teardown/relations.ts';
import { holdsNamespace, isNamespaceTarget, isTakenDown, type Scope, see, type Write } from '../engine/scope.ts';
import type { Snapshot } from '../engine/snapshot.ts';
import { Namespaces } from '../kube/builtins.ts';
import { type Ref, refKey, typeName } from '../kube/objects.ts';
import { unavailableApis } from '../kube/reader/contents.ts';
import { MANY_NAMESPACES, type Reader } from '../kube/reader/reader.ts';
import { decodable } from '../kube/reading.ts';
import { readTurns } from '../records/turns.ts';
import type { Memory, Target } from '../syntax/target.ts';
import { kindOf } from './kinds.ts';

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
  // A merge deletes without unstick, and so keeps nothing.
  if (!unordered) for (const { memory } of scopes) memory.keepData ??= cluster.rules.keepData;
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
  const memoryOf = memoriesOf(snapshot);
  for (const scope of scopes) scope.memory = memoryOf(scope);
  return { ...snapshot, history: await historyOf(reader, snapshot, previous) };
}

/** What this run has seen of the controllers, and when any run last gave one of them a turn. */
async function historyOf({ cluster }: Reader, { controllers }: Snapshot, previous?: Snapshot): Promise<History> {
  const seen = previous ? historyAfter(toFacts(previous, cluster.rules), cluster.kube.now()) : noHistory;
  const turns = controllers.size ? await readTurns(cluster) : seen.unblockedAt;
  const latest = [...seen.unblockedAt, ...(turns ?? [])].sort((a, b) => a[1] - b[1]);
  return { ...seen, unblockedAt: new Map(latest), isUnread: !turns };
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

  const keeping = scopes.flatMap((scope) =>
    (unordered ? [] : markedBy(graph, scope)).map(
      ({ to }): Write => ({ verb: 'UPDATE', ref: to, target: scope.index }),
    ),
  );

  const [evidence, admission] = await Promise.all([
    gatherEvidence(reader, scopes, readMemberBodies(reader, scopes, graph), unordered),
    inspectAdmission(reader, [...neededWrites({ scopes, apiServices, namespaces }), ...keeping], namespaces, scopes),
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

/** What each target's next inspection has to know, and could not find out. */
function memoriesOf(snapshot: Snapshot): (scope: Scope) => Memory {
  const { scopes, graph, now } = snapshot;
  const doomed = scopes.flatMap(({ members }) => members.filter(isTakenDown));
  const going = memoize(
    () => new Set(doomed.flatMap(({ item }) => (item.deletedAt === undefined ? refKey(item) : []))),
  );
  const losesPart = memoize((ref: Ref) => going().has(refKey(ref)));
  const cleanupsOf = groupBy(cleanupsIn(snapshot, doomed), ({ member }) => member.scope);

  return (scope) => {
    const { owners = [], expected = [], controllers = [], plannedAt } = scope.memory;
    const cleanups = cleanupsOf.get(scope) ?? [];
    const removed = cleanups
      .filter(({ controller }) => controller.some(losesPart))
      .flatMap(({ member, finalizers }) => finalizers.map((name) => controllerKey(name, member.item.type)));
    const parents = unique(
      scope.members.flatMap(({ role, parent }) => (role === 'dependent' && parent ? parent.item : [])),
    ).map(({ type, name, namespace, uid }) => ({ type: typeName(type), name, namespace, uid }));
    return {
      ...scope.memory,
      owners: unlessEmpty(uniqueBy([...owners, ...parents], ({ uid }) => uid)),
      expected: unlessEmpty(uniqueBy([...expected, ...toLookForLater(scope)], ({ uid }) => uid)),
      services: unlessEmpty(servicesOf(graph, scope)),
      controllers: unlessEmpty(unique([...controllers, ...removed])),
      plannedAt: plannedAt ?? (cleanups.length && scope.state === 'live' ? now : undefined),
    };
  };
}
