import { cleanupOf } from '../../catalogue/cleanup.ts';
import { knownOperator, rowText } from '../../catalogue/lookup.ts';
import { groups, unique } from '../../data/collections.ts';
import { type Item, type Ref, refKey } from '../../kubernetes/objects.ts';
import type { Forecast } from '../../model/forecast.ts';
import type { Leftover } from '../../model/plan.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { count, list, listOf, type Text, t } from '../../text/text.ts';
import { agree, distinct, fullName, named, tally } from '../phrases.ts';
import type { Judgement } from '../verdict/judge.ts';
import { judgementFor } from '../verdict/look-up.ts';
import { isRelated } from '../verdict/rank.ts';

export interface Hold {
  item: Item;
  finalizer: string;
}

/** A controller that goes, and the finalizers that it has yet to clear. */
export interface Abandonment {
  workloads: Ref[];
  /** No workload that stays is as likely to be the controller. */
  isCertain: boolean;
  holds: [Hold, ...Hold[]];
}

/** `going` has the keys of all that is deleted. */
export function abandonments(snapshot: Snapshot, holds: Hold[], going: Set<string>): Abandonment[] {
  const losing = holds.flatMap((hold) => {
    const judgement = judgementFor(snapshot, hold.item, hold.finalizer);
    const likely = judgement ? likelyWorkloads(judgement) : [];
    const workloads = likely.filter((workload) => going.has(refKey(workload)));
    const isCertain = workloads.length === judgement?.workloads.length;
    return workloads.length ? [{ ...hold, workloads, isCertain }] : [];
  });
  return groups(losing, ({ workloads, isCertain }) => [isCertain, ...workloads.map(refKey)].join())
    .map((same) => ({ workloads: same[0].workloads, isCertain: same[0].isCertain, holds: same }))
    .sort((a, b) => +b.isCertain - +a.isCertain || b.holds.length - a.holds.length);
}

/** Wide rights alone would make every administrator's tool the controller of every unknown finalizer. */
function likelyWorkloads({ workloads, doubts }: Judgement): Ref[] {
  const possible = doubts.flatMap((doubt) => (doubt.kind === 'workloads' ? doubt.candidates.filter(isRelated) : []));
  return [...workloads, ...possible].map(({ workload }) => workload);
}

export const heldIn = ({ holds }: Abandonment): Item[] => distinct(holds.map(({ item }) => item));

/** "14 ScaledObjects in 6 namespaces". */
export function spread(items: Item[]): Text {
  const namespaces = unique(items.flatMap(({ namespace }) => namespace ?? []));
  if (!namespaces.length) return tally(items);
  return t`${tally(items)} in ${namespaces.length > 1 ? count(namespaces.length, 'namespace') : list(namespaces)}`;
}

export function describe(
  { catalogue }: Snapshot,
  abandonment: Abandonment,
  going: Set<string>,
): Forecast['abandoned'][number] {
  const { workloads, holds, isCertain } = abandonment;
  const items = heldIn(abandonment);
  const operator = isCertain ? knownOperator(catalogue, holds[0].finalizer, holds[0].item.type) : undefined;
  const workload = listOf(workloads, fullName);
  const who = operator
    ? t`the ${rowText(operator, operator.name)} operator (${workload})`
    : t`the operator ${workload}`;
  const need = isCertain ? t`still ${agree(items, 'needs', 'need')}` : t`may still need`;
  const finalizers = list(unique(holds.map(({ finalizer }) => finalizer)));
  const deleted = items.filter((item) => going.has(refKey(item)));
  const staying = items.filter((item) => !going.has(refKey(item)));
  const details = [
    isCertain ? t`Only that operator clears ${finalizers}.` : t`It may be what clears ${finalizers}.`,
    deleted.length > 0 &&
      t`The merge also deletes ${listOf(deleted, fullName, 10)}, which will hang if the operator stops first.`,
    staying.length > 0 &&
      t`Any later deletion of ${listOf(staying, fullName, 10)} will hang, and so will that of a namespace or CRD that holds ${agree(staying, 'it', 'one')}.`,
  ];
  return {
    headline: t`This removes ${who} while ${spread(items)} ${need} it`,
    details: details.filter((detail) => detail !== false),
  };
}

/** What the controller would have cleaned up. */
export const uncleaned = ({ catalogue, bodies }: Snapshot, { holds }: Abandonment): Leftover[] =>
  groups(holds, ({ item, finalizer }) => `${finalizer} ${item.type.kind}`).flatMap((same) => {
    const { item, finalizer } = same[0];
    const cleanup = cleanupOf(catalogue, finalizer, item, bodies.get(item.uid));
    const operator = knownOperator(catalogue, finalizer, item.type);
    const known = operator?.leak && rowText(operator, operator.leak);
    if (cleanup.kind === 'nothing' && !known) return [];
    const what = cleanup.kind === 'deletes' ? cleanup.what : t`whatever ${finalizer} stands for`;
    const cost = known ? t`Unless switched off in the object, that has a cost. ${known}` : t`That leaves ${what}.`;
    const text = t`Without the operator, nothing cleans up after ${named(same.map((hold) => hold.item))}. ${cost}`;
    return { key: `uncleaned ${finalizer} ${item.type.kind}`, text, commands: [], followUp: true };
  });
