import { flatMapAsync, groups, unique, uniqueBy } from '../collections.ts';
import { cleanupOf, knownOperator, rowText } from '../controllers/catalogue/lookup.ts';
import { type FinalizerHold, finalizerHolds } from '../controllers/find.ts';
import { isNeverPrunedByArgo } from '../controllers/gitops/argo-cd.ts';
import { isGitOps } from '../controllers/gitops/deployers.ts';
import { isNeverPrunedByFlux } from '../controllers/gitops/flux.ts';
import { verdictFor } from '../controllers/judge.ts';
import { agree, fullName, named, tally } from '../engine/phrases.ts';
import { unprunedKey } from '../engine/plan/causes/deployers.ts';
import {
  type Abandonment,
  abandonments,
  cleanupsNeeding,
  headlineOf,
  spread,
  whatFollows,
} from '../engine/plan/effects/breaks.ts';
import { lossesIn } from '../engine/plan/effects/cautions.ts';
import type { Planned } from '../engine/plan/plan.ts';
import type { Cause, CauseKind } from '../engine/plan/types.ts';
import { firstInLineage, lastInLineage, type Member, mustGo } from '../engine/scope.ts';
import type { Snapshot } from '../engine/snapshot.ts';
import { Events } from '../kube/builtins.ts';
import { type Item, is, refKey } from '../kube/objects.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { seenIn } from '../kube/reading.ts';
import type { Leftover } from '../leftovers/types.ts';
import { type Target, type TargetRequest, targetOf } from '../syntax/target.ts';
import { plan } from '../targets/kinds.ts';
import { inspectRequests } from '../targets/propose.ts';
import { count, list, listOf, type Text, t, words } from '../text/text.ts';

/** What happens when something other than unstick deletes some objects, all at once. */
export interface Forecast {
  /** How many objects go, with all that they take along. */
  objects: number;
  destroyed: Text[];
  losesData: boolean;
  /** Controllers that go while objects still need them. */
  abandoned: { headline: Text; details: Text[] }[];
  hangs: Omit<Cause, 'targets'>[];
  leaks: Leftover[];
  order: Text[];
  /** Why this may not be all, or why unstick could not finish the deletion afterwards. */
  warnings: Text[];
  /** What an incident may later be about: the likeliest targets first, and the keys of causes. */
  concerns: { targets: Target[]; causes: string[] };
}

/** That a target is live, and that Git would bring it back, is what a merge is about to change. */
const noObstacle: CauseKind[] = ['live', 'comes-back', 'in-progress'];

/** A plan describes a release as a cause even when nothing is wrong with it. */
const isObstacle = ({ kind, targets }: Cause, { scopes }: Snapshot) =>
  kind === 'helm' ? targets.some((index) => scopes[index]?.state !== 'live') : !noObstacle.includes(kind);

/** unstick would delete callers and obstacles as well. A merge does not. */
function goingWithMerge(members: Member[]): Member[] {
  const onlyByUnstick = firstInLineage(({ role }) => ['caller', 'holder', 'displaced'].includes(role));
  return members.filter((member) => !is(member.item, Events) && !onlyByUnstick(member));
}

function forecastOf(snapshot: Snapshot, { plan, effectsOn }: Planned): Forecast {
  const effects = effectsOn(snapshot.scopes.map(({ index }) => index)).map((one) => ({
    ...one,
    objects: goingWithMerge(one.objects),
  }));
  const members = effects.flatMap(({ objects }) => objects);
  const items = uniqueBy(members, ({ item }) => item.uid).map(({ item }) => item);
  const going = new Set(items.map(refKey));
  const planned = new Set(members.filter(mustGo).map(({ item }) => refKey(item)));
  const abandoned = abandonments(members.flatMap((member) => cleanupsNeeding(snapshot.graph, member)));
  const pruned = finalizerHolds(items.filter((item) => !planned.has(refKey(item))));
  const hangs = [...plan.causes.filter((cause) => isObstacle(cause, snapshot)), ...unattended(snapshot, pruned)];
  const first = abandoned.flatMap((one) => {
    const held = one.items.filter((item) => !planned.has(refKey(item)));
    return held.length
      ? [
          t`delete ${spread(held)} while ${named(one.workloads)} still runs, and wait until ${agree(held, 'it has', 'they have')} gone`,
        ]
      : [];
  });
  const unseen = unique(plan.targets.flatMap(({ unverified }) => unverified));
  return {
    objects: items.length,
    destroyed: [...whatGoes(members, items), ...lossesIn(snapshot, effects)],
    losesData: effects.some(({ data, elsewhere }) => data.length || elsewhere.some(({ kind }) => kind !== 'unknown')),
    abandoned: abandoned.map((one) => describe(snapshot, one, going)),
    hangs,
    leaks: uniqueBy(
      [
        ...abandoned.flatMap((one) => uncleaned(snapshot, one)),
        ...leftRunning(snapshot, plan.leftovers),
        ...plan.leftovers,
      ],
      ({ key }) => key,
    ),
    order: [...first, ...plan.steps.map(({ summary }) => summary)],
    warnings: [
      ...plan.refusals,
      ...(unseen.length ? [t`There may be more, since ${list(unseen, 5)} could not be read.`] : []),
    ],
    concerns: {
      targets: [
        ...plan.targets.map(({ target }) => target),
        ...[...abandoned.flatMap((one) => one.items), ...items].map(targetOf),
      ],
      causes: unique(
        abandoned.flatMap((one) => one.edges.flatMap(({ finalizer }) => (finalizer ? `finalizer ${finalizer}` : []))),
      ),
    },
  };
}

function whatGoes(members: Member[], items: Item[]): Text[] {
  const roots = members.filter(({ item, scope }) => item === scope.root).map(({ item }) => item);
  const prunerOf = lastInLineage(({ prunes }) => prunes);
  const pruners = groups(
    members.filter(({ role }) => role === 'pruned'),
    prunerOf,
  );
  const pruning = pruners.map((same) => {
    const by = prunerOf(same[0]) ?? same[0];
    return t`${fullName(by.item)} prunes ${listOf(same, ({ item }) => fullName(item), 10)}.`;
  });
  const total =
    items.length > roots.length ? [t`That makes ${count(items.length, 'object')} in all: ${tally(items)}.`] : [];
  return roots.length
    ? [t`The removed manifests are those of ${listOf(roots, fullName, 20)}.`, ...pruning, ...total]
    : [];
}

/** A plan does not wait for what is pruned, so it has no cause for it. Flux and Argo CD may wait. */
function unattended(snapshot: Snapshot, holds: FinalizerHold[]): Forecast['hangs'] {
  const judged = holds.map((hold) => ({ ...hold, verdict: verdictFor(snapshot, hold.item, hold.finalizer) }));
  return groups(judged, ({ finalizer, verdict }) => `${finalizer} ${verdict}`).flatMap((same) => {
    const { finalizer, verdict } = same[0];
    if (!verdict || verdict === 'running' || verdict === 'not visible') return [];
    const summary = t`${named(same.map(({ item }) => item))} will be held by ${finalizer}, whose controller is ${words(verdict)}.`;
    return { kind: 'finalizer' as const, key: `finalizer ${finalizer}`, summary, evidence: [] };
  });
}

/** What unstick's own plan would have deleted, or a reader would expect to go. */
function leftRunning({ scopes }: Snapshot, told: Leftover[]): Leftover[] {
  const members = scopes.flatMap((scope) => scope.members);
  const leak = ({ item }: Member, text: Text) => ({ key: refKey(item), text, commands: [], followUp: true });
  const callers = members.filter(({ role }) => role === 'caller');
  const idle = goingWithMerge(members).filter(
    (one) => isGitOps(one.item) && !one.prunes && one.item.deletedAt === undefined,
  );
  return uniqueBy(
    [
      ...callers.map((one) =>
        leak(one, t`${fullName(one.item)} stays without its Service, and can then block other requests and deletions.`),
      ),
      ...idle.map((one) => {
        const named = told.find(({ key }) => key === unprunedKey(one.item));
        return named
          ? { ...named, followUp: true }
          : leak(one, t`${fullName(one.item)} is suspended or not set to prune, so whatever it deployed stays.`);
      }),
    ],
    ({ key }) => key,
  );
}

function describe(snapshot: Snapshot, one: Abandonment, going: Set<string>): Forecast['abandoned'][number] {
  const finalizers = unique(one.edges.flatMap(({ finalizer }) => finalizer ?? []));
  const deleted = one.items.filter((item) => going.has(refKey(item)));
  const staying = one.items.filter((item) => !going.has(refKey(item)));
  const details = [
    finalizers.length > 0 &&
      (one.isSure ? t`Only that operator clears ${list(finalizers)}.` : t`It may be what clears ${list(finalizers)}.`),
    deleted.length > 0 &&
      t`The merge also deletes ${listOf(deleted, fullName, 10)}, which will hang if the operator stops first.`,
    staying.length > 0 && whatFollows(one, staying),
  ];
  return { headline: headlineOf(snapshot, one), details: details.filter((detail) => detail !== false) };
}

/** What the controller would have cleaned up. */
const uncleaned = ({ catalogue, bodies }: Snapshot, { edges }: Abandonment): Leftover[] =>
  groups(edges, ({ from, finalizer }) => `${finalizer} ${from.type.kind}`).flatMap((same) => {
    const { from: item, finalizer } = same[0];
    if (!finalizer) return [];
    const cleanup = cleanupOf(catalogue, finalizer, item, bodies.get(item.uid));
    const operator = knownOperator(catalogue, finalizer, item.type);
    const known = operator?.leak && rowText(operator, operator.leak);
    if (cleanup.kind === 'nothing' && !known) return [];
    const what = cleanup.kind === 'deletes' ? cleanup.what : t`whatever ${finalizer} stands for`;
    const cost = known ? t`Unless switched off in the object, that has a cost. ${known}` : t`That leaves ${what}.`;
    const text = t`Without the operator, nothing cleans up after ${named(same.map(({ from }) => from))}. ${cost}`;
    return { key: `uncleaned ${finalizer} ${item.type.kind}`, text, commands: [], followUp: true };
  });

interface Named {
  type: string;
  name: string;
  namespace?: string;
}

export const requestsForNamed = (objects: Named[]): TargetRequest[] =>
  groups(objects, ({ type, namespace }) => `${type} ${namespace}`).map((same) => {
    const { type, namespace } = same[0];
    return { kind: 'named', type, namespace, names: same.map(({ name }) => name) };
  });

/** What happens once these objects' manifests have left Git and they are pruned. It changes nothing. */
export async function forecast(reader: Reader, removed: Named[]): Promise<Forecast> {
  const refs = removed.flatMap((object) => {
    const type = reader.served(object.type);
    return type ? [{ ...object, type, object }] : [];
  });
  reader.expect(refs);
  // A read that fails here is made again below, and then stops the forecast.
  const live = await flatMapAsync(refs, async (ref) => seenIn(await reader.get(ref)));
  const spared = live.filter((item) => isNeverPrunedByArgo(item) || isNeverPrunedByFlux(item));
  const sparedKeys = new Set(spared.map(refKey));
  const pruned = refs.filter((ref) => !sparedKeys.has(refKey(ref))).map(({ object }) => object);

  const snapshot = await inspectRequests(reader, requestsForNamed(pruned), { missing: 'skip' }, true);
  const found = forecastOf(snapshot, plan(snapshot, reader.cluster.rules));
  const goingKeys = new Set(snapshot.scopes.flatMap(({ members }) => members.map(({ item }) => refKey(item))));
  const staying = spared
    .filter((item) => !goingKeys.has(refKey(item)))
    .map((item) => ({
      key: refKey(item),
      text: t`${fullName(item)} asks not to be pruned, so it stays.`,
      commands: [],
      followUp: false,
    }));
  return { ...found, leaks: [...found.leaks, ...staying] };
}
