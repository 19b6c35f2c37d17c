import type { Cluster } from '../cluster/cluster.ts';
import { discover, typeOfKind } from '../cluster/discovery.ts';
import { getObject, METADATA } from '../cluster/objects.ts';
import { flatMapAsync, uniqueBy } from '../data/collections.ts';
import { groupOf } from '../kubernetes/objects.ts';
import type { Entry } from '../model/backup.ts';
import { backupOf, noBackup } from '../restore/inspect/runs.ts';
import type { FileBackup } from '../store/backup-file.ts';
import { readRecord } from '../store/records.ts';
import { backupPieces } from './backup-yaml.ts';

/** A plan's backup in the cluster, as YAML that `kubectl apply` restores. */
export async function backupYaml(cluster: Cluster, id: string): Promise<string> {
  const record = await readRecord(cluster, id);
  const backup = await backupOf(cluster, id, record);
  if (!backup.entries.length) throw noBackup(cluster, id, record, 'backup');
  return backupPieces([backup], await livingOwners(cluster, outsideOwners(backup.entries))).join('');
}

/** The same for a file, in pieces, since it can be larger than a string. The cluster is opened only to look for owners. */
export async function fileYaml(batches: FileBackup['batches'], open: () => Promise<Cluster | undefined>) {
  const outside = outsideOwners(batches.flatMap((batch) => batch.entries));
  const cluster = outside.length ? await open() : undefined;
  const owners = cluster && (await livingOwners(cluster, outside).finally(() => cluster.close()));
  return backupPieces(
    batches.map(({ plan, entries }) => ({ id: plan, entries })),
    owners ?? new Set(),
  );
}

function outsideOwners(entries: Entry[]) {
  const objects = entries.flatMap((entry) => ('object' in entry ? [entry.object] : []));
  const saved = new Set(objects.map(({ metadata }) => metadata.uid));
  const references = objects.flatMap(({ metadata }) =>
    (metadata.ownerReferences ?? []).map((owner) => ({ ...owner, namespace: metadata.namespace })),
  );
  return uniqueBy(references, ({ uid }) => uid).filter(({ uid }) => !saved.has(uid));
}

/** A reference to an owner that has gone would have the restored object collected at once. */
async function livingOwners({ kube }: Cluster, outside: ReturnType<typeof outsideOwners>): Promise<Set<string>> {
  if (!outside.length) return new Set();
  const discovery = await discover(kube);
  return new Set(
    await flatMapAsync(outside, async ({ apiVersion, kind, name, namespace, uid }) => {
      const type = typeOfKind(discovery, groupOf(apiVersion), kind);
      const live = type && (await getObject(kube, { type, name, namespace }, METADATA));
      return live && live.metadata.uid === uid && !live.metadata.deletionTimestamp ? [uid] : [];
    }),
  );
}
