import { flatMapAsync, groups, memoize, unique, uniqueBy } from '../../../collections.ts';
import { readCatalogue } from '../../../controllers/catalogue/read.ts';
import { driverOf } from '../../../controllers/drivers.ts';
import { isGitOps, isPruningFinalizer, mayBePruned } from '../../../controllers/gitops/deployers.ts';
import { judgementFor, type WithWorkload } from '../../../controllers/judge.ts';
import { domainWords } from '../../../controllers/names.ts';
import { accessTo, allows } from '../../../controllers/rbac.ts';
import { readsOf } from '../../../controllers/reads.ts';
import { atLeast, type ControllerPod, type Workload } from '../../../controllers/types.ts';
import { productTypes } from '../../../controllers/waits/references.ts';
import { hasAnswer } from '../../../controllers/waits/types.ts';
import type { ServedType } from '../../../kube/api/discovery.ts';
import { sieveOn } from '../../../kube/api/protobuf.ts';
import { DaemonSets, Deployments, foreignFinalizers, isCustom, StatefulSets, Volumes } from '../../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref, refKey, typeName } from '../../../kube/objects.ts';
import { getWhole, listType } from '../../../kube/reader/listing.ts';
import { isSwept, type Reader } from '../../../kube/reader/reader.ts';
import { decodable, isServedToNobody, merge, type Reading, readingOf, refine, seenIn } from '../../../kube/reading.ts';
import { isReclaimed, storageKinds } from '../../../kube/storage.ts';
import { dig, digList, digText } from '../../../text/json.ts';
import { type Text, t } from '../../../text/text.ts';
import { intercepts, readInterceptors } from '../../interceptors.ts';
import { distinct, fullName } from '../../phrases.ts';
import { isFinished, type Member, mustGo } from '../../scope.ts';
import type { Snapshot } from '../../snapshot.ts';
import { type Edge, type Repair, takes, targetVertex } from '../graph.ts';
import { memberOf } from '../queries.ts';
import type { FindWithEvidence, Search } from '../search.ts';
import { obstaclesIn } from './blockers.ts';
import { takenBy, takingRows } from './catalogued.ts';
import { deployedBy, deploymentEdges } from './pruned.ts';
import { recreatorsOf } from './recreators.ts';
import { allOfKind } from './storage.ts';

/** Past these, a repair is too wide to take on an approval of one deletion. */
const MOST = { pods: 3, pending: 1000 };

interface Hold {
  member: Member;
  finalizer: string;
  controller: WithWorkload;
}

/**
 * The controllers that a start or a restart may get going. Their pods and their other pending deletions become members,
 * so that they are shown, protected and backed up like anything else that a step deletes.
 */
export const repairs: FindWithEvidence = async (search, examined) => {
  const snapshot = await examined;
  const { now, scopes, bodies } = snapshot;
  const stopped = scopes
    .flatMap((scope) => (isFinished(scope) ? [] : scope.members.filter(mustGo)))
    .flatMap((member) =>
      foreignFinalizers(member.item, bodies.get(member.item.uid)).map((finalizer) => ({ member, finalizer })),
    )
    .filter(({ member, finalizer }) => judgementFor(snapshot, member.item, finalizer)?.verdict === 'scaled to zero');
  const obstacles = await obstaclesIn(search, snapshot);
  const explained = new Set(obstacles.flatMap(({ member, wait }) => (hasAnswer(wait) ? member.item.uid : [])));
  const idle = obstacles.filter(({ member: { item }, finalizer }) => {
    const { deletedAt = now } = item;
    const { verdict, workloads } = judgementFor(snapshot, item, finalizer) ?? {};
    const hasHadOne = (workloads?.[0]?.workload.startedAt ?? 0) > deletedAt;
    return (
      verdict === 'running' &&
      !explained.has(item.uid) &&
      !hasHadOne &&
      now - deletedAt >= search.reader.cluster.rules.stuckAfter
    );
  });
  const holds = [...stopped, ...idle].flatMap(({ member, finalizer }): Hold[] => {
    const [controller, rival] = judgementFor(snapshot, member.item, finalizer)?.workloads ?? [];
    return controller && !rival ? [{ member, finalizer, controller }] : [];
  });
  return flatMapAsync(
    groups(holds, ({ controller }) => refKey(controller.workload)),
    async (same): Promise<Edge[]> => {
      const repair = await repairOf(search, snapshot, same);
      const isElsewhere = (item: Item) => !scopes.some((scope) => memberOf(scope, item));
      const displaced = 'whyNot' in repair ? [] : [...repair.pods, ...repair.pending].filter(isElsewhere);
      const resumed = 'whyNot' in repair ? [] : same.map(({ member }) => member.item);
      return [
        ...(await flatMapAsync(resumed, (item) => prunedElsewhere(search.reader, item))),
        ...same.map(
          ({ member, finalizer }): Edge => ({ relation: 'awaits repair', from: member.item, finalizer, repair }),
        ),
        ...takes(targetVertex(same[0].member.scope), displaced, 'displaced'),
      ];
    },
  );
};

async function repairOf({ reader, scopes }: Search, snapshot: Snapshot, holds: [Hold, ...Hold[]]): Promise<Repair> {
  const { workload } = holds[0].controller;
  const isStart = !workload.wanted;
  const [item] = seenIn(await reader.get(workload));
  const leaders = workload.pods?.filter(({ isLeader }) => isLeader) ?? [];
  const pods = isStart ? [] : leaders.length ? leaders : (workload.pods ?? []);
  const kinds = isStart ? [Deployments, StatefulSets] : [Deployments, StatefulSets, DaemonSets];
  const home = snapshot.namespaces.get(workload.namespace ?? '');

  if (!item || !kinds.some((type) => is(item, type))) return { whyNot: t`nothing is known to bring its pod up` };
  if (item.deletedAt !== undefined || home?.deletedAt !== undefined || scopes.some((scope) => memberOf(scope, item))) {
    return { whyNot: t`it is on its way out itself`, isHopeless: home?.deletedAt !== undefined };
  }
  const siblings = seenIn(await reader.whole(item.type, { namespace: item.namespace }));
  const body = siblings.find((one) => one.item.uid === item.uid)?.body;
  if (!body) return { whyNot: t`its spec cannot be read` };
  const whyNot = isStart ? whyNotStart(body) : await whyNotRestart(reader, snapshot, workload, body, pods);
  if (whyNot) return { whyNot };
  const [{ pending, unread }, scalers] = await Promise.all([
    pendingFor(reader, holds, body),
    isStart ? scalersOf(reader, item) : [],
  ]);
  const waiting = distinct([...holds.map(({ member }) => member.item), ...seenIn(pending)]);
  const taken = merge(await Promise.all(waiting.map((one) => cleanedUpWith(reader, one))));
  const [gap] = [...gapsIn(pending), ...gapsIn(taken)];
  if (gap) return { whyNot: t`${gap} cannot be read, so its other deletions are unknown` };
  const all = distinct([...waiting, ...seenIn(taken)]);
  if (all.length - holds.length > MOST.pending) return { whyNot: t`${all.length} deletions wait for it` };
  return { workload: item, pods: pods.map((pod) => pod.item), pending: all, unread, scalers };
}

const prunes = (item: Item) => isGitOps(item) && item.finalizers.some(isPruningFinalizer);

/** What an object's cleanup deletes in this cluster. While its controller is down, no other edge leads there. */
async function cleanedUpWith(reader: Reader, item: Item): Promise<Reading> {
  if (prunes(item)) return refine(await deployedBy(reader, item), (all) => all.flatMap(mayBePruned));
  const rows = takingRows(await reader.once(readCatalogue), item);
  if (!rows.length) return readingOf([]);
  const whole = await getWhole(reader.cluster, item);
  const taken = await Promise.all(rows.map((row) => takenBy(reader, item, seenIn(whole)[0]?.body, row)));
  return refine(merge([refine(whole, () => []), ...taken]), (edges) => edges.map(({ to }) => to));
}

/** What a deployer prunes in another cluster cannot be a member, so its inventory has to tell of that. */
async function prunedElsewhere(reader: Reader, item: Item): Promise<Edge[]> {
  const remote = prunes(item) ? seenIn(await deployedBy(reader, item)).filter(({ inventory }) => inventory.remote) : [];
  return remote.flatMap((deployed) => deploymentEdges(item, { ...deployed, objects: [] }, true));
}

const gapsIn = (reading: Reading): string[] =>
  reading.complete ? [] : reading.unreadable.flatMap(({ type, reason }) => (isServedToNobody(reason) ? [] : type));

function whyNotStart({ spec }: Manifest): Text | undefined {
  const deletesClaims = digText(spec, 'persistentVolumeClaimRetentionPolicy', 'whenScaled') === 'Delete';
  return deletesClaims && digList(spec, 'volumeClaimTemplates').length
    ? t`its ${'whenScaled: Delete'} would delete its claims when it is scaled back`
    : undefined;
}

async function whyNotRestart(
  reader: Reader,
  { namespaces }: Snapshot,
  workload: Workload,
  { spec, status }: Manifest,
  pods: ControllerPod[],
) {
  const [first] = pods;
  if (!first || pods.length > MOST.pods) return t`it has ${pods.length} pods, and no Lease shows which one works`;
  const updated = Number(dig(status, 'updatedReplicas') ?? dig(status, 'updatedNumberScheduled') ?? 0);
  if (digText(spec, 'updateStrategy', 'type') === 'OnDelete' && updated < workload.wanted)
    return t`its template has changed, and deleting its pod would roll that out`;
  const { interceptors } = await reader.once(readInterceptors);
  const guard = interceptors.find(
    (one) =>
      one.failsClosed &&
      one.backend?.startsWith(`${workload.namespace}/`) &&
      intercepts(one, { verb: 'CREATE', ref: first.item }, namespaces),
  );
  const isLast = pods.length >= workload.ready;
  const risk: Text | undefined =
    guard && t`${fullName(guard.item)} may depend on its pod, and has to admit the new one`;
  return isLast ? risk : undefined;
}

/** Lists what is being deleted of a type. */
const deletionsReader = ({ cluster }: Reader) =>
  memoize(
    (type: ServedType) =>
      listType(
        cluster,
        type,
        undefined,
        sieveOn(['deletionTimestamp'], ({ deletionTimestamp }) => !!deletionTimestamp),
      ),
    typeName,
  );

/**
 * What else waits for a controller, among the types that it has a role for, its product's, and its driver's. In any other
 * type that it may write, only a finalizer that is named like its own counts.
 */
async function pendingFor(reader: Reader, holds: [Hold, ...Hold[]], { spec }: Manifest) {
  const { account, drivers = [] } = holds[0].controller;
  const kinds = uniqueBy(holds, ({ member, finalizer }) => `${typeName(member.item.type)} ${finalizer}`);
  const { grants } = await readsOf(reader, []).clusterWide();
  const own = grants.filter(
    ({ subject }) => 'namespace' in subject && subject.namespace === account.namespace && subject.name === account.name,
  );
  const siblings = kinds.flatMap(({ member, finalizer }) => productTypes(reader, member.item.type, finalizer));
  const served = reader.discovery.types.filter((type) => {
    const access = isSwept(type) && accessTo(type, own);
    const least = isCustom(type) ? 'type' : 'status';
    return access && (atLeast(access, least) || (access.rights === 'general' && siblings.includes(type)));
  });
  const types = uniqueBy([...kinds.map(({ member }) => member.item.type), ...served], typeName);

  const wordsOf = (finalizer: string) => [finalizer, ...domainWords(finalizer.split('/')[0] ?? '').slice(-1)];
  const words = unique(kinds.flatMap(({ finalizer }) => wordsOf(finalizer)));
  const isAkin = (name: string) => wordsOf(name).some((word) => words.includes(word));
  const isWaiting = (item: Item) =>
    item.deletedAt !== undefined && foreignFinalizers(item).some((name) => isCustom(item.type) || isAkin(name));
  // An operator can be a provisioner too, whatever the object that it is repaired for.
  const mayProvision = own.some(({ role }) => allows(role, 'delete', Volumes));
  const settings = JSON.stringify(spec);
  const isOwnDriver = (name: string) =>
    drivers.includes(name) || (mayProvision && !drivers.length && (settings.includes(name) || isAkin(name)));
  const searched = new Set(types.map(typeName));
  const writable = reader.discovery.types.filter(
    (type) => isSwept(type) && !searched.has(typeName(type)) && accessTo(type, own).rights !== 'none',
  );
  const further = decodable(merge(await Promise.all(writable.map((type) => reader.once(deletionsReader)(type)))));
  const isStorage = (type: Ref['type']) =>
    drivers.length > 0 && storageKinds.some(({ data }) => is({ type, name: '' }, data));
  const readings = await Promise.all([
    ...types
      .filter((type) => !isStorage(type))
      .map(async (type) => refine(await reader.list(type), (all) => all.filter(isWaiting))),
    // A driver's pod has all its sidecars, and a provisioner deletes a released volume that nobody has marked.
    ...(drivers.length || mayProvision ? storageKinds : []).map(async (kind) =>
      refine(await allOfKind(reader, kind), (all) =>
        all.flatMap(({ item, body }) => {
          const isDue =
            item.deletedAt !== undefined ||
            (isReclaimed(item, body) && digText(body, 'status', 'phase') === 'Released');
          const driver = driverOf(body);
          return isDue && driver && isOwnDriver(driver) ? item : [];
        }),
      ),
    ),
  ]);
  const akin = seenIn(further).filter((item) => foreignFinalizers(item).some(isAkin));
  return { pending: decodable(merge([...readings, readingOf(akin)])), unread: gapsIn(further) };
}

/** What may set a workload's replicas: whatever makes it again, and whatever has it as its `scaleTargetRef`. */
async function scalersOf(reader: Reader, workload: Item): Promise<Item[]> {
  const near = seenIn(await reader.sweep({ namespace: workload.namespace })).map(({ type }) => type);
  const [recreators, autoscalers] = await Promise.all([
    recreatorsOf(reader, workload),
    flatMapAsync(
      uniqueBy(near, typeName).filter(({ kind }) => /scale/i.test(kind)),
      async (type) => seenIn(await reader.whole(type, { namespace: workload.namespace })),
    ),
  ]);
  return [
    ...seenIn(recreators).map(({ item }) => item),
    ...autoscalers.flatMap(({ item, body }) =>
      digText(body, 'spec', 'scaleTargetRef', 'name') === workload.name ? item : [],
    ),
  ];
}
