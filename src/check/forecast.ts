import { groups, unique, uniqueBy } from '../collections.ts';
import { cleanupOf, knownOperator, rowText, switchedOffBy } from '../controllers/catalogue/lookup.ts';
import { type FinalizerHold, finalizerHolds } from '../controllers/find.ts';
import { isGitOps } from '../controllers/gitops/deployers.ts';
import { verdictFor } from '../controllers/judge.ts';
import { agree, dataName, fullName, named, tally } from '../engine/phrases.ts';
import { unprunedKey } from '../engine/plan/causes/deployers.ts';
import {
  type Abandonment,
  abandonments,
  cleanupsNeeding,
  headlineOf,
  spread,
  whatFollows,
  whatIsLost,
} from '../engine/plan/effects/breaks.ts';
import { lossesIn } from '../engine/plan/effects/cautions.ts';
import type { Effects } from '../engine/plan/effects/effects.ts';
import { impactOf, sum } from '../engine/plan/effects/impact.ts';
import type { Planned } from '../engine/plan/plan.ts';
import type { Cause, CauseKind, Impact } from '../engine/plan/types.ts';
import { firstInLineage, lastInLineage, type Member, mustGo } from '../engine/scope.ts';
import type { Snapshot } from '../engine/snapshot.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { Claims, Crds, Deployments, Events, Namespaces, StatefulSets, Volumes } from '../kube/builtins.ts';
import { type Item, is, refKey, typeName } from '../kube/objects.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { bytesIn, holdingOf } from '../kube/storage.ts';
import type { Leftover } from '../leftovers/types.ts';
import { type Target, type TargetRequest, targetOf } from '../syntax/target.ts';
import { plan } from '../targets/kinds.ts';
import { inspectRequests, onlyToShow } from '../targets/propose.ts';
import { digest } from '../text/json.ts';
import { count, flatten, list, listOf, type Text, t, words } from '../text/text.ts';
import type { Removal, Removals } from './types.ts';

/** What happens when something other than unstick deletes some objects, all at once. */
export interface Forecast extends Removals {
  cluster: Pick<Cluster, 'name' | 'uid' | 'version'>;
  /** All that goes, with what it takes along. */
  impact: Impact;
  /** What cannot be brought back from Git, the worst first. */
  losses: Text[];
  destroyed: Text[];
  /** The same for two forecasts that have the same removals, losses and doubts. */
  stakes: string;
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

function forecastOf(snapshot: Snapshot, { plan, effectsOn }: Planned) {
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
  const isUnseen = ({ kind }: Cause) => kind === 'unreadable' || kind === 'too-large';
  const obstacles = plan.causes.filter((cause) => isObstacle(cause, snapshot) && !isUnseen(cause));
  const hangs = [...obstacles, ...unattended(snapshot, pruned)];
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
    impact: impactOf(snapshot, effects, [], !plan.refusals.length && !unseen.length),
    losses: worstLosses(snapshot, effects),
    destroyed: [...whatGoes(members, items), ...lossesIn(snapshot, effects)],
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
      ...(plan.refusals.length
        ? [t`If this gets stuck, unstick will refuse to finish it. Its reasons do not hold back the merge:`]
        : []),
      ...plan.refusals,
      ...plan.causes.filter(isUnseen).map(({ summary }) => summary),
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

const WEIGHTY = [Claims, Volumes, Namespaces, Crds, StatefulSets, Deployments];

/** So that a claim is never among "and 27 more". */
function worstFirst(items: Item[], shown: number): Text {
  const weight = (item: Item) => WEIGHTY.toReversed().findIndex((type) => is(item, type));
  return listOf(
    items.toSorted((a, b) => weight(b) - weight(a)),
    fullName,
    shown,
  );
}

function worstLosses({ bodies }: Snapshot, effects: Effects[]): Text[] {
  const { data, objects, elsewhere, breaks } = sum(effects);
  const bytes = (item: Item) => bytesIn(holdingOf(item, bodies.get(item.uid)).size);
  const largest = data.toSorted((a, b) => +is(b, Volumes) - +is(a, Volumes) || bytes(b) - bytes(a));
  const items = objects.map(({ item }) => item);
  const defined = new Set(items.filter((item) => is(item, Crds)).map(({ name }) => name));
  const instances = items.filter(({ type }) => defined.has(typeName(type)));
  const crds = instances.length ? unique([...instances.map(({ type }) => typeName(type)), ...defined]) : [];
  const outside = unique(elsewhere.filter(({ kind }) => kind !== 'unknown').map(({ item }) => item));
  const sharing = unique(breaks.filter((one) => whatIsLost(one) === 'data').map(({ from }) => from));
  return [
    largest.length > 0 &&
      t`Merging destroys the data of ${listOf(largest, (item) => dataName(item, bodies.get(item.uid)))}`,
    sharing.length > 0 &&
      t`Merging destroys data that ${listOf(sharing, fullName)} ${agree(sharing, 'shares', 'share')}`,
    outside.length > 0 && t`Merging deletes things outside this cluster, through ${listOf(outside, fullName)}`,
    crds.length > 0 &&
      t`Merging deletes ${count(crds.length, 'CRD')} (${list(crds)}), and with that ${tally(instances)}`,
  ].filter((loss) => loss !== false);
}

function whatGoes(members: Member[], items: Item[]): Text[] {
  const roots = members.filter(({ item, scope }) => item === scope.root).map(({ item }) => item);
  const prunerOf = lastInLineage(({ prunes }) => prunes);
  const pruners = groups(
    uniqueBy(
      members.filter(({ role }) => role === 'pruned'),
      ({ item }) => item.uid,
    ),
    (member) => prunerOf(member)?.item.uid,
  );
  const pruning = pruners.map((same) => {
    const by = prunerOf(same[0]) ?? same[0];
    return t`${fullName(by.item)} prunes ${worstFirst(
      same.map(({ item }) => item),
      10,
    )}.`;
  });
  const total =
    items.length > roots.length ? [t`That makes ${count(items.length, 'object')} in all: ${tally(items)}.`] : [];
  return roots.length ? [t`The merge removes ${worstFirst(roots, 20)}.`, ...pruning, ...total] : [];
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
    if (cleanup.kind === 'nothing' && (!known || switchedOffBy(operator, bodies.get(item.uid)))) return [];
    const what = cleanup.kind === 'deletes' ? cleanup.what : t`whatever ${finalizer} stands for`;
    const cost = known || t`That leaves ${what}.`;
    const text = t`Without the operator, nothing cleans up after ${named(same.map(({ from }) => from))}. ${cost}`;
    return { key: `uncleaned ${finalizer} ${item.type.kind}`, text, commands: [], followUp: true };
  });

export const requestsFor = (items: Item[]): TargetRequest[] =>
  groups(items, ({ type, namespace }) => `${typeName(type)} ${namespace}`).map((same) => {
    const { type, namespace } = same[0];
    return { kind: 'named', type: typeName(type), namespace, names: same.map(({ name }) => name) };
  });

/** The removed objects that stay, or may, with one sentence for each reason. */
function exceptions(removals: Removal[]) {
  const reasons = removals.flatMap(({ fate, ...rest }) => (fate.is === 'pruned' ? [] : [{ ...rest, ...fate }]));
  return groups(reasons, ({ by, why }) => `${by?.uid} ${flatten(why)}`).map((same) => {
    const { by, why, is: fate, isLeft = false } = same[0];
    const items = same.map(({ item }) => item);
    const stay = fate === 'kept' ? agree(items, 'stays', 'stay') : t`may stay`;
    const text = t`${worstFirst(items, 10)} ${stay}${by ? t` under ${fullName(by)}` : []}: ${why}.`;
    return { fate, key: refKey(same[0].item), text, commands: [], followUp: isLeft };
  });
}

/** What happens once a merge's removals are pruned. It changes nothing. */
export async function forecast(reader: Reader, { removals, doubts }: Removals): Promise<Forecast> {
  const pruned = removals.filter(({ fate }) => fate.is !== 'kept').map(({ item }) => item);
  // A merge keeps nothing, and spares no namespace.
  const rules = { ...reader.cluster.rules, keepData: undefined, allowKubeSystem: true };
  const deleter = { ...reader, cluster: { ...reader.cluster, rules } };
  const snapshot = await inspectRequests(deleter, requestsFor(pruned), { missing: 'skip' }, true);
  const found = forecastOf(snapshot, plan(onlyToShow(snapshot), rules));
  const going = new Set(snapshot.scopes.flatMap(({ members }) => members.map(({ item }) => item.uid)));
  const told = exceptions(removals.filter(({ item, fate }) => fate.is !== 'kept' || !going.has(item.uid)));
  const explained = removals.filter(({ cause, fate }) => cause && fate.is !== 'kept');
  const causes = groups(explained, ({ cause = [] }) => flatten(cause)).map((same) => {
    const items = same.map(({ item }) => item);
    return t`${worstFirst(items, 3)} ${agree(items, 'goes', 'go')} because ${same[0].cause ?? []}.`;
  });
  const { impact, abandoned } = found;
  return {
    ...found,
    cluster: reader.cluster,
    removals,
    doubts,
    impact: { ...impact, complete: impact.complete && !doubts.length },
    destroyed: [
      ...causes,
      ...found.destroyed,
      ...told.filter(({ fate }) => fate === 'unknown').map(({ text }) => text),
    ],
    leaks: [...found.leaks, ...told.filter(({ fate }) => fate === 'kept')],
    stakes: digest(
      removals.map(({ item, fate }) => `${item.uid} ${fate.is}`).sort(),
      [...found.losses, ...abandoned.map(({ headline }) => headline), ...doubts.map(({ text }) => text)].map(flatten),
      impact.data.map(({ name }) => name).sort(),
    ),
  };
}
