import { flatMapAsync, groupBy, groups, unique, uniqueBy } from '../../../collections.ts';
import { isTiller, markedFor, releaseNameOf } from '../../../controllers/helm/marks.ts';
import { labelledRevision } from '../../../controllers/helm/record.ts';
import { isPendingStatus } from '../../../controllers/helm/stored.ts';
import { asApiError } from '../../../kube/api/errors.ts';
import { namespaceOf, Secrets } from '../../../kube/builtins.ts';
import { type Item, type Ref, refKey } from '../../../kube/objects.ts';
import { failedRead } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { itemsOrThrow, type Reading, readingOf, take, type Unreadable } from '../../../kube/reading.ts';
import { plainRelease, type Target } from '../../../syntax/target.ts';
import { type NamespaceRelease, TILLER_HOME } from '../release.ts';
import { managersOf } from './flux.ts';
import { declaredIn, locate } from './objects.ts';
import { claimedNamespace, type Decoded, decodeRecords, findRecords } from './records.ts';

/** The newest record of each release among these objects. */
const latestRecords = (items: Item[]): Item[] =>
  groups(items.filter(releaseNameOf), (item) => `${item.namespace} ${isTiller(item)} ${releaseNameOf(item)}`).map(
    (all) => all.reduce((a, b) => (labelledRevision(b).number > labelledRevision(a).number ? b : a)),
  );

const decoded = (reader: Reader, records: Promise<Item[]> | Item[]): Promise<Reading<Decoded>> =>
  Promise.resolve(records)
    .then((items) => decodeRecords(reader, latestRecords(items)))
    .then(readingOf, (error) => failedRead(reader.cluster, Secrets, asApiError(error)));

const tillerReleases = (reader: Reader) => decoded(reader, findRecords(reader, TILLER_HOME, 'OWNER=TILLER'));

/** The releases that live in a namespace or point to it, each with its objects outside it. */
export async function releasesIn(reader: Reader, namespace: string): Promise<Reading<NamespaceRelease>> {
  const gaps: Unreadable[] = [];
  const seen = <T>(reading: Reading<T>) => take(reading, ({ unreadable }) => gaps.push(...unreadable));
  const [inside, clusterScoped, tiller] = await Promise.all([
    reader.sweep({ namespace }).then(seen),
    reader.sweep('cluster-scoped').then(seen),
    reader.once(tillerReleases).then(seen),
  ]);
  const records = [
    ...tiller.filter(({ stored }) => stored?.namespace === namespace),
    ...seen(await decoded(reader, inside)),
  ];
  const isOutside = (ref: Ref) => namespaceOf(ref) !== namespace;
  const recorded = groupBy(records, ({ revision }) => releaseNameOf(revision.item) ?? '');
  const marked = groupBy(
    clusterScoped.filter((item) => markedFor(item)?.namespace === namespace && isOutside(item)),
    (item) => markedFor(item)?.name ?? '',
  );
  const releases = await Promise.all(
    unique([...recorded.keys(), ...marked.keys()]).map(async (name) => {
      const own = recorded.get(name) ?? [];
      const refs = (await declaredIn(own)).declared
        .flatMap(({ object }) => locate(reader, object, claimedNamespace(own) ?? namespace) ?? [])
        .filter(isOutside);
      const declared = await flatMapAsync(refs, async (ref) => seen(await reader.get(ref)));
      const outside = uniqueBy([...declared, ...(marked.get(name) ?? [])], refKey);
      return { name, latest: own.at(-1)?.revision, outside };
    }),
  );
  return readingOf(releases, gaps);
}

/** The releases among these objects that have been pending or uninstalling since before some time. */
export async function stuckReleases(reader: Reader, items: Item[], before: number): Promise<Target[]> {
  const unfinished = latestRecords(items).filter((item) =>
    /^pending|^uninstalling/.test(labelledRevision(item).status),
  );
  return (await decodeRecords(reader, unfinished))
    .filter(({ revision }) => revision.changedAt <= before)
    .map(({ revision: { item, tiller, status }, stored }) => ({
      ...plainRelease(releaseNameOf(item) ?? '', (tiller && stored?.namespace) || (item.namespace ?? '')),
      tillerNamespace: tiller && item.namespace !== TILLER_HOME ? item.namespace : undefined,
      unlock: isPendingStatus(status),
    }));
}

/** The releases to uninstall with a preview. Flux uninstalls its own, and one without a record may not be the preview's. */
export async function previewReleases(reader: Reader, namespace: string): Promise<Target[]> {
  const records = await findRecords(reader, namespace, 'owner=helm');
  const targets = unique(records.flatMap((item) => releaseNameOf(item) ?? [])).map((name) =>
    plainRelease(name, namespace),
  );
  return flatMapAsync(targets, async (target) =>
    itemsOrThrow(await managersOf(reader, target)).length ? [] : [{ ...target, ofPreview: true }],
  );
}
