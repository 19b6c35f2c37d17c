import { memoize, unique } from '../../collections.ts';
import { isTiller, markedFor } from '../../controllers/helm/marks.ts';
import { decodeRecord } from '../../controllers/helm/record.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { ApiServices, Crds, Namespaces } from '../../kube/builtins.ts';
import type { Manifest } from '../../kube/objects.ts';
import { readRecord } from '../../records/records.ts';
import type { RestoreTarget } from '../../syntax/target.ts';
import { readTargetWords } from '../../syntax/words.ts';
import type { SavedDeletion } from '../../targets/restore/types.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { list, Problem, sh, type Text, t } from '../../text/text.ts';
import { readBackupFile, unfinishedBatches } from '../file.ts';
import { backupsOfDeletion } from '../runs.ts';
import { type Backup, choose, uidsOf } from './choose.ts';
import { isA, itemOf, kindName } from './kinds.ts';

const deletionsRead = () => new Map<string, SavedDeletion>();

/**
 * What a restore is about. A plan, its run and its follow-up plan share one reading of the backups, so that those are in
 * memory only once. It throws for one that cannot be used.
 */
export async function readSaved(cluster: Cluster, target: RestoreTarget): Promise<SavedDeletion> {
  const known = cluster.once(deletionsRead);
  const key = JSON.stringify([target.name, target.namespace, !!target.file]);
  const saved = known.get(key) ?? (await readAnew(cluster, target));
  known.set(key, saved);
  return saved;
}

async function readAnew(cluster: Cluster, { name, namespace, file }: RestoreTarget): Promise<SavedDeletion> {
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

/** What belongs to one namespace: itself, its content, and what serves it in `kube-system` or in no namespace. */
function partOf(objects: Manifest[], namespace: string): Manifest[] {
  const isInside = (object: Manifest) =>
    (isA(object, Namespaces) ? object.metadata.name : object.metadata.namespace) === namespace;
  const inside = objects.filter(isInside);
  const uids = uidsOf(inside);
  const kinds = new Set(inside.map(kindName));

  function serves(object: Manifest): boolean {
    const item = itemOf(object);
    const pointers = [
      markedFor(item),
      isTiller(item) && decodeRecord(item, object),
      dig(object, 'spec', 'claimRef'),
      isA(object, ApiServices) && dig(object, 'spec', 'service'),
      ...digList(object, 'webhooks').map((hook) => dig(hook, 'clientConfig', 'service')),
    ];
    const defined =
      isA(object, Crds) && `${digText(object, 'spec', 'names', 'kind')}.${digText(object, 'spec', 'group')}`;
    return (
      pointers.some((pointer) => dig(pointer, 'namespace') === namespace) ||
      item.owners.some(({ uid }) => uids.has(uid)) ||
      (!!defined && kinds.has(defined))
    );
  }
  const isShared = (object: Manifest) =>
    (object.metadata.namespace ?? 'kube-system') === 'kube-system' && !isA(object, Namespaces);
  return inside.length ? objects.filter((object) => isInside(object) || (isShared(object) && serves(object))) : [];
}
