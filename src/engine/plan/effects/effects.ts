import { cachedOn, groupBy, groups, memoize, unique } from '../../../collections.ts';
import { type Cleanup, cleanupOf } from '../../../controllers/catalogue/lookup.ts';
import type { Pruning } from '../../../controllers/gitops/deployers.ts';
import { isGitOps, isPruningFinalizer } from '../../../controllers/gitops/deployers.ts';
import { isAtWork, judgementFor, verdictFor } from '../../../controllers/judge.ts';
import { foreignFinalizers, Jobs, marks, Pods, Services, VOLUME_CLEANUP } from '../../../kube/builtins.ts';
import { type Item, is } from '../../../kube/objects.ts';
import { isReclaimed, standsForData } from '../../../kube/storage.ts';
import { digest, digText } from '../../../text/json.ts';
import { flatten } from '../../../text/text.ts';
import { awaitedBy, callersOf } from '../../graph/queries.ts';
import type { Member } from '../../scope.ts';
import { lastInLineage } from '../../scope.ts';
import { goesBeforeItsDisk } from '../causes/volumes.ts';
import type { Facts, Operation } from '../finding.ts';
import { isCalledOff } from '../teardown/kept.ts';
import type { Break } from './breaks.ts';
import { breaksOf, lossOf } from './breaks.ts';

/** All that the going of some members sets off. */
export interface Effects {
  /** Everything that is deleted, by whomever. */
  objects: Member[];
  /** Volumes and snapshot contents whose data is destroyed. */
  data: Item[];
  /** Those of them on whose cleanup a step or a provisioner gives up, so that their data may stay after all. */
  abandoned: Item[];
  /** What is at work now, and stops. */
  service: { pods: Item[]; loadBalancers: Item[]; callers: { item: Item; service: Item }[] };
  elsewhere: Elsewhere[];
  /** What stays, and loses its controller, its storage driver or its data. */
  breaks: Break[];
  /** The deletions that have been waiting for these objects, and go on. */
  released: Item[];
  /** Something could not be seen, so there may be more. */
  incomplete: boolean;
  /** Nobody has asked for these, since the target's own deletion does not doom them. */
  unasked: Item[];
  /** One for each loss of data or service. An approval covers those that its plan had, and no others. */
  fingerprints: string[];
}

/** What a controller's cleanup deletes in another cluster or at a provider. */
export type Elsewhere = { item: Item; finalizer: string } & (
  | Exclude<Cleanup, { kind: 'nothing' }>
  | { kind: 'prunes'; pruning: Pruning }
);

/**
 * What an operation sets off. Any step may be the last thing that a deletion waited for, so each one sets off all that
 * its targets doom. The same holds for the deletions that their controllers wait for. A step on something that is only in
 * the way also sets off what goes with that.
 */
export function effectsOf(
  facts: Facts,
  { targets, action, member, resumes }: Pick<Operation, 'targets'> & Partial<Operation>,
): Effects[] {
  const { ofTarget, ofObstacle, ofResumed, obstacleAbove, displaced, blockers } = effectsIndex(facts);
  const isChange = action !== undefined && action.wakesAfter === undefined;
  const obstacles = [
    ...(member && action?.wakesAfter === undefined ? [obstacleAbove(member)] : []),
    ...(isChange ? targets.flatMap((target) => blockers.get(target) ?? []) : []),
    ...(action?.deletes ?? []).flatMap(
      ({ uid }) => displaced.get(uid)?.filter(({ scope }) => targets.includes(scope.index)) ?? [],
    ),
  ];
  return targets.map(ofTarget).concat(
    unique(obstacles).flatMap((obstacle) => (obstacle ? ofObstacle(obstacle) : [])),
    resumes ? [ofResumed(resumes)] : [],
  );
}

/** Ten thousand operations can share a target, so its effects are worked out once. */
const effectsIndex = cachedOn(indexEffects);

function indexEffects(facts: Facts) {
  const members = facts.scopes.flatMap((scope) => scope.members);
  const obstacleAbove = lastInLineage(({ role }) => role === 'holder' || role === 'blocker' || role === 'displaced');
  const byObstacle = groupBy(members, obstacleAbove);
  const asked = groupBy(byObstacle.get(undefined) ?? [], ({ scope }) => scope.index);
  const askedUids = new Set(byObstacle.get(undefined)?.map(({ item }) => item.uid));
  return {
    obstacleAbove,
    displaced: groupBy(
      members.filter(({ role, parent }) => role === 'displaced' && !parent),
      ({ item }) => item.uid,
    ),
    blockers: groupBy(
      members.filter((member) => member.role === 'blocker' && byObstacle.has(member)),
      ({ scope }) => scope.index,
    ),
    ofTarget: memoize((index: number): Effects => {
      const scope = facts.scopes[index];
      const incomplete =
        !!scope && (scope.unreadable.some(({ affects }) => affects !== 'report') || scope.corrupt.length > 0);
      return effectsOfMembers(facts, asked.get(index) ?? [], { incomplete, unasked: [] });
    }),
    ofResumed: memoize((uids: Set<string>): Effects => {
      const resumed = members.filter(({ item }) => uids.has(item.uid));
      return effectsOfMembers(facts, resumed, { incomplete: false, unasked: [] }, true);
    }),
    ofObstacle: memoize((obstacle: Member): Effects => {
      const under = byObstacle.get(obstacle) ?? [];
      // A hook's Job is not finished with until its pods have gone.
      const isPart = ({ item, parent }: Member) => is(item, Pods) && parent === obstacle && is(obstacle.item, Jobs);
      // Somebody has asked for a blocker's deletion, but that does not cover its data or what it takes along.
      const isMeant = (one: Member) =>
        obstacle.role === 'blocker'
          ? one.role === 'holder' ||
            (one.item.deletedAt !== undefined && !isReclaimed(one.item, facts.bodies.get(one.item.uid)))
          : one === obstacle || isPart(one);
      const unasked = under.filter((one) => !isMeant(one) && !askedUids.has(one.item.uid));
      return effectsOfMembers(facts, under, { incomplete: false, unasked: unasked.map(({ item }) => item) });
    }),
  };
}

function effectsOfMembers(
  facts: Facts,
  members: Member[],
  rest: Pick<Effects, 'incomplete' | 'unasked'>,
  areResumed = false,
): Effects {
  // Nothing is done to a deletion that was only waiting. What counts is what it does next.
  const isReleased = ({ role, item }: Member) => role === 'released' && item.deletedAt !== undefined;
  const released = members.filter(isReleased);
  const objects = released.length ? members.filter((member) => !isReleased(member)) : members;
  const bodyOf = ({ uid }: Item) => facts.bodies.get(uid);
  const data = objects.flatMap(({ item, role }) =>
    role === 'reclaimed' || isReclaimed(item, bodyOf(item)) ? item : [],
  );
  // What is being deleted already is stopping, or being cleaned up, whatever a step does.
  const live = objects.filter(({ item }) => item.deletedAt === undefined);
  const items = live.map(({ item }) => item);
  const going = new Set(objects.map(({ item }) => item.uid));
  const service = {
    pods: items.filter((item) => is(item, Pods) && digText(bodyOf(item), 'status', 'phase') === 'Running'),
    loadBalancers: items.filter(
      (item) => is(item, Services) && digText(bodyOf(item), 'spec', 'type') === 'LoadBalancer',
    ),
    callers: objects.flatMap(({ item: service }) =>
      callersOf(facts.graph, service)
        .filter(({ uid }) => !going.has(uid))
        .map((item) => ({ item, service })),
    ),
  };
  // A controller that is held up goes on with its cleanup once a step has cleared the way. So does one that prunes.
  const isHeldUp = ({ item, prunes }: Member) =>
    ((areResumed || !!prunes) && item.deletedAt !== undefined) ||
    item.finalizers.some(
      (name) => awaitedBy(facts.graph, item, 'blocker', name).length && isAtWork(judgementFor(facts, item, name)),
    );
  const elsewhere = [...live, ...objects.filter(isHeldUp), ...released].flatMap((member) => cleanupsOf(facts, member));
  const breaks = breaksOf(facts, objects, [...data, ...elsewhere.map(({ item }) => item)]);
  const skipped = new Set(objects.flatMap((member) => (goesBeforeItsDisk(facts, member) ? member.item : [])));
  const abandoned = data.filter((item) => skipped.has(item) || isAbandoned(facts, item));
  const hookJobs = new Set(items.filter(({ annotations }) => marks.hook in annotations).map(({ uid }) => uid));
  const isOurs = ({ uid, owners }: Item) => [{ uid }, ...owners].some((one) => hookJobs.has(one.uid));
  const losses = [
    ...[...data, ...service.loadBalancers].map(({ uid }) => [uid]),
    ...service.callers.map(({ item, service }) => [item.name, service.uid]),
    ...groups(
      service.pods.filter((pod) => !isOurs(pod)),
      workloadOf,
    ).flatMap((pods) => pods.map((pod, nth) => [workloadOf(pod), nth])),
    ...elsewhere.flatMap(lossesElsewhere),
    ...breaks.map(lossOf),
  ];
  return {
    ...rest,
    objects,
    data,
    abandoned,
    service,
    elsewhere,
    breaks,
    released: released.map(({ item }) => item),
    fingerprints: unique(losses.map((loss) => digest(...loss))),
  };
}

/** Whether what should delete a volume's or snapshot's data has gone, or has failed to for too long. */
function isAbandoned(facts: Facts, item: Item): boolean {
  const body = facts.bodies.get(item.uid);
  const isOverdue = facts.isOverdue(item.deletedAt);
  const cleanups = foreignFinalizers(item).filter(
    (name) => cleanupOf(facts.catalogue, name, item, body).kind !== 'nothing',
  );
  const hasFailed = item.finalizers.includes(VOLUME_CLEANUP) && digText(body, 'status', 'phase') === 'Failed';
  return (isOverdue && hasFailed) || cleanups.some((name) => isOverdue || verdictFor(facts, item, name) === 'gone');
}

/** A pod that replaces another of its workload is no new loss. One more replica is. */
function workloadOf({ uid, namespace, owners, labels }: Item): string {
  const owner = owners.find(({ controller }) => controller);
  return owner ? `${namespace} ${owner.kind} ${owner.name.replace(`-${labels['pod-template-hash']}`, '')}` : uid;
}

function cleanupsOf(facts: Facts, { item, prunes }: Member): Elsewhere[] {
  // A volume's own cleanup is the loss of its data, or none.
  if (standsForData(item)) return [];
  return foreignFinalizers(item, facts.bodies.get(item.uid)).flatMap((finalizer): Elsewhere[] => {
    if (verdictFor(facts, item, finalizer) === 'gone' || isCalledOff(facts, item, finalizer)) return [];
    if (isGitOps(item) && isPruningFinalizer(finalizer))
      return prunes?.remote ? [{ item, finalizer, kind: 'prunes', pruning: prunes }] : [];
    // An object in this cluster is never elsewhere.
    if (facts.graph.from(item, 'takes').some(({ wholeCleanupOf }) => wholeCleanupOf === finalizer)) return [];
    const cleanup = cleanupOf(facts.catalogue, finalizer, item, facts.bodies.get(item.uid));
    return cleanup.kind === 'nothing' ? [] : [{ item, finalizer, ...cleanup }];
  });
}

function lossesElsewhere(effect: Elsewhere): unknown[][] {
  switch (effect.kind) {
    case 'unknown':
      return [[effect.item.uid, effect.finalizer]];
    case 'deletes':
      return [[effect.item.uid, effect.finalizer, flatten(effect.identifiers)]];
    case 'prunes':
      return [effect.pruning.release, ...effect.pruning.objects].map((object) => [
        effect.item.uid,
        effect.pruning.remote,
        object,
      ]);
  }
}
