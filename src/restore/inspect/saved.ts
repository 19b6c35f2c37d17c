import type { Cluster } from '../../cluster/cluster.ts';
import type { RestoreTarget } from '../../commands/target.ts';
import { readTargetWords } from '../../commands/words.ts';
import { memoize, unique } from '../../data/collections.ts';
import { Namespaces } from '../../kubernetes/builtins.ts';
import type { Manifest } from '../../kubernetes/objects.ts';
import { readBackupFile, unfinishedBatches } from '../../store/backup-file.ts';
import { readRecord } from '../../store/records.ts';
import { Problem } from '../../text/problem.ts';
import { sh } from '../../text/shell.ts';
import { list, type Text, t } from '../../text/text.ts';
import type { SavedDeletion } from '../restore.ts';
import { type Backup, choose } from '../saved/choose.ts';
import { isA } from '../saved/kinds.ts';
import { partOf } from '../saved/namespace.ts';
import { backupsOfDeletion } from './runs.ts';

/** Reads what a restore is about from the backups. It throws for one that cannot be used. */
export async function readSaved(cluster: Cluster, { name, namespace, file }: RestoreTarget): Promise<SavedDeletion> {
  const { backups, gaps } = await (file ? backupsInFile(cluster, name) : backupsOfDeletion(cluster, name));
  const chosen = choose(backups);
  const all = [...chosen.deleted, ...forcedNamespaces(backups, chosen.deleted)];
  const deleted = namespace ? partOf(all, namespace) : all;
  if (namespace && !deleted.length) {
    const held = unique(all.flatMap(({ metadata }) => metadata.namespace ?? []));
    const next = held.length ? t`It holds objects of ${list(held, 10)}.` : t`Leave out ${'-n'}.`;
    throw new Problem(t`Backup ${name} holds nothing of namespace ${namespace}. ${next}`);
  }
  const rawKeys = backups.flatMap(({ entries }) => entries.flatMap((entry) => ('key' in entry ? entry.key : [])));
  return {
    ...chosen,
    deleted,
    ids: unique(backups.map(({ id }) => id)),
    rawKeys: unique(rawKeys).filter((key) => !namespace || key.includes(`/${namespace}/`)),
    gaps,
  };
}

async function backupsInFile(cluster: Cluster, path: string): Promise<{ backups: Backup[]; gaps: Text[] }> {
  const file = await readBackupFile(path);
  const foreign = file.batches.find((batch) => batch.cluster.uid !== cluster.uid);
  if (foreign) {
    throw new Problem(
      t`${path} is a backup of another cluster, ${foreign.cluster.name}. Choose that one with ${'--context'}. To copy its objects here instead: ${`${sh`unstick backup ${path}`} | kubectl apply -f -`}`,
    );
  }
  const targetsOf = memoize(async (id: string) => (await readRecord(cluster, id))?.targets);
  const backups = file.batches.map(async ({ plan, entries }) => ({
    id: plan,
    entries,
    targets: await targetsOf(plan),
  }));
  return { backups: await Promise.all(backups), gaps: unfinishedBatches(file, path) };
}

/** A namespace that had been forced away before its content was deleted left no manifest, and comes back bare. */
function forcedNamespaces(backups: Backup[], deleted: Manifest[]): Manifest[] {
  const asked = backups.flatMap(({ targets = [] }) => targets.map(readTargetWords));
  const saved = new Set(deleted.filter((object) => isA(object, Namespaces)).map(({ metadata }) => metadata.name));
  const names = asked.flatMap(({ type, name }) => (type === Namespaces.resource && !saved.has(name) ? name : []));
  return unique(names).map((name) => ({ apiVersion: 'v1', kind: Namespaces.kind, metadata: { name, uid: name } }));
}
