import { labelledRevision, releaseNameOf } from '../helm/record.ts';
import { getObject } from '../kube/objects.ts';
import { Crds, Events, Namespaces } from '../model/builtins.ts';
import { flatMapAsync, uniqueBy } from '../model/collections.ts';
import { type Item, is, typeName } from '../model/objects.ts';
import { merge, type Unreadable } from '../model/reading.ts';
import { TILLER_HOME } from '../model/release.ts';
import { type Target, targetWords } from '../model/target.ts';
import { hiddenInstances } from './hidden.ts';
import { latestRecords } from './namespace-releases.ts';
import type { Reader } from './reader.ts';
import { decodeRecords } from './release-records.ts';
import { targetOf } from './resolve.ts';

/** Finds everything in a cluster that is stuck or stranded, as the outermost targets that cover it. */
export async function findStuck(reader: Reader): Promise<{ targets: Target[]; unreadable: Unreadable[] }> {
  reader.widen();
  const all = merge(await Promise.all([reader.sweep({}), reader.sweep('cluster-scoped'), reader.list(Events)]));
  const { seen: items, corrupt, unreadable } = all.complete ? { seen: all.items, corrupt: [], unreadable: [] } : all;
  const before = reader.cluster.kube.now() - reader.cluster.rules.stuckAfter;
  const stuck = items.filter(
    (item) =>
      item.deletedAt !== undefined && (item.graceEndsAt ?? 0) <= reader.cluster.kube.now() && item.deletedAt <= before,
  );
  const names = (from: Item[], type: typeof Crds) =>
    new Set(from.filter((item) => is(item, type)).map(({ name }) => name));
  const [existing, stuckNamespaces, stuckCrds] = [
    names(items, Namespaces),
    names(stuck, Namespaces),
    names(stuck, Crds),
  ];
  const stuckUids = new Set(stuck.map(({ uid }) => uid));

  const sawNamespaces = !unreadable.some(({ type }) => type === Namespaces.resource);
  for (const { ref } of corrupt) if (is(ref, Namespaces)) existing.add(ref.name);
  const candidates = uniqueBy(
    items.filter(({ namespace }) => sawNamespaces && namespace && !existing.has(namespace)),
    (item) => item.namespace,
  );
  // A namespace that was created during the sweep has content that is younger than the list of namespaces.
  const started = reader.cluster.kube.now() - 60_000;
  const vanished = await flatMapAsync(candidates, async ({ namespace: name = '', createdAt }) =>
    createdAt > started && (await getObject(reader.cluster.kube, { type: Namespaces, name })) ? [] : [name],
  );
  const enclosed = ({ namespace = '' }: { namespace?: string }) =>
    stuckNamespaces.has(namespace) || vanished.includes(namespace);
  const outermost = stuck.filter(
    (item) =>
      !enclosed(item) &&
      !stuckCrds.has(typeName(item.type)) &&
      // Of two that own each other, one has to stand for both.
      !item.owners.some(
        ({ uid }) => stuckUids.has(uid) && (!item.finalizers.includes('foregroundDeletion') || uid < item.uid),
      ),
  );
  const targets = [
    ...outermost.map(targetOf),
    ...vanished.map((name) => targetOf({ type: Namespaces, name })),
    ...corrupt.filter(({ ref }) => !enclosed(ref)).map(({ ref }) => targetOf(ref)),
    ...(await hiddenInstances(reader)).map(({ type }) => targetOf({ type: Crds, name: type })),
    ...(await stuckReleases(
      reader,
      items.filter((item) => !enclosed(item)),
      before,
    )),
  ];
  return { targets: uniqueBy(targets, targetWords), unreadable };
}

async function stuckReleases(reader: Reader, items: Item[], before: number): Promise<Target[]> {
  const unfinished = latestRecords(items).filter((item) =>
    /^pending|^uninstalling/.test(labelledRevision(item).status),
  );
  return (await decodeRecords(reader, unfinished))
    .filter(({ revision }) => revision.changedAt <= before)
    .map(({ revision: { item, tiller, status }, stored }) => ({
      kind: 'release',
      name: releaseNameOf(item) ?? '',
      namespace: (tiller && stored?.namespace) || (item.namespace ?? ''),
      tillerNamespace: tiller && item.namespace !== TILLER_HOME ? item.namespace : undefined,
      unlock: status.startsWith('pending'),
      noHooks: false,
      keepHistory: false,
    }));
}
