import { groupBy, includesAll, uniqueBy } from '../collections.ts';
import { type ObjectName, objectName } from '../engine/plan/types.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { typeName } from '../kube/objects.ts';
import { createReader, type Reader } from '../kube/reader/reader.ts';
import { type Gaps, type Reading, refine, seenIn, type Unreadable } from '../kube/reading.ts';
import { writeTicks } from '../records/ticks.ts';
import { FOUND, kindsInCluster, LEFTOVERS, type LeftoverKind } from '../syntax/leftovers.ts';
import { request } from '../text/text.ts';
import type { FoundLeftover } from './found/finder.ts';
import { findLeftovers } from './found/search.ts';
import {
  isSettled,
  type Leftovers,
  type ListedLeftover,
  listLeftovers,
  type Survey,
  stateOf,
  surveyLeftovers,
  type Tracked,
  tickByIds,
} from './survey.ts';
import { idOf, ticksOf } from './ticked.ts';

type Unrecorded = FoundLeftover & { id: string; isTicked: boolean };

/** What the runs' records tell of, and what the cluster shows besides. */
export interface FullSurvey extends Survey {
  found: Reading<Unrecorded>;
}

/** A found leftover as it is listed. Its `text` is the evidence, and `since` when it was left or else created. */
export type ListedFind = Pick<
  ListedLeftover,
  'id' | 'kind' | 'identifier' | 'state' | 'size' | 'handle' | 'text' | 'note'
> &
  Partial<Pick<ListedLeftover, 'since' | 'ageSeconds'>> & { objects: ObjectName[] };

/** All that deletions have left behind on one cluster. */
export interface AllLeftovers extends Leftovers {
  found: ListedFind[];
  /** More may be left behind in these types, or be shown by them to be left behind. */
  unchecked: Pick<Unreadable, 'type' | 'reason'>[];
  /** As `clear`, with what was found. */
  clearFound: Leftovers['clear'];
}

/** A record knows more of a thing than the search does, such as the claim that a volume had, and so speaks for it. */
export async function findUnrecorded(
  reader: Reader,
  recorded: Promise<Tracked[]> | Tracked[],
  kinds?: LeftoverKind[],
): Promise<Reading<Unrecorded>> {
  const { uid } = reader.cluster;
  const [all, ticks, tracked] = await Promise.all([findLeftovers(reader, kinds), reader.once(ticksOf), recorded]);
  const known = new Set(
    tracked
      .filter((one) => !isSettled(one))
      .flatMap(({ kind, origin, check }) => [
        check?.found?.item.uid ?? origin.uid ?? `${kind} ${origin.identifier}`,
        ...(origin.objects ?? []).map((object) => (kind === 'object' ? object.uid : undefined)),
      ]),
  );
  const isKnown = ({ kind, identifier, items }: FoundLeftover) =>
    known.has(`${kind} ${identifier}`) ||
    (kind !== 'release' && items.length > 0 && items.every((item) => known.has(item.uid)));
  return refine(all, (found) =>
    found.flatMap((one) => {
      const id = idOf(uid, FOUND, one.key);
      return isKnown(one) ? [] : { ...one, id, isTicked: ticks.has(id) };
    }),
  );
}

/** It changes nothing. */
export async function surveyAll(cluster: Cluster): Promise<FullSurvey> {
  const reader = await createReader(cluster);
  const recorded = surveyLeftovers(cluster, reader);
  const tracked = recorded.then((survey) => survey.tracked);
  const [survey, found] = await Promise.all([recorded, findUnrecorded(reader, tracked)]);
  return { ...survey, found };
}

export const idsIn = ({ tracked, found }: FullSurvey): string[] => [...tracked, ...seenIn(found)].map(({ id }) => id);

/** Ticks those of the ids that a cluster has, and says which those are. */
export async function tick(survey: FullSurvey, ids: string[], by: string): Promise<string[]> {
  const chosen = seenIn(survey.found).filter(({ id }) => ids.includes(id));
  const fresh = chosen.flatMap(({ id, kind, identifier, isTicked }) =>
    isTicked ? [] : { id, what: `${kind} ${identifier}` },
  );
  if (fresh.length) await writeTicks(survey.cluster.kube, fresh, by);
  for (const one of chosen) one.isTicked = true;
  return [...(await tickByIds(survey, ids, by)), ...chosen.map(({ id }) => id)];
}

/** `since` keeps whatever may have been left after it, and so all that has no date. */
export function listAll(survey: FullSurvey, since?: Date): AllLeftovers {
  const recorded = listLeftovers(survey, since);
  const now = Date.parse(recorded.at);
  const open = seenIn(survey.found).filter(({ isTicked }) => !isTicked);
  const unused = groupBy(
    open.filter(({ check }) => check.standing === 'unused'),
    ({ kind }) => kind,
  );
  return {
    ...recorded,
    found: open.filter(({ leftAt = Infinity }) => leftAt >= (since?.getTime() ?? 0)).map((one) => listed(one, now)),
    unchecked: survey.found.complete ? [] : typesIn(survey.found),
    clearFound: kindsInCluster.flatMap((kind) => {
      const count = (unused.get(kind)?.length ?? 0) + (recorded.clear.find((one) => one.kind === kind)?.count ?? 0);
      return unused.has(kind) ? { kind, count, command: request([LEFTOVERS, kind, `--${FOUND}`]) } : [];
    }),
  };
}

function listed(
  { id, kind, identifier, items, evidence, check, leftAt, size, handle }: Unrecorded,
  now: number,
): ListedFind {
  const at = leftAt ?? items.reduce((newest, { createdAt }) => Math.max(newest, createdAt), 0);
  return {
    id,
    kind,
    identifier,
    state: stateOf(check),
    size,
    handle,
    since: at ? new Date(at).toISOString() : undefined,
    ageSeconds: at ? Math.max(0, Math.round((now - at) / 1000)) : undefined,
    objects: items.map(objectName),
    text: evidence,
    note: check.note,
  };
}

const typesIn = ({ unreadable, corrupt }: Gaps): AllLeftovers['unchecked'] =>
  uniqueBy(
    [...unreadable, ...corrupt.map(({ ref }) => ({ type: typeName(ref.type), reason: 'storage' as const }))],
    ({ type }) => type,
  ).map(({ type, reason }) => ({ type, reason }));

/** Whether one list of a cluster has all that another has. */
export function coversLeftovers(one: AllLeftovers, other: AllLeftovers): boolean {
  const ids = ({ leftovers, found }: AllLeftovers) => [...leftovers, ...found].map(({ id }) => id);
  return includesAll(ids(one), ids(other)) && one.unchecked.length <= other.unchecked.length;
}
