import { cachedOn, groupBy, groups } from '../../../collections.ts';
import {
  APPLICATIONS,
  DELETION_APPROVED,
  type Deployed,
  type Inventoried,
  isDeployedBy,
  isPruningFinalizer,
  mayBePruned,
  speaksFor,
} from '../../../controllers/gitops/deployers.ts';
import { judgementFor, verdictFor } from '../../../controllers/judge.ts';
import { Namespaces } from '../../../kube/builtins.ts';
import { type Item, type Ref, refKey, typeName } from '../../../kube/objects.ts';
import type { Leftover } from '../../../leftovers/types.ts';
import type { Advice } from '../../../syntax/stored-text.ts';
import { excerpt } from '../../../text/redact.ts';
import { flatten, list, listOf, sh, type Text, t } from '../../../text/text.ts';
import { agree, distinct, forKubectl, fullName, named, qualified } from '../../phrases.ts';
import { isTakenDown, lineage, type Member, mustGo, type Scope } from '../../scope.ts';
import { goingIn } from '../effects/breaks.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { stillThere } from './left-behind.ts';

const SHOWN = 10;

/** What the deletion of an Argo CD or Flux object does besides pruning: what it leaves, and why it may not finish. */
export const deployers: Diagnose = (facts) =>
  facts.scopes.flatMap(({ members, index }) =>
    members.flatMap((member): Finding[] => {
      const { deployed, prunes } = member;
      if (!deployed || !isTakenDown(member)) return [];
      const cautions = prunes
        ? [...mayStay(facts, member, deployed), ...prunesItself(facts, member), ...willAsk(member, deployed)]
        : [];
      return [{ targets: [index], cautions, leftovers: leftInPlace(facts, member, deployed), notes: hooks(member) }];
    }),
  );

/** What it deployed to another cluster can have a namesake in this one. */
const ownObjects = (deployer: Item, { objects, inventory }: Deployed) =>
  objects.filter(({ item }) => item.deletedAt === undefined && (!inventory.remote || isDeployedBy(item, deployer)));

const byReason = (objects: Deployed['objects'], is: 'kept' | 'unknown') =>
  groups(
    objects.flatMap(({ item, fate }) => (fate.is !== 'pruned' && fate.is === is ? { item, why: fate.why } : [])),
    ({ why }) => flatten(why),
  ).map((same) => ({ names: listOf(same, ({ item }) => fullName(item), SHOWN), why: same[0].why }));

const inventoried = (objects: Inventoried[]) => listOf(objects, (one) => t`${one.kind} ${qualified(one)}`, SHOWN);

/** The key of what a deployer leaves because it prunes nothing at all. */
export const unprunedKey = (deployer: Ref): string => `unpruned ${refKey(deployer)}`;

function leftInPlace(facts: Facts, { item }: Member, deployed: Deployed): Leftover[] {
  const { prunesNothing, inventory } = deployed;
  const staying = ownObjects(item, deployed).filter((one) => !goingIn(facts).has(one.item.uid));
  const reasons = byReason(staying, 'kept');
  if (prunesNothing && inventory.remote && !staying.length) {
    const what = inventory.objects.length ? inventoried(inventory.objects) : t`whatever it deployed`;
    reasons.push({ names: t`${what} (in cluster ${excerpt(inventory.remote.cluster)})`, why: prunesNothing });
  }
  return reasons.map(({ names, why }) => ({
    key: why === prunesNothing ? unprunedKey(item) : `${unprunedKey(item)} ${flatten(why)}`,
    text: t`${fullName(item)} leaves ${names} in place: ${why}.`,
    commands: [],
    followUp: false,
  }));
}

function mayStay(facts: Facts, { item }: Member, deployed: Deployed): Text[] {
  const isOrphaned = item.finalizers.some(
    (name) => isPruningFinalizer(name) && verdictFor(facts, item, name) === 'gone',
  );
  if (isOrphaned && mayBePruned(deployed).length) {
    return [t`What ${fullName(item)} deployed is counted as pruned, but stays unless its controller comes back.`];
  }
  const unsure = deployed.objects.filter((one) => !goingIn(facts).get(one.item.uid)?.some(mustGo));
  return byReason(unsure, 'unknown').map(
    ({ names, why }) => t`Counted as pruned by ${fullName(item)}, but may stay: ${names}. The reason: ${why}.`,
  );
}

const prunedIn = cachedOn(({ members }: Scope) =>
  groupBy(
    members.filter(({ role }) => role === 'pruned'),
    ({ item }) => refKey(item),
  ),
);

/** A deployer that takes down what it needs in order to finish. */
function prunesItself(facts: Facts, member: Member): Text[] {
  const { item, scope } = member;
  const finalizer = item.finalizers.find(isPruningFinalizer);
  if (!finalizer || !mustGo(member)) return [];
  const isPruned = (ref: Ref) =>
    prunedIn(scope)
      .get(refKey(ref))
      ?.some((one) => lineage(one).includes(member));
  const controller = (judgementFor(facts, item, finalizer)?.workloads ?? [])
    .flatMap(({ workload, account, role }) => [workload, account, ...(role ? [role] : [])])
    .filter(isPruned);
  const outcome = t`the deletion cannot finish until its finalizer is removed. To keep what it deployed, take ${finalizer} off it first.`;
  if (controller.length) {
    const names = listOf(distinct(controller), fullName);
    return [
      t`${fullName(item)} prunes its own controller: ${names}. If that stops partway, the rest stays, and ${outcome}`,
    ];
  }
  // Flux does not wait for what it prunes.
  const waitsForHome =
    typeName(item.type) === APPLICATIONS && isPruned({ type: Namespaces, name: item.namespace ?? '' });
  return waitsForHome
    ? [t`${fullName(item)} prunes the namespace that it is in. Each waits for the other, so ${outcome}`]
    : [];
}

export const needsConfirming = (objects: Inventoried[]): Text =>
  t`Argo CD prunes nothing until a person confirms the deletion of ${inventoried(objects)}.`;

/** Somebody asked to be asked, so this is never a step. */
export const howToConfirm = (application: Ref): Advice => ({
  text: t`If that is meant to go, confirm it. unstick never does that for you.`,
  commands: [confirmation(application)],
});

export const howToRestoreProject = (project: Ref, destination: string): Advice => ({
  text: t`Create ${fullName(project)} again, and Argo CD prunes and finishes. Apply its manifest if you have it. This one permits only what is in the Application's destination namespace, and can be deleted afterwards.`,
  commands: [sh`argocd proj create ${project.name} --dest ${destination}`],
});

const confirmation = (application: Ref) =>
  `kubectl annotate --overwrite ${forKubectl(application)} ${DELETION_APPROVED}="$(date -u +%Y-%m-%dT%H:%M:%SZ)"`;

/** Once the deletion has begun, the finalizer's own cause says this. */
const willAsk = (member: Member, { unconfirmed }: Deployed): Text[] =>
  unconfirmed.length && !(mustGo(member) && member.item.deletedAt !== undefined)
    ? [
        t`${needsConfirming(unconfirmed)} unstick never does that for you. Once ${named([member.item])} is being deleted, run: ${confirmation(member.item)}`,
      ]
    : [];

function hooks({ item }: Member): Text[] {
  const has = (when: string) => item.finalizers.includes(`${when}-delete-finalizer.argocd.argoproj.io`);
  const kinds = [...(has('pre') ? ['PreDelete'] : []), ...(has('post') ? ['PostDelete'] : [])];
  return kinds.length
    ? [t`${fullName(item)} has ${list(kinds)} hooks, which Argo CD runs from Git. unstick cannot see what they do.`]
    : [];
}

/** Whether all that a deployer leaves without this finalizer is in this cluster, and has been seen. */
export const isAccountedFor = (finalizer: string, { deployed, scope }: Member): boolean =>
  isPruningFinalizer(finalizer) && !!deployed?.objects.length && !deployed.inventory.remote && !scope.unreadable.length;

/** What a deployer would have pruned, and leaves running when its finalizer is removed. */
export function leftUnpruned(facts: Facts, finalizer: string, { item: deployer, deployed }: Member): Leftover[] {
  if (!deployed || !isPruningFinalizer(finalizer)) return [];
  const goesAnyway = ({ uid }: Item) => goingIn(facts).get(uid)?.some(mustGo);
  const left = ownObjects(deployer, deployed).filter(({ item, fate }) => fate.is !== 'kept' && !goesAnyway(item));
  // No command is offered for what may be somebody else's.
  const isOwn = ({ item, fate }: (typeof left)[number]) => fate.is === 'pruned' && speaksFor(deployer, item);
  const doubtful = left.filter((one) => !isOwn(one));
  const running = stillThere(
    left.filter(isOwn).map(({ item }) => item),
    (same) =>
      t`${named(same)}${same[0]?.namespace ? t` in ${same[0].namespace}` : []} ${agree(same, 'is', 'are')} not pruned with ${fullName(deployer)}, and ${agree(same, 'stays', 'stay')}, unmanaged.`,
  );
  const listed = (key: string, names: Text, followUp: boolean): Leftover => ({
    key: `${unprunedKey(deployer)} ${key}`,
    text: t`${fullName(deployer)} does not prune ${names}, which it lists as deployed. Delete what is no longer wanted.`,
    commands: [],
    followUp,
  });
  if (doubtful.length)
    running.push(
      listed(
        'here',
        listOf(doubtful, ({ item }) => fullName(item), SHOWN),
        true,
      ),
    );
  // The skipped cleanup is a to-do already, and names the other cluster.
  const { remote, objects } = deployed.inventory;
  if (remote && objects.length && !deployed.prunesNothing)
    running.push(listed('elsewhere', inventoried(objects), false));
  return running;
}

/** Why a plan that removes this finalizer says both that a deployer's objects go and that they stay. */
export function mayStillPrune(finalizer: string, members: Member[]): Text[] {
  const pruning = members.flatMap(({ item, prunes }) => (prunes && item.deletedAt !== undefined ? item : []));
  return isPruningFinalizer(finalizer) && pruning.length
    ? [
        t`The controller of ${named(pruning)} may still prune, so the plan counts that. What it has not pruned when ${finalizer} is removed stays.`,
      ]
    : [];
}
