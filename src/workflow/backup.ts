import { stringify } from 'yaml';
import type { Cluster } from '../cluster/cluster.ts';
import { discover, typeOfKind } from '../cluster/discovery.ts';
import { getObject, METADATA } from '../cluster/objects.ts';
import { flatMapAsync, groupBy, unique, uniqueBy } from '../data/collections.ts';
import { groupOf, type Manifest } from '../kubernetes/objects.ts';
import type { Entry } from '../model/backup.ts';
import type { FileBackup } from '../store/backup-file.ts';
import { readBackup } from '../store/backup-secrets.ts';
import { readRecord } from '../store/records.ts';
import { Problem } from '../text/problem.ts';
import { sh } from '../text/shell.ts';
import { t } from '../text/text.ts';
import { remadeAmong, restorable } from './restorable.ts';

const first = ['Namespace', 'CustomResourceDefinition', 'PersistentVolume', 'ServiceAccount'];
const rank = ({ kind = '' }: Manifest) => (first.includes(kind) ? first.indexOf(kind) : first.length);

/** A plan's backup in the cluster, as YAML that `kubectl apply` restores. */
export async function backupYaml(cluster: Cluster, id: string): Promise<string> {
  const entries: Entry[] = [];
  await readBackup(cluster.kube, id, (entry) => entries.push(entry));
  if (entries.length) return yamlOf(id, entries, await livingOwners(cluster, outsideOwners(entries))).join('');
  const file = (await readRecord(cluster, id))?.backupFile;
  throw new Problem(
    file
      ? t`Plan ${id} saved its backup in a file. On the machine that ran it: ${sh`unstick backup ${file}`}`
      : t`${cluster.name} has no backup ${id}. Backups are kept for 30 days; ${'unstick history'} lists the runs.`,
  );
}

/** The same for a file, in pieces, since it can be larger than a string. The cluster is opened only to look for owners. */
export async function fileYaml(batches: FileBackup['batches'], open: () => Promise<Cluster | undefined>) {
  const entries = batches.flatMap((batch) => batch.entries);
  const outside = outsideOwners(entries);
  const cluster = outside.length ? await open() : undefined;
  const owners = cluster && (await livingOwners(cluster, outside).finally(() => cluster.close()));
  return yamlOf(unique(batches.map(({ plan }) => plan)).join(', '), entries, owners ?? new Set());
}

const objectsIn = (entries: Entry[]) => entries.flatMap((entry) => ('object' in entry ? [entry.object] : []));

const place = ({ apiVersion = '', kind, metadata }: Manifest) =>
  JSON.stringify([groupOf(apiVersion), kind, metadata.namespace, metadata.name]);

/** Raw etcd values come as comments that say how to put them back. */
function yamlOf(ids: string, entries: Entry[], owners: Set<string>): string[] {
  const objects = objectsIn(entries).sort((a, b) => rank(a) - rank(b));
  const latest = new Set(new Map(objects.map((object) => [place(object), object])).values());
  const sorted = groupBy(latest, remadeAmong(objects));
  // kubectl reads YAML 1.1, where a bare yes or 010 is not a string.
  const yaml = (object: Manifest) => stringify(restorable(object, owners), { compat: 'yaml-1.1', lineWidth: 0 });
  const aside = (why: string) => (object: Manifest) => comment(`${why}:\n${yaml(object).trimEnd()}`);
  const twice = objects.some(({ kind }) => kind === 'CustomResourceDefinition')
    ? ' Run it twice: instances need their CRD first.'
    : '';
  return [
    comment(`Backup ${ids}: manifests only, Secrets included. Restore with kubectl apply -f.${twice}`),
    ...entries.flatMap((entry) => ('key' in entry ? rawValue(entry) : [])),
    ...(sorted.get(false) ?? []).map((object) => `---\n${yaml(object)}`),
    ...(sorted.get(true) ?? []).map(aside('Kubernetes makes this again by itself')),
    ...objects.filter((object) => !latest.has(object)).map(aside('An earlier copy')),
  ];
}

/** YAML 1.1 has more line breaks than one, and text after any of them would be applied. */
const comment = (text: string) =>
  text
    .split(/[\r\n\u0085\u2028\u2029]/)
    .map((line) => `# ${line}\n`)
    .join('');

const rawValue = ({ key, revision, value }: Extract<Entry, { key: string }>) =>
  comment(
    `The raw value of ${key} at revision ${revision}. To put it back:\n  ${sh`printf %s ${value} | base64 -d | etcdctl put -- ${key}`}`,
  );

function outsideOwners(entries: Entry[]) {
  const objects = objectsIn(entries);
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
