import { groupBy, groups } from '../collections.ts';
import { qualified } from '../engine/phrases.ts';
import type { Plan } from '../engine/plan/types.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { markOf } from '../kube/kept.ts';
import { refKey } from '../kube/objects.ts';
import { createReader, type Reader } from '../kube/reader/reader.ts';
import { holdingOf, storageOf } from '../kube/storage.ts';
import { amendRecord } from '../records/records.ts';
import type { IncidentLink, RunRecord, UnreadableRecord } from '../records/types.ts';
import {
  isInCluster,
  KEPT,
  type KindInCluster,
  kindsInCluster,
  LEFTOVERS,
  type LeftoverKind,
} from '../syntax/leftovers.ts';
import { request, type Text } from '../text/text.ts';
import { checkDisk, checkSighting } from './check.ts';
import { isTicked, leavesDisk, type Sighting, sightingsIn } from './sighting.ts';
import { idOf, recordsOf } from './ticked.ts';
import { diskOf, type Leftover, type Recheck } from './types.ts';

/** One thing that a deletion left behind, as it stands now. */
export interface ListedLeftover {
  /** Eight hex digits, for `--tick`. */
  id: string;
  kind: LeftoverKind;
  /** An object's name, a disk's handle, or whatever names a thing at its provider. Cluster text. */
  identifier: string;
  /**
   * `unused`: it is in the cluster, and its kind's command clears it. `shared`: it is there, and something else has
   * used it or may need it. `unknown`: it could not be read. `outside`: only a person can tell whether it is there.
   * `kept`: its date has not passed.
   */
  state: 'unused' | 'kept' | 'shared' | 'unknown' | 'outside';
  /** Of a volume or disk, as a Kubernetes quantity. */
  size?: string;
  /** What the storage system calls a volume, disk or snapshot. */
  handle?: string;
  /** Of what is kept: the `namespace/name` of its claim, and from when it may be released, as ISO 8601. */
  claim?: string;
  keptUntil?: string;
  /** When it was left behind, as ISO 8601. */
  since: string;
  ageSeconds: number;
  /** The id of the plan whose run left it. */
  run: string;
  incident?: IncidentLink;
  /** The to-do, as the run gave it. */
  text: Text;
  commands: string[];
  /** What the check has to add. */
  note?: Text;
}

/** What deletions have left behind on one cluster, oldest first. */
export interface Leftovers {
  cluster: Plan['cluster'];
  at: string;
  leftovers: ListedLeftover[];
  /** What these runs left behind is missing from the list. */
  unreadable: UnreadableRecord[];
  /** For each kind with unused objects, the one request that deletes them all. `--since` does not narrow it. */
  clear: { kind: KindInCluster; count: number; command: Text }[];
}

/** One look at a cluster's records, and at what they say was left behind. */
export interface Survey {
  cluster: Cluster;
  tracked: Tracked[];
  unreadable: UnreadableRecord[];
  /** What speaks against deleting a disk. */
  doubts: Map<Tracked, Recheck | undefined>;
}

/** It changes nothing. */
export async function surveyLeftovers(cluster: Cluster, given?: Reader): Promise<Survey> {
  const reader = given ?? (await createReader(cluster));
  const { records, unreadable } = await reader.once(recordsOf);
  const tracked = await track(reader, records.flatMap(sightingsIn));
  const disks = tracked.filter(({ kind }) => kind === 'disk');
  const doubts = await Promise.all(
    disks.map(async (one) => [one, await checkDisk(reader, one.origin.handle)] as const),
  );
  return { cluster, tracked, unreadable, doubts: new Map(doubts) };
}

export function listLeftovers(survey: Survey, since?: Date): Leftovers {
  const { name, uid, version, kube } = survey.cluster;
  const now = kube.now();
  const clearable = groupBy(survey.tracked.filter(isClearable), ({ kind }) => kind);
  return {
    cluster: { name, uid, version },
    at: new Date(now).toISOString(),
    leftovers: survey.tracked
      .filter((one) => isOpen(one) && one.origin.at >= (since?.getTime() ?? 0))
      .sort((a, b) => a.origin.at - b.origin.at)
      .map((one) => listed(survey, one, now)),
    unreadable: survey.unreadable,
    clear: kindsInCluster.flatMap((kind) => {
      const count = clearable.get(kind)?.length;
      return count ? [{ kind, count, command: request([LEFTOVERS, kind]) }] : [];
    }),
  };
}

function listed({ doubts }: Survey, one: Tracked, now: number): ListedLeftover {
  const { id, kind, origin, sightings } = one;
  const check = one.check ?? doubts.get(one);
  const { text, commands } = toDoOf(one);
  const { handle, size } = kind === 'volume' && check?.found ? storageOf(check.found.body) : origin;
  const kept = kind === KEPT ? check?.found : undefined;
  const claim = kept && holdingOf(kept.item, kept.body).claim;
  return {
    id,
    kind,
    identifier: origin.identifier,
    state: stateOf(check),
    size,
    handle,
    claim: claim && qualified(claim),
    keptUntil: markOf(kept?.body)?.until,
    since: new Date(origin.at).toISOString(),
    ageSeconds: Math.max(0, Math.round((now - origin.at) / 1000)),
    run: origin.record.id,
    incident: [origin, ...sightings].find(({ record }) => record.incident)?.record.incident,
    text,
    commands,
    note: check?.note,
  };
}

export function stateOf(check: Recheck | undefined): ListedLeftover['state'] {
  if (!check) return 'outside';
  return check.standing === 'gone' || check.standing === 'in-use' ? 'unknown' : check.standing;
}

type Ticks = Map<RunRecord, NonNullable<RunRecord['ticked']>>;

/** Takes entries off a survey's list, and gives what `saveTicks` has to write for that to last. */
export function addTicks({ kube }: Cluster, entries: Tracked[], by: string): Ticks {
  const at = new Date(kube.now()).toISOString();
  const ticks: Ticks = new Map();
  for (const { kind, sightings } of entries) {
    for (const { record, leftover } of sightings.filter((one) => !isTicked(one, kind))) {
      const tick = { key: leftover.key, kind, by, at };
      record.ticked = [...(record.ticked ?? []), tick];
      ticks.set(record, [...(ticks.get(record) ?? []), tick]);
    }
  }
  return ticks;
}

export async function saveTicks({ kube }: Cluster, ticks: Ticks): Promise<void> {
  await Promise.all(
    [...ticks].map(([{ id }, added]) =>
      amendRecord(kube, id, ({ ticked = [] }) => ({ ticked: [...ticked, ...added] })),
    ),
  );
}

/** Ticks those of the ids that a cluster has, and says which those are. */
export async function tickByIds({ cluster, tracked }: Survey, ids: string[], by: string): Promise<string[]> {
  const chosen = tracked.filter(({ id }) => ids.includes(id));
  await saveTicks(cluster, addTicks(cluster, chosen, by));
  return chosen.map(({ id }) => id);
}

/** One thing that was left behind, with every run's word of it. It need not be there any more. */
export interface Tracked {
  id: string;
  kind: LeftoverKind;
  /** The sighting that it is told by. */
  origin: Sighting;
  /** Oldest first. */
  sightings: Sighting[];
  /** Absent for what is outside the cluster. */
  check?: Recheck;
}

/** Follows what runs have left behind to where it stands now. A volume whose object has gone is also a disk. */
export async function track(reader: Reader, all: Sighting[]): Promise<Tracked[]> {
  const sightings = all.toSorted((a, b) => a.at - b.at);
  const objects = await trackObjects(
    reader,
    sightings.filter(({ kind }) => isInCluster(kind)),
  );
  const lostVolumes = objects
    .filter(({ check }) => check?.standing === 'gone')
    .flatMap((object) => object.sightings.filter(leavesDisk));
  const disks = sightings.filter(({ kind }) => kind === 'disk');
  const others = sightings
    .filter(({ kind }) => !isInCluster(kind) && kind !== 'disk')
    .map((one) => ({ id: idOf(one.record.id, one.leftover.key), kind: one.kind, origin: one, sightings: [one] }));
  // One comment can tick on several clusters, so no two of them share an id.
  const everything = [...objects, ...trackDisks(lostVolumes, disks), ...others];
  return everything.map((one) => ({ ...one, id: idOf(reader.cluster.uid, one.id) }));
}

async function trackObjects(reader: Reader, sightings: Sighting[]): Promise<Tracked[]> {
  const checked = await Promise.all(
    sightings.map(async (sighting) => {
      const check = await checkSighting(reader, sighting);
      const key = sighting.ref ? refKey(sighting.ref) : sighting.leftover.key;
      return { sighting, check, id: idOf(key, check.found?.item.uid ?? sighting.uid) };
    }),
  );
  return groups(checked, ({ id, check }) => `${id} ${check.standing === 'gone'}`).map((same) => {
    const { id, sighting, check } = same.at(-1) ?? same[0];
    return { id, kind: sighting.kind, origin: sighting, sightings: same.map((one) => one.sighting), check };
  });
}

/** The run that left a volume and the run that deleted its object tell of one disk. Either may know more of it. */
function trackDisks(lostVolumes: Sighting[], disks: Sighting[]): Tracked[] {
  const byVolume = groupBy(disks, ({ volume }) => volume);
  const derived = lostVolumes.map((sighting): Sighting => {
    const volume = sighting.identifier;
    const later = byVolume
      .get(volume)
      ?.find(({ at, handle }) => at >= sighting.at && (!sighting.handle || sighting.handle === handle));
    const handle = sighting.handle ?? later?.handle;
    return { ...sighting, volume, handle, size: later?.size ?? sighting.size, identifier: handle ?? volume };
  });
  return groups([...derived, ...disks], ({ volume, handle }) => idOf(volume, handle)).map((same) => {
    const origin = same.findLast(({ kind }) => kind === 'volume') ?? same[0];
    const sightings = same.toSorted((a, b) => a.at - b.at);
    return { id: idOf(origin.volume, origin.handle), kind: 'disk', origin, sightings };
  });
}

/** The to-do that stands for it now. */
export const toDoOf = ({ kind, origin }: Tracked): Leftover =>
  kind === 'disk' && origin.kind === 'volume' ? diskOf(origin.volume ?? '', origin) : origin.leftover;

/** Whether the cluster shows that there is nothing left to do about it. */
export const isSettled = ({ check }: Tracked): boolean => check?.standing === 'gone' || check?.standing === 'in-use';

/** A tick covers the runs before it. A later run that leaves the same thing lists it again. */
export const isOpen = (one: Tracked): boolean =>
  !isSettled(one) && one.sightings.some((sighting) => !isTicked(sighting, one.kind));

export const isClearable = (one: Tracked): boolean => isOpen(one) && one.check?.standing === 'unused';
