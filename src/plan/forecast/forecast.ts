import { cleanupOf } from '../../catalogue/cleanup.ts';
import { isGitOps } from '../../catalogue/gitops.ts';
import { knownOperator, rowText } from '../../catalogue/lookup.ts';
import { targetOf } from '../../commands/target.ts';
import { groups, unique, uniqueBy } from '../../data/collections.ts';
import type { FinalizerHold } from '../../inspect/controllers/held.ts';
import { finalizerHolds } from '../../inspect/controllers/held.ts';
import { Events } from '../../kubernetes/builtins.ts';
import { type Item, is, refKey } from '../../kubernetes/objects.ts';
import type { Forecast } from '../../model/forecast.ts';
import type { Leftover } from '../../model/leftover.ts';
import { firstInLineage, lastInLineage } from '../../model/lineage.ts';
import type { Cause, CauseKind } from '../../model/plan.ts';
import { type Member, mustGo } from '../../model/scope.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { count, list, listOf, type Text, t, words } from '../../text/text.ts';
import { unprunedKey } from '../causes/deployers.ts';
import type { Abandonment } from '../effects/breaks.ts';
import { abandonments, cleanupsNeeding, headlineOf, spread, whatFollows } from '../effects/breaks.ts';
import { lossesIn } from '../effects/cautions.ts';
import { agree, fullName, named, tally } from '../phrases.ts';
import type { Planned } from '../plan.ts';
import { verdictFor } from '../verdict/look-up.ts';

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

export function forecastOf(snapshot: Snapshot, { plan, effectsOn }: Planned): Forecast {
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
    destroyed: [...whatGoes(members, items), ...lossesIn(effects)],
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
