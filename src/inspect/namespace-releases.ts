import { isTiller, labelledRevision, releaseNameOf } from '../helm/record.ts';
import { asApiError } from '../kube/errors.ts';
import { Namespaces } from '../model/builtins.ts';
import { flatMapAsync, groupBy, groups, unique, uniqueBy } from '../model/collections.ts';
import { type Item, is, type Ref, refKey } from '../model/objects.ts';
import { markedFor, type NamespaceRelease, TILLER_HOME } from '../model/release.ts';
import type { Reader } from './reader.ts';
import { declaredIn, locate } from './release-objects.ts';
import { type Decoded, decodeRecords, findRecords } from './release-records.ts';

/** The newest record of each release among these objects. */
export const latestRecords = (items: Item[]): Item[] =>
  groups(items.filter(releaseNameOf), (item) => `${item.namespace} ${isTiller(item)} ${releaseNameOf(item)}`).map(
    (all) => all.reduce((a, b) => (labelledRevision(b).number > labelledRevision(a).number ? b : a)),
  );

/** This only informs a plan, so records that cannot be read are left out. */
const none = (error: unknown): [] => asApiError(error) && [];

const tillerReleases = (reader: Reader): Promise<Decoded[]> =>
  findRecords(reader, TILLER_HOME, 'OWNER=TILLER')
    .then((records) => decodeRecords(reader, latestRecords(records)))
    .catch(none);

/** The releases that live in a namespace or point to it, each with its objects outside it. */
export async function releasesIn(reader: Reader, namespace: string): Promise<NamespaceRelease[]> {
  const [inside, clusterScoped, tiller] = await Promise.all([
    reader.sweep({ namespace }),
    reader.sweep('cluster-scoped'),
    reader.once(tillerReleases),
  ]);
  const records = [
    ...tiller.filter(({ stored }) => stored?.namespace === namespace),
    ...(await decodeRecords(reader, latestRecords(inside.items)).catch(none)),
  ];
  const isOutside = (ref: Ref) => (is(ref, Namespaces) ? ref.name : ref.namespace) !== namespace;
  const recorded = groupBy(records, ({ revision }) => releaseNameOf(revision.item) ?? '');
  const marked = groupBy(
    clusterScoped.items.filter((item) => markedFor(item)?.namespace === namespace && isOutside(item)),
    (item) => markedFor(item)?.name ?? '',
  );
  return Promise.all(
    unique([...recorded.keys(), ...marked.keys()]).map(async (name) => {
      const own = recorded.get(name) ?? [];
      const refs = declaredIn(own)
        .declared.flatMap(({ object }) => locate(reader, object, namespace) ?? [])
        .filter(isOutside);
      const declared = await flatMapAsync(refs, async (ref) => (await reader.get(ref)).items);
      const outside = uniqueBy([...declared, ...(marked.get(name) ?? [])], refKey);
      return { name, latest: own.at(-1)?.revision, outside };
    }),
  );
}
