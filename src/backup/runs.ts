import { cachedOn, flatMapAsync, memoize, unique } from '../collections.ts';
import { HOME_NAMESPACE } from '../config/rules.ts';
import { timeOfDay } from '../engine/phrases.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { listRecords, MOST_TARGETS, readRecord } from '../records/records.ts';
import { isRestoreRun, type RunRecord } from '../records/types.ts';
import { readTargetWords } from '../syntax/words.ts';
import { Problem, request, sh, type Text, t } from '../text/text.ts';
import { packedEntry } from './packed.ts';
import { type Backup, split, uidsOf } from './saved/choose.ts';
import { isReadable, readBackup } from './secrets.ts';
import { type Entry, identityOf } from './types.ts';

/**
 * Makes the tests for whether a run had a target, and whether it left that for another to finish. A record lists only so
 * many targets, and the finished ones last. One that it had no room for may be either.
 */
const targetsOf = cachedOn(({ targets, attempts }: RunRecord) => {
  const told = attempts.findLast((attempt) => attempt.targets.length)?.targets ?? [];
  const isOpen = new Map(told.map(({ words, outcome }) => [words, outcome === 'remains' || outcome === 'unverified']));
  const othersMayBeOpen = [...isOpen.values()].every(Boolean);
  const listed = new Set(targets);
  const has = (target: string) => listed.has(target) || targets.length >= MOST_TARGETS;
  return { has, left: (target: string) => has(target) && (isOpen.get(target) ?? othersMayBeOpen) };
});

/** A run that changed nothing, of a deletion that nobody had begun, saved objects that may have lived on for weeks. */
const tookPart = ({ attempts }: RunRecord, backup: Backup) =>
  attempts.some(({ endedAt, steps }) => !endedAt || steps.some(({ changed }) => changed > 0)) ||
  split(backup).deleted.some(({ metadata }) => metadata.deletionTimestamp);

/** A run that died may not have counted its backup. */
const mayHaveSaved = ({ backedUp, attempts }: RunRecord) => backedUp > 0 || attempts.some(({ endedAt }) => !endedAt);

/** The runs that this one took over from, and those that took over from it. `others` are oldest first. */
function neighbours(run: RunRecord, others: RunRecord[]): RunRecord[] {
  const earlier = others.filter(({ createdAt }) => createdAt < run.createdAt);
  const later = others.filter(({ createdAt }) => createdAt > run.createdAt);
  return unique(
    run.targets.flatMap((target) => {
      const before = earlier.findLast((record) => targetsOf(record).has(target));
      const after = targetsOf(run).left(target) && later.find((record) => targetsOf(record).has(target));
      return [...(before && targetsOf(before).left(target) ? [before] : []), ...(after ? [after] : [])];
    }),
  );
}

/** The runs of the deletions that these ids or backup files belong to, as far as their records tell. `records` are newest first. */
export function runsOfDeletion(names: string[], records: RunRecord[]): RunRecord[] {
  const deletions = records.filter((record) => !isRestoreRun(record)).reverse();
  const runs = new Set(deletions.filter(({ id, backupFile = '' }) => names.includes(id) || names.includes(backupFile)));
  for (const run of runs) for (const other of neighbours(run, deletions)) runs.add(other);
  return [...runs];
}

/** The runs of the deletion that a restore undoes, or whose backup a purge deletes. */
export const runsConcernedBy = ({ targets, createdAt }: RunRecord, records: RunRecord[]): RunRecord[] =>
  runsOfDeletion(
    targets.map((words) => readTargetWords(words).name),
    records.filter((record) => record.createdAt < createdAt),
  );

export async function backupOf({ kube }: Cluster, id: string, record?: RunRecord): Promise<Backup> {
  const entries: Entry[] = [];
  if (record?.purged && (await isReadable(kube, id))) {
    throw new Problem(
      t`Plan ${record.purged.plan} has begun to purge backup ${id}. If that run has died, finish with: ${request(['backup', id, '--purge'])}`,
    );
  }
  await readBackup(kube, id, (entry) => entries.push(packedEntry(entry)));
  // The record is written after the backup, so it can count too few but never too many.
  const found = new Set(entries.map(identityOf)).size;
  if (found && record && !record.backupFile && found < record.backedUp) {
    throw new Problem(
      t`Backup ${id} is damaged: it has ${found} of the ${record.backedUp} manifests that were saved. Some of its Secrets in ${HOME_NAMESPACE} were deleted or have expired.`,
    );
  }
  return { id, entries, targets: record?.targets };
}

export function noBackup(cluster: Cluster, id: string, record: RunRecord | undefined, command: string): Problem {
  if (record?.purged) {
    const { by, at, plan } = record.purged;
    return new Problem(
      t`Backup ${id} was purged at ${timeOfDay(Date.parse(at))} by plan ${plan}, which ${by} asked for.`,
    );
  }
  if (record?.backupFile) {
    return new Problem(
      t`Plan ${id} saved its backup in a file. On the machine that ran it: ${sh`unstick ${command} ${record.backupFile}`}`,
    );
  }
  if (record?.backedUp)
    return new Problem(
      t`Backup ${id} has expired or was deleted. The setting ${'keepBackups'} says how long backups are kept, and is 30 days by default.`,
    );
  return new Problem(t`${cluster.name} has no backup ${id}. ${'unstick history'} lists the runs.`);
}

/**
 * The backups of the deletion that a run was part of, oldest first. Two runs are of one deletion if one left a target
 * to the other, and both saved the same object: a name alone can have been deleted, created and deleted again.
 */
export async function backupsOfDeletion(cluster: Cluster, id: string): Promise<{ backups: Backup[]; gaps: Text[] }> {
  const { records: newestFirst, unreadable } = await listRecords(cluster);
  const records = newestFirst.toReversed();
  const unknownRuns = unreadable.map(({ reason }) => reason);
  // Asked for by its id, a record that is unreadable is refused.
  const asked = records.find((record) => record.id === id) ?? (await readRecord(cluster, id));
  if (asked && isRestoreRun(asked)) {
    throw new Problem(t`Run ${id} was a restore, and deleted nothing. ${'unstick history'} lists the deletions.`);
  }
  const saving = records.filter(mayHaveSaved);
  // A run that only waited, or failed at once, stands for the one beside it.
  const first = asked && !saving.includes(asked) ? (neighbours(asked, saving)[0] ?? asked) : asked;
  const read = memoize((record: RunRecord) => backupOf(cluster, record.id, record));
  const own = first ? await read(first) : await backupOf(cluster, id);
  if (!own.entries.length) throw noBackup(cluster, own.id, first, 'restore');
  if (!first) return { backups: [own], gaps: unknownRuns };

  const runs = new Set([first]);
  const gaps = new Map<string, Text>();
  for (const run of runs) {
    const uids = uidsOf(split(await read(run)).deleted);
    for (const other of neighbours(run, saving)) {
      const backup = await read(other);
      const { deleted } = split(backup);
      if (!backup.entries.length && other.backedUp)
        gaps.set(other.id, noBackup(cluster, other.id, other, 'restore').text);
      else if (!uids.size || !deleted.length || deleted.some(({ metadata }) => uids.has(metadata.uid))) runs.add(other);
    }
  }
  const backups = await flatMapAsync(
    records.filter((record) => runs.has(record)),
    async (record) => {
      const backup = await read(record);
      return tookPart(record, backup) ? [backup] : [];
    },
  );
  return { backups: backups.length ? backups : [own], gaps: [...gaps.values(), ...unknownRuns] };
}
