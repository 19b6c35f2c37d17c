import { groupBy, groups } from '../collections.ts';
import { refKey } from '../kube/objects.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { isInCluster, type LeftoverKind } from '../syntax/leftovers.ts';
import { digest } from '../text/json.ts';
import { checkSighting, type Recheck } from './check.ts';
import { isTicked, leavesDisk, type Sighting } from './sighting.ts';
import { diskOf, type Leftover } from './types.ts';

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

const idOf = (...values: unknown[]) => Buffer.from(digest(...values), 'base64url').toString('hex', 0, 4);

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
