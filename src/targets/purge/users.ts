import { runsOfDeletion } from '../../backup/runs.ts';
import { flatMapAsync, uniqueBy } from '../../collections.ts';
import type { Kube } from '../../kube/api/client.ts';
import { getObject } from '../../kube/api/requests.ts';
import { markOf } from '../../kube/kept.ts';
import { type Item, type Manifest, toItem } from '../../kube/objects.ts';
import { sightingsIn } from '../../leftovers/sighting.ts';
import { isRestoreRun, type RunRecord } from '../../records/types.ts';
import { KEPT } from '../../syntax/leftovers.ts';
import { readTargetWords } from '../../syntax/words.ts';

// What still needs a backup. A purge and the expiry of backups both ask.

/** The run that is writing a backup, or restoring from it. A restore reads every backup of its deletion. */
export function runUsing(id: string, records: RunRecord[]): RunRecord | undefined {
  const ids = [id, ...runsOfDeletion([id], records).map((run) => run.id)];
  const restores = (run: RunRecord) =>
    isRestoreRun(run) && run.targets.some((words) => ids.includes(readTargetWords(words).name));
  return records.find((run) => run.attempts.at(-1)?.outcome === 'running' && (run.id === id || restores(run)));
}

export interface KeptData {
  item: Item;
  body: Manifest;
}

/** The volumes and snapshots that a backup's deletion has kept. A restore gives them back only with that backup. */
export function dataKeptWith(kube: Kube, id: string, records: RunRecord[]): Promise<KeptData[]> {
  const sightings = runsOfDeletion([id], records).flatMap(sightingsIn);
  const kept = uniqueBy(
    sightings.filter(({ kind }) => kind === KEPT),
    ({ uid }) => uid,
  );
  return flatMapAsync(kept, async ({ ref, uid }) => {
    const body = ref && (await getObject(kube, ref));
    const isKept = ref && body && markOf(body) && body.metadata.uid === uid;
    return isKept ? [{ item: toItem(ref.type, body), body }] : [];
  });
}
