import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import { flatMapAsync } from '../../../collections.ts';
import { knownOperator } from '../../../controllers/catalogue/lookup.ts';
import { type Deployed, isGitOps, isPruningFinalizer } from '../../../controllers/gitops/deployers.ts';
import { isAtWork, judgementFor, mayRun } from '../../../controllers/judge.ts';
import { likelyBlockers } from '../../../controllers/waits/likely.ts';
import { lackOf, type Reports, reporter } from '../../../controllers/waits/reports.ts';
import { DO_NOT_DISRUPT, type Wait } from '../../../controllers/waits/types.ts';
import { DaemonSets, foreignFinalizers, Nodes, podHasFinished } from '../../../kube/builtins.ts';
import { type Item, is, selects } from '../../../kube/objects.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { type Reading, seenIn } from '../../../kube/reading.ts';
import { isFinished, type Member, mustGo, see } from '../../scope.ts';
import type { Snapshot } from '../../snapshot.ts';
import { waitsFor } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';
import { linkedBy } from './catalogued.ts';
import { podsOn } from './content.ts';
import { blockersAmong, deployedBy, deploymentEdges } from './pruned.ts';

/** One finalizer of a member that is being deleted. Only a controller that `isAtWork` goes on once it is unblocked. */
interface StuckHold {
  member: Member;
  finalizer: string;
  isAtWork: boolean;
}

/** What one controller waits for, and all that it prunes when it goes on. */
interface Obstacle {
  wait: Wait;
  pruned?: Reading<Deployed>;
}

/** What the controllers of stuck objects wait for, or lack. One that is down waits for nothing. */
export const blockers: FindWithEvidence = async ({ reader, scopes }, examined) => {
  const snapshot = await examined;
  const members = scopes.flatMap((scope) => (isFinished(scope) ? [] : scope.members.filter(mustGo)));
  const holds = members
    .filter(({ item }) => isBeingDeleted(item))
    .flatMap((member) =>
      foreignFinalizers(member.item, snapshot.bodies.get(member.item.uid)).flatMap((finalizer): StuckHold[] => {
        const judgement = judgementFor(snapshot, member.item, finalizer);
        return mayRun(judgement) ? [{ member, finalizer, isAtWork: isAtWork(judgement) }] : [];
      }),
    );
  const reportsOf = reporter(
    reader,
    snapshot.bodies,
    holds.map(({ member }) => member.item),
  );
  const going = new Set(members.map(({ item }) => item.uid));
  return flatMapAsync(holds, async (held) => {
    const found = { ...held, ...(await obstacleOf(reader, snapshot, held, reportsOf)) };
    const {
      member: { item, scope },
      finalizer,
      wait,
      pruned,
    } = found;
    const prunes = pruned && (held.isAtWork || mayBeUnblocked(found, going)) ? see(scope, 'effects', pruned) : [];
    return [
      ...prunes.flatMap((deployed) => deploymentEdges(item, deployed, true)),
      ...waitsFor(item, wait.blockers, { as: 'blocker', finalizer, isFollowed: held.isAtWork }),
      ...waitsFor(item, wait.users, { as: 'user', finalizer }),
      ...wait.evictions.flatMap(({ pod, budget }) => waitsFor(item, [pod], { as: 'eviction', finalizer, budget })),
      ...(wait.lack ? [{ relation: 'lacks' as const, from: item, finalizer, lack: wait.lack }] : []),
    ];
  });
};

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
  { member: { item, scope }, finalizer, isAtWork }: StuckHold,
  reportsOf: (item: Item) => Promise<Reports>,
): Promise<Obstacle> {
  const body = bodies.get(item.uid);
  const operator = knownOperator(catalogue, finalizer, item.type);
  const reports = await reportsOf(item);
  const wait: Wait = { blockers: [], users: [], evictions: [], lack: await lackOf(reader, item, reports, namespaces) };

  if (isGitOps(item) && isPruningFinalizer(finalizer)) {
    const pruned = await deployedBy(reader, item);
    const [deployed] = seenIn(pruned);
    if (!deployed) return { wait, pruned };
    if (deployed.prunesNothing) return { wait };
    const { unconfirmed } = deployed;
    if (isAtWork && unconfirmed.length) wait.lack ??= { kind: 'confirmation', application: item, objects: unconfirmed };
    return { wait: { ...wait, blockers: blockersAmong(item, deployed) }, pruned };
  }
  if (operator?.waitsFor) {
    const awaited = seenIn(await linkedBy(reader, operator.waitsFor, item, body));
    const live = awaited.filter((one) => !isBeingDeleted(one));
    const evictions = is(item, Nodes) ? await refusedEvictions(reader, item, live) : [];
    return {
      wait: { ...wait, blockers: awaited.filter(isBeingDeleted), users: operator.guard ? live : [], evictions },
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
