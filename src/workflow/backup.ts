import { stringify } from 'yaml';
import { type Entry, readBackup } from '../execute/backup-store.ts';
import { discover, typeOfKind } from '../kube/discovery.ts';
import { getObject, METADATA } from '../kube/objects.ts';
import { flatMapAsync, groupBy, uniqueBy } from '../model/collections.ts';
import { groupOf, type Manifest } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { sh } from '../model/shell.ts';
import { t } from '../model/text.ts';
import type { Cluster } from './cluster.ts';
import { remadeAmong, restorable } from './restorable.ts';

const first = ['Namespace', 'CustomResourceDefinition', 'PersistentVolume', 'ServiceAccount'];
const rank = ({ kind = '' }: Manifest) => (first.includes(kind) ? first.indexOf(kind) : first.length);

/** A backup as YAML that `kubectl apply` restores. Raw etcd values come as comments that say how to put them back. */
export async function backupYaml(cluster: Cluster, id: string): Promise<string> {
  const entries: Entry[] = [];
  await readBackup(cluster.kube, id, (entry) => entries.push(entry));
  if (!entries.length) {
    throw new Problem(
      t`${cluster.name} has no backup ${id}. Backups are kept for 30 days; ${'unstick history'} lists the runs.`,
    );
  }
  const objects = entries
    .flatMap((entry) => ('object' in entry ? [entry.object] : []))
    .sort((a, b) => rank(a) - rank(b));
  const owners = await livingOwners(cluster, objects);
  const sorted = groupBy(objects, remadeAmong(objects));
  // kubectl reads YAML 1.1, where a bare yes or 010 is not a string.
  const yamlOf = (object: Manifest) => stringify(restorable(object, owners), { compat: 'yaml-1.1', lineWidth: 0 });
  const twice = objects.some(({ kind }) => kind === 'CustomResourceDefinition')
    ? ' Run it twice: instances need their CRD first.'
    : '';
  return [
    `# Backup ${id}: manifests only, Secrets included. Restore with kubectl apply -f.${twice}\n`,
    ...entries.flatMap((entry) => ('key' in entry ? rawValue(entry) : [])),
    ...(sorted.get(false) ?? []).map((object) => `---\n${yamlOf(object)}`),
    ...(sorted.get(true) ?? []).map((object) =>
      comment(`Kubernetes makes this again by itself:\n${yamlOf(object).trimEnd()}`),
    ),
  ].join('');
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

/** A reference to an owner that has gone would have the restored object collected at once. */
async function livingOwners({ kube }: Cluster, objects: Manifest[]): Promise<Set<string>> {
  const saved = new Set(objects.map(({ metadata }) => metadata.uid));
  const references = objects.flatMap(({ metadata }) =>
    (metadata.ownerReferences ?? []).map((owner) => ({ ...owner, namespace: metadata.namespace })),
  );
  const outside = uniqueBy(references, ({ uid }) => uid).filter(({ uid }) => !saved.has(uid));
  const discovery = outside.length ? await discover(kube) : { types: [], failed: [], down: [] };
  return new Set(
    await flatMapAsync(outside, async ({ apiVersion, kind, name, namespace, uid }) => {
      const type = typeOfKind(discovery, groupOf(apiVersion), kind);
      const live = type && (await getObject(kube, { type, name, namespace }, METADATA));
      return live && live.metadata.uid === uid && !live.metadata.deletionTimestamp ? [uid] : [];
    }),
  );
}
