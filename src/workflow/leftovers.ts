import type { Cluster } from '../cluster/cluster.ts';
import { LEFTOVERS } from '../commands/leftovers.ts';
import { groupBy } from '../data/collections.ts';
import { createReader } from '../inspect/reads/reader.ts';
import { storageOf } from '../kubernetes/handles.ts';
import type { Recheck } from '../leftovers/recheck.ts';
import { isClearable, isOpen, type Tracked, toDoOf, track } from '../leftovers/track.ts';
import { checkDisk } from '../leftovers/volume.ts';
import { kindsInCluster, type Leftovers, type ListedLeftover } from '../model/leftover.ts';
import { sightingsIn } from '../model/sighting.ts';
import type { UnreadableRecord } from '../model/unreadable-record.ts';
import { listRecords } from '../store/records.ts';
import { request } from '../text/text.ts';

/** One look at a cluster's records, and at what they say was left behind. */
export interface Survey {
  cluster: Cluster;
  tracked: Tracked[];
  unreadable: UnreadableRecord[];
  /** What speaks against deleting a disk. */
  doubts: Map<Tracked, Recheck | undefined>;
}

/** It changes nothing. */
export async function surveyLeftovers(cluster: Cluster): Promise<Survey> {
  const [{ records, unreadable }, reader] = await Promise.all([listRecords(cluster), createReader(cluster)]);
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
  return {
    id,
    kind,
    identifier: origin.identifier,
    state: stateOf(check),
    size,
    handle,
    since: new Date(origin.at).toISOString(),
    ageSeconds: Math.max(0, Math.round((now - origin.at) / 1000)),
    run: origin.record.id,
    incident: [origin, ...sightings].find(({ record }) => record.incident)?.record.incident,
    text,
    commands,
    note: check?.note,
  };
}

function stateOf(check: Recheck | undefined): ListedLeftover['state'] {
  if (!check) return 'outside';
  return check.standing === 'unused' || check.standing === 'shared' ? check.standing : 'unknown';
}
