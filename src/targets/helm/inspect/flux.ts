import { fluxRelease } from '../../../controllers/gitops/deployers.ts';
import { releaseNameOf } from '../../../controllers/helm/marks.ts';
import { FLUX_RELEASES, Secrets } from '../../../kube/builtins.ts';
import { type Item, type Ref, typeName } from '../../../kube/objects.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { decodable, itemsOrThrow, narrow, type Reading, readingOf, refine, seenIn } from '../../../kube/reading.ts';
import { plainRelease, type ReleaseTarget } from '../../../syntax/target.ts';
import { dig } from '../../../text/json.ts';
import { hasRecords } from './records.ts';

/** A Flux HelmRelease, with the release that it manages and how it wants that uninstalled. */
interface Manager {
  item: Item;
  release: ReturnType<typeof fluxRelease>;
  uninstall: { noHooks: boolean; keepHistory: boolean; orphans: boolean };
}

function toManager({ item, body }: Found): Manager {
  const setting = (name: string) => dig(body, 'spec', 'uninstall', name);
  const uninstall = {
    noHooks: setting('disableHooks') === true,
    keepHistory: setting('keepHistory') === true,
    orphans: setting('deletionPropagation') === 'orphan',
  };
  return { item, release: fluxRelease(item, body), uninstall };
}

/** Flux leaves the release of a suspended HelmRelease alone, and a remote one's is not here. */
async function activeManagers(reader: Reader, namespace?: string): Promise<Reading<Manager>> {
  const type = reader.served(FLUX_RELEASES);
  return refine(type ? await reader.whole(type, { namespace }) : readingOf<Found>([]), (all) =>
    all.filter(({ body }) => !dig(body, 'spec', 'suspend') && !dig(body, 'spec', 'kubeConfig')).map(toManager),
  );
}

/** The HelmReleases that manage a release. */
export const managersOf = async (reader: Reader, { name, namespace }: ReleaseTarget): Promise<Reading<Manager>> =>
  narrow(await reader.once(activeManagers), ({ release }) => release.name === name && release.namespace === namespace);

export const isDeleted = ({ item }: Manager): boolean => item.deletedAt !== undefined;

/** The target with the settings by which Flux would have uninstalled it. */
export const asFluxWould = (target: ReleaseTarget, managers: Manager[]): ReleaseTarget => ({
  ...target,
  noHooks: target.noHooks || managers.some(({ uninstall }) => uninstall.noHooks),
  keepHistory: target.keepHistory || managers.some(({ uninstall }) => uninstall.keepHistory),
});

/** Where the records are of a release that was named by the namespace of its objects, as its marks name it. */
export async function storageNamespaceOf(reader: Reader, name: string, namespace: string): Promise<string> {
  const elsewhere = seenIn(await reader.once(activeManagers)).find(
    ({ release }) => release.name === name && release.target === namespace && release.namespace !== namespace,
  )?.release.namespace;
  if (!elsewhere) return namespace;
  const [here, there] = await Promise.all([namespace, elsewhere].map((one) => hasRecords(reader, name, one)));
  return there && !here ? elsewhere : namespace;
}

/** The release that a deleted HelmRelease still has to uninstall. */
export async function releaseOf(reader: Reader, ref: Ref | Item): Promise<ReleaseTarget[]> {
  if (typeName(ref.type) !== FLUX_RELEASES || !('uid' in ref) || ref.deletedAt === undefined) return [];
  const manager = itemsOrThrow(await activeManagers(reader, ref.namespace)).find(({ item }) => item.uid === ref.uid);
  if (!manager) return [];
  const { name, namespace } = manager.release;
  const stored = itemsOrThrow(decodable(await reader.list(Secrets, namespace))).some(
    (item) => releaseNameOf(item) === name,
  );
  return stored ? [asFluxWould(plainRelease(name, namespace), [manager])] : [];
}
