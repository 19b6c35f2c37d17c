import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import { flatMapAsync, memoize, uniqueBy } from '../../../collections.ts';
import { knownOperator } from '../../../controllers/catalogue/lookup.ts';
import { type Deployed, isGitOps, isPruningFinalizer } from '../../../controllers/gitops/deployers.ts';
import { isAtWork, judgementFor, mayRun } from '../../../controllers/judge.ts';
import { leadKey, leadsIn } from '../../../controllers/waits/errors.ts';
import { likelyBlockers } from '../../../controllers/waits/likely.ts';
import { bearersOf, markedFor, missingFrom, referrersTo } from '../../../controllers/waits/references.ts';
import { lackOf, type Reports, reporter } from '../../../controllers/waits/reports.ts';
import { switchesOn, unwatchedBy } from '../../../controllers/waits/settings.ts';
import { DO_NOT_DISRUPT, type Wait } from '../../../controllers/waits/types.ts';
import { DaemonSets, foreignFinalizers, isCustom, Nodes, podHasFinished } from '../../../kube/builtins.ts';
import { type Item, is, selects } from '../../../kube/objects.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { type Reading, seenIn } from '../../../kube/reading.ts';
import { isFinished, type Member, mustGo, see } from '../../scope.ts';
import type { Snapshot } from '../../snapshot.ts';
import { type Edge, waitsFor } from '../graph.ts';
import type { FindWithEvidence, Search } from '../search.ts';
import { linkedBy } from './catalogued.ts';
import { podsOn } from './content.ts';
import { blockersAmong, deployedBy, deploymentEdges } from './pruned.ts';

/** One finalizer of a member that is being deleted. Only a controller that `isAtWork` goes on once it is unblocked. */
interface StuckHold {
  member: Member;
  finalizer: string;
  mayRun: boolean;
  isAtWork: boolean;
}

/** What one controller waits for, and all that it prunes when it goes on. */
interface Obstacle {
  wait: Wait;
  pruned?: Reading<Deployed>;
  /** The catalogue, or a deployer's inventory, says all that it waits for. */
  isKnown?: boolean;
}

/** What the controllers of stuck objects wait for, or lack. */
export const blockers: FindWithEvidence = async (search, examined) => {
  const going = new Set(doomedIn(search).map(({ item }) => item.uid));
  return (await obstaclesIn(search, await examined)).flatMap((found): Edge[] => {
    const { member, finalizer, isAtWork, wait, pruned } = found;
    const { item: from, scope } = member;
    const prunes = pruned && (isAtWork || mayBeUnblocked(found, going)) ? see(scope, 'effects', pruned) : [];
    return [
      ...prunes.flatMap((deployed) => deploymentEdges(from, deployed, true)),
      ...waitsFor(from, wait.blockers, { as: 'blocker', finalizer, isFollowed: isAtWork }),
      ...waitsFor(from, wait.users, { as: 'user', finalizer }),
      ...waitsFor(from, wait.referrers, { as: 'referrer', finalizer }),
      ...wait.evictions.flatMap(({ pod, budget }) => waitsFor(from, [pod], { as: 'eviction', finalizer, budget })),
      ...wait.leads.map((lead): Edge => ({ relation: 'suggests', from, finalizer, lead })),
      ...(wait.lack ? [{ relation: 'lacks' as const, from, finalizer, lack: wait.lack }] : []),
    ];
  });
};

const doomedIn = ({ scopes }: Search) =>
  scopes.flatMap((scope) => (isFinished(scope) ? [] : scope.members.filter(mustGo)));

const known = new WeakMap<Snapshot, Promise<(StuckHold & Obstacle)[]>>();

/** Each finalizer on a member that is being deleted, unless its controller is gone. Several kinds of edge ask. */
export const obstaclesIn = memoize(findObstacles, (_, snapshot) => snapshot, known);

function findObstacles(search: Search, snapshot: Snapshot): Promise<(StuckHold & Obstacle)[]> {
  const { reader } = search;
  const holds = doomedIn(search)
    .filter(({ item }) => isBeingDeleted(item))
    .flatMap((member) =>
      foreignFinalizers(member.item, snapshot.bodies.get(member.item.uid)).flatMap((finalizer): StuckHold[] => {
        const judgement = judgementFor(snapshot, member.item, finalizer);
        const hold = { member, finalizer, mayRun: mayRun(judgement), isAtWork: isAtWork(judgement) };
        return judgement && judgement.verdict !== 'gone' ? [hold] : [];
      }),
    );
  const reportsOf = reporter(
    reader,
    snapshot.bodies,
    holds.map(({ member }) => member.item),
  );
  return Promise.all(
    holds.map(async (hold, index) => {
      const reports = await reportsOf(hold.member.item);
      const obstacle = await obstacleOf(reader, snapshot, hold, reports);
      const wait = obstacle.isKnown
        ? obstacle.wait
        : await withReferences(reader, snapshot, hold, reports, obstacle.wait);
      const leads = index < CHECKED && !wait.blockers.length ? await leadsOn(reader, snapshot, hold, reports) : [];
      return { ...hold, ...obstacle, wait: { ...wait, leads: uniqueBy([...wait.leads, ...leads], leadKey) } };
    }),
  );
}

/** Of this many objects, what their errors and specs name is looked for. */
const CHECKED = 50;

async function leadsOn(
  reader: Reader,
  snapshot: Snapshot,
  { member: { item }, finalizer }: StuckHold,
  { errors }: Reports,
) {
  const body = snapshot.bodies.get(item.uid);
  const [controller, rival] = judgementFor(snapshot, item, finalizer)?.workloads ?? [];
  const found = await Promise.all([leadsIn(reader, item, errors, 'error'), missingFrom(reader, item, finalizer, body)]);
  return [
    // A built-in type's own fields, such as a Deployment's `paused`, say nothing to a third party.
    ...switchesOn(item, isCustom(item.type) ? body : body && { metadata: body.metadata }),
    ...unwatchedBy(rival ? undefined : controller?.workload, snapshot.namespaces.get(item.namespace ?? '')),
    ...found.flat(),
  ];
}

/** Adds what refers to the object, and the object that its finalizer is named after. */
async function withReferences(
  reader: Reader,
  { catalogue }: Snapshot,
  { member: { item }, finalizer, isAtWork }: StuckHold,
  { errors }: Reports,
  wait: Wait,
): Promise<Wait> {
  const name = markedFor(finalizer, errors);
  const [referrers, bearers] = await Promise.all([
    referrersTo(reader, item, finalizer),
    name === undefined ? undefined : bearersOf(reader, item, finalizer, name),
  ]);
  // One that the catalogue knows to wait for, or to take, other objects refers to this one because it deleted it.
  const isAbove = (other: Item) =>
    other.finalizers.map((one) => knownOperator(catalogue, one, other.type)).some((row) => row?.waitsFor ?? row?.takes);
  const leaving = [...referrers.filter((other) => !isAbove(other)), ...(bearers ?? [])].filter(isBeingDeleted);
  return {
    ...wait,
    blockers: uniqueBy([...wait.blockers, ...(isAtWork ? leaving : [])], ({ uid }) => uid),
    referrers: [...referrers, ...(bearers ?? [])].filter((other) => !isBeingDeleted(other)),
    leads: name !== undefined && bearers?.length === 0 ? [{ kind: 'marker', name }] : [],
  };
}

/**
 * A controller that cannot be seen may still prune, if the plan's steps clear its way. A blocker with the same
 * finalizer does not count, since one step takes that from both.
 */
const mayBeUnblocked = ({ finalizer, wait, pruned }: StuckHold & Obstacle, going: Set<string>): boolean =>
  !!pruned && wait.blockers.some(({ uid, finalizers }) => going.has(uid) && !finalizers.includes(finalizer));

const isBeingDeleted = ({ deletedAt }: Item) => deletedAt !== undefined;

/** A read that fails here only hides a blocker, and the finalizer then needs `--force` as it would without one. */
async function obstacleOf(
  reader: Reader,
  { catalogue, bodies, namespaces }: Snapshot,
  { member: { item, scope }, finalizer, mayRun, isAtWork }: StuckHold,
  reports: Reports,
): Promise<Obstacle> {
  const body = bodies.get(item.uid);
  const operator = knownOperator(catalogue, finalizer, item.type);
  const wait: Wait = { blockers: [], users: [], evictions: [], referrers: [], leads: [] };
  // One that is down waits for nothing.
  if (!mayRun) return { wait, isKnown: isGitOps(item) || !!operator?.waitsFor };
  wait.lack = await lackOf(reader, item, reports, namespaces);

  if (isGitOps(item) && isPruningFinalizer(finalizer)) {
    const pruned = await deployedBy(reader, item);
    const [deployed] = seenIn(pruned);
    if (!deployed) return { wait, pruned, isKnown: true };
    const { unconfirmed, absentProject } = deployed;
    if (isAtWork && absentProject) wait.lack ??= { kind: 'project', ...absentProject };
    if (deployed.prunesNothing) return { wait, isKnown: true };
    if (isAtWork && unconfirmed.length) wait.lack ??= { kind: 'confirmation', application: item, objects: unconfirmed };
    return { wait: { ...wait, blockers: blockersAmong(item, deployed) }, pruned, isKnown: true };
  }
  if (operator?.waitsFor) {
    const awaited = seenIn(await linkedBy(reader, operator.waitsFor, item, body));
    const live = awaited.filter((one) => !isBeingDeleted(one));
    const evictions = is(item, Nodes) ? await refusedEvictions(reader, item, live) : [];
    return {
      wait: { ...wait, blockers: awaited.filter(isBeingDeleted), users: operator.guard ? live : [], evictions },
      isKnown: true,
    };
  }
  return { wait: { ...wait, blockers: isAtWork ? await likelyBlockers(reader, scope, item, reports) : [] } };
}

/** Those of a node's pods that a drain may not evict, because of a disruption budget or their own annotation. */
async function refusedEvictions(reader: Reader, node: Item, awaited: Item[]): Promise<Wait['evictions']> {
  const uids = new Set(awaited.map(({ uid }) => uid));
  const type = reader.served('poddisruptionbudgets.policy');
  // A drain leaves the pods that belong to the node, and any pod that has finished may be evicted.
  const pods = seenIn(await podsOn(reader, node.name)).filter(
    ({ item, body }) =>
      uids.has(item.uid) &&
      !podHasFinished(body) &&
      !item.owners.some(({ kind }) => kind === DaemonSets.kind || kind === Nodes.kind),
  );
  return flatMapAsync(pods, async ({ item: pod, body }): Promise<Wait['evictions']> => {
    if (body.metadata.annotations?.[DO_NOT_DISRUPT] === 'true') return [{ pod }];
    const budgets = type ? seenIn(await reader.whole<V1PodDisruptionBudget>(type, { namespace: pod.namespace })) : [];
    const covering = budgets.filter(({ body: { spec } }) => spec?.selector && selects(spec.selector, pod.labels));
    // The API server evicts no pod that two budgets cover.
    return covering
      .filter(({ body: { status } }) => covering.length > 1 || !status?.disruptionsAllowed)
      .map(({ item: budget }) => ({ pod, budget }));
  });
}
