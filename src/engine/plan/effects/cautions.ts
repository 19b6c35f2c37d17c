import { groupBy, groups, unique } from '../../../collections.ts';
import type { Inventoried, Pruning } from '../../../controllers/gitops/deployers.ts';
import { namespaceOf, Volumes } from '../../../kube/builtins.ts';
import { type Item, is } from '../../../kube/objects.ts';
import { excerpt } from '../../../text/redact.ts';
import { count, flatten, list, listOf, type Text, t } from '../../../text/text.ts';
import { agree, dataName, fullName, named, qualified } from '../../phrases.ts';
import type { Member, Scope } from '../../scope.ts';
import { mayBeSpared, type Snapshot } from '../../snapshot.ts';
import { hasExpired, keptIn } from '../causes/keep.ts';
import type { Facts } from '../finding.ts';
import type { Node } from '../order/graph.ts';
import { describeBreaks, describeTwins } from './breaks.ts';
import { type Effects, effectsOf } from './effects.ts';
import { type Sum, sum } from './impact.ts';

/** What the plan costs, in words. Deletions that it would begin come first, then those that it only lets finish. */
export function costOf(facts: Facts, scopes: Scope[], operations: Node[]): Text[] {
  const effectsOn = (some: Scope[]) => effectsOf(facts, { targets: some.map(({ index }) => index) });
  const { live = [], begun = [] } = Object.fromEntries(
    groupBy(scopes, (scope) => (scope.state === 'live' ? 'live' : 'begun')),
  );
  const ofTargets = new Set(effectsOn(scopes));
  const beyond = (some: Node[]) => unique(some.flatMap(({ effects }) => effects)).filter((one) => !ofTargets.has(one));
  const besides = beyond(operations.filter(({ resumes }) => !resumes));
  const ofRepairs = beyond(operations).filter((one) => !besides.includes(one));
  const told = [
    ...beginning(facts, live, sum(effectsOn(live))),
    ...finishing(facts, sum(effectsOn(begun))),
    ...clearing(facts, sum(besides)),
    ...describeBreaks(facts, sum([...ofTargets, ...besides]).breaks),
    ...leaked(operations),
  ];
  // A repair is one way among several, so what only that costs is told as such.
  const repairs = sum(ofRepairs);
  const counted = new Set([...ofTargets].flatMap(({ data }) => data));
  const data = repairs.data.filter((item) => !counted.has(item));
  // That a controller's cleanup runs is the point of repairing it.
  const elsewhere = repairs.elsewhere.filter(({ kind }) => kind !== 'unknown');
  const more = [...clearing(facts, { ...repairs, data, elsewhere }), ...describeBreaks(facts, repairs.breaks)];
  const isNew = (text: Text) => !told.some((other) => flatten(other) === flatten(text));
  return [...told, ...more.filter(isNew).map((text) => t`With ${'--repair'}: ${text}`)];
}

function leaked(operations: Node[]): Text[] {
  const leaks = operations.flatMap(({ skips, action }) =>
    skips?.leak ? { leak: skips.leak, of: action.subject } : [],
  );
  return groups(leaks, ({ leak }) => flatten(leak)).map(
    (same) =>
      t`Removing the finalizer from ${named(same.map(({ of }) => of))} skips a cleanup, and may leak ${same[0].leak}.`,
  );
}

/** What some deletions cost besides their objects, whoever makes them. */
export function lossesIn(facts: Snapshot, several: Effects[]): Text[] {
  const effects = sum(several);
  const stopped = effects.pods.length > 0 && t`It stops ${count(effects.pods.length, 'running pod')}.`;
  const loss = sentences(dataLost(facts, effects), stopped);
  return [
    ...(loss.length ? [loss] : []),
    ...describeTwins(effects.breaks),
    ...reachedFurther(effects),
    ...serviceLost(effects),
    ...lostElsewhere(effects),
  ];
}

const sentences = (...parts: (Text | false)[]): Text =>
  parts
    .filter((part) => part !== false)
    .filter(({ length }) => length)
    .flatMap((part, at) => (at ? t` ${part}` : part));

const MANIFESTS_ONLY = t`A backup holds manifests only.`;

function beginning(facts: Facts, scopes: Scope[], effects: Sum): Text[] {
  const { objects, pods, data, elsewhere, incomplete } = effects;
  const roots = scopes.flatMap(({ root }) => root ?? []);
  const others = scopes.flatMap(({ root, title }) => (root ? [] : [title]));
  const what = [...(roots.length ? [named(roots)] : []), ...others];
  if (!objects.length) return [];
  const pruned = objects.filter(({ role }) => role === 'pruned').length;
  const isUnsure = objects.some(({ isPossible }) => isPossible);
  const losesKept = keptIn(facts).some((one) => scopes.includes(one.scope) && hasExpired(facts, one));
  const extent = incomplete ? t`at least ` : isUnsure ? t`up to ` : [];
  const opening = sentences(
    dataLost(facts, effects),
    t`Deleting ${list(what)} destroys ${extent}${count(objects.length, 'object')}${pruned ? t` (${pruned} through GitOps pruning)` : []}${elsewhere.length ? t` in this cluster` : []}${pods.length ? t` and stops ${count(pods.length, 'running pod')}` : []}.`,
    !data.length && !elsewhere.length && !incomplete && !losesKept && t`No volume's data is destroyed.`,
    MANIFESTS_ONLY,
  );
  return [opening, ...reachedFurther(effects), ...serviceLost(effects), ...lostElsewhere(effects)];
}

/** Finishing somebody else's deletion destroys things too. Nobody needs telling that a namespace's content goes. */
function finishing(facts: Facts, effects: Sum): Text[] {
  const { objects, pods, data } = effects;
  const taken = objects.filter(
    ({ item, role }) => ['dependent', 'pruned', 'attached', 'composed'].includes(role) && item.deletedAt === undefined,
  );
  const loss = sentences(
    taken.length > 0 && t`It takes ${named(taken.map(({ item }) => item))} with it.`,
    pods.length > 0 && t`It stops ${count(pods.length, 'running pod')}.`,
    dataLost(facts, effects),
    data.length > 0 && MANIFESTS_ONLY,
  );
  const opening = loss.length ? [t`Finishing this deletion has a cost. ${loss}`] : [];
  return [...opening, ...reachedFurther(effects), ...serviceLost(effects), ...lostElsewhere(effects)];
}

function clearing(facts: Facts, effects: Sum): Text[] {
  const { unasked, data } = effects;
  const opening = sentences(
    unasked.length > 0 &&
      t`Clearing what is in the way also deletes ${list(unasked.map(fullName), 5)}, which nobody asked to delete.`,
    dataLost(facts, effects),
    data.length > 0 && MANIFESTS_ONLY,
  );
  return [...(opening.length ? [opening] : []), ...serviceLost(effects), ...lostElsewhere(effects)];
}

function dataLost(facts: Snapshot, { data, abandoned }: Sum): Text {
  const { bodies } = facts;
  const nameOf = (item: Item) => dataName(item, bodies.get(item.uid));
  const volumesFirst = data
    .filter((item) => !abandoned.includes(item))
    .toSorted((a, b) => +is(b, Volumes) - +is(a, Volumes));
  const kinds = groups(volumesFirst, (item) => `${is(item, Volumes)} ${mayBeSpared(facts, item)}`).map((same) => {
    const names = listOf(same, nameOf, 50);
    if (mayBeSpared(facts, same[0]))
      return t`The data on ${count(same.length, 'volume')} may be destroyed, unless the provisioner archives or retains it: ${names}.`;
    return is(same[0], Volumes)
      ? t`The data on ${count(same.length, 'volume')} is destroyed: ${names}.`
      : t`${count(same.length, 'snapshot')} ${agree(same, 'is', 'are')} destroyed: ${names}.`;
  });
  const names = listOf(abandoned, nameOf, 50);
  return sentences(
    ...kinds,
    abandoned.length > 0 &&
      t`The data of ${names} is due for deletion, and is lost if its driver acts before the object has gone.`,
  );
}

/** What a reader expects least, such as dependents in a namespace other than their owner's. */
function reachedFurther({ objects, released }: Sum): Text[] {
  const far = objects.filter(
    ({ item, role, parent }) => role === 'dependent' && parent && namespaceOf(item) !== namespaceOf(parent.item),
  );
  const names = listOf(far, ({ item }) => fullName(item), 5);
  const those = (role: Member['role']) => objects.flatMap((one) => (one.role === role ? [fullName(one.item)] : []));
  const [composed, next] = [those('composed'), those('released')];
  const waiting = t`${list(released.map(fullName))} has been waiting for this one`;
  return [
    far.length > 0 && t`It reaches further, through owner references: ${names}.`,
    composed.length > 0 && t`Controllers go on to delete ${list(composed, 10)}.`,
    released.length > 0 &&
      t`The deletion of ${waiting}, and goes on${next.length ? t` to take ${list(next, 10)}` : []}.`,
  ].filter((text) => text !== false);
}

function serviceLost({ objects, loadBalancers, callers }: Sum): Text[] {
  const deleted = objects.flatMap(({ item, role }) => (role === 'caller' ? item : []));
  const cut = callers.map(({ item, service }) => t`${named([item])} loses its ${fullName(service)}`);
  const text = sentences(
    loadBalancers.length > 0 &&
      t`The load ${agree(loadBalancers, 'balancer', 'balancers')} of ${named(loadBalancers)} ${agree(loadBalancers, 'stops', 'stop')} serving.`,
    deleted.length > 0 &&
      t`It also deletes what could not work without its Services: ${list(deleted.map(fullName), 10)}.`,
    cut.length > 0 && t`${list(cut, 5)}.`,
  );
  return text.length ? [text] : [];
}

const SHOWN = 20;

function lostElsewhere({ elsewhere }: Sum): Text[] {
  const pruned = elsewhere.flatMap((effect) =>
    effect.kind === 'prunes' ? [prunedRemotely(effect.item, effect.pruning)] : [],
  );
  const deleted = groups(
    elsewhere.filter((effect) => effect.kind === 'deletes'),
    ({ what }) => flatten(what),
  ).map((same) => {
    const items = same.map(({ item }) => item);
    const identified = same.filter(({ identifiers }) => identifiers.length).map(({ identifiers }) => identifiers);
    const which = identified.length
      ? t`: ${listOf(identified, (one) => (identified.length > 1 ? t`(${one})` : one), SHOWN)}`
      : [];
    const doubt = same[0].isPossible ? t` A setting of the namespace or the controller may keep it.` : [];
    return t`The controller of ${named(items)} deletes ${same[0].what}${which}.${doubt}`;
  });
  const unknown = elsewhere.filter(({ kind }) => kind === 'unknown');
  const finalizers = list(unique(unknown.map(({ finalizer }) => finalizer)));
  const maybe = t`The controller of ${named(unknown.map(({ item }) => item))} (${finalizers}) may delete things outside this cluster; unstick does not know what.`;
  const more = t`${pruned.length - SHOWN} more prune in other clusters too.`;
  return [
    ...pruned.slice(0, SHOWN),
    ...(pruned.length > SHOWN ? [more] : []),
    ...deleted,
    ...(unknown.length ? [maybe] : []),
  ];
}

function prunedRemotely(item: Item, { remote, release, objects }: Pruning): Text {
  const cluster = excerpt(remote?.cluster ?? '');
  const where = remote?.by === 'kubeconfig' ? t`the cluster of kubeconfig ${cluster}` : t`cluster ${cluster}`;
  const what = release ? t`release ${release.name}` : deployed(objects);
  return t`Deleting ${named([item])} prunes ${where}: ${what}. Nothing there is backed up.`;
}

/** What holds data is named first. */
function deployed(objects: Inventoried[]): Text {
  const holdsData = ({ kind }: Inventoried) =>
    +/^(Namespace|PersistentVolume|StatefulSet|CustomResourceDef)/.test(kind);
  const names = objects
    .toSorted((a, b) => holdsData(b) - holdsData(a))
    .map((object) => t`${object.kind} ${qualified(object)}`);
  return names.length ? list(names, 5) : t`whatever it deployed`;
}
