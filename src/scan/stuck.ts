import { flatMapAsync, groupBy, uniqueBy } from '../collections.ts';
import { getObject } from '../kube/api/requests.ts';
import { Crds, Events, Namespaces } from '../kube/builtins.ts';
import { type Item, is, typeName } from '../kube/objects.ts';
import { hiddenInstances } from '../kube/reader/contents.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { merge, type Reading, type Unreadable } from '../kube/reading.ts';
import { type Target, targetOf } from '../syntax/target.ts';
import { targetWords } from '../syntax/words.ts';
import { stuckReleases } from '../targets/helm/inspect/in-namespace.ts';

/** The metadata of every object in the cluster. Use it through `reader.once`. */
export async function sweepCluster(reader: Reader): Promise<Reading> {
  reader.widen();
  return merge(await Promise.all([reader.sweep({}), reader.sweep('cluster-scoped'), reader.list(Events)]));
}

/** Finds everything in a cluster that is stuck or stranded, as the outermost targets that cover it. */
export async function findStuck(reader: Reader): Promise<{ targets: Target[]; unreadable: Unreadable[] }> {
  const all = await reader.once(sweepCluster);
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
  const descendants = descendantsAmong(stuck);
  const outermost = stuck.filter(
    (item) =>
      !descendants.has(item) &&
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

/** Those of some objects that go with an owner among them, at any depth. A circle of owners has no top, and is left out. */
function descendantsAmong(items: Item[]): Set<Item> {
  const uids = new Set(items.map(({ uid }) => uid));
  const hasOwnerHere = ({ owners }: Item) => owners.some(({ uid }) => uids.has(uid));
  const references = items
    .filter(({ owners }) => owners.every(({ uid }) => uids.has(uid)))
    .flatMap((item) => item.owners.map(({ uid }) => ({ item, uid })));
  const byOwner = groupBy(references, ({ uid }) => uid);
  const ownedBy = ({ uid, finalizers }: Item) =>
    finalizers.includes('orphan') ? [] : (byOwner.get(uid) ?? []).map(({ item }) => item);
  const found = new Set(items.filter((item) => !hasOwnerHere(item)).flatMap(ownedBy));
  for (const item of found) for (const owned of ownedBy(item)) found.add(owned);
  return found;
}
