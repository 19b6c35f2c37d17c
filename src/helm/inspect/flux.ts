import { fluxRelease } from '../../catalogue/gitops.ts';
import type { ReleaseTarget } from '../../commands/target.ts';
import { dig } from '../../data/dig.ts';
import type { Found } from '../../inspect/reads/listing.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { FLUX_RELEASES, Secrets } from '../../kubernetes/builtins.ts';
import { type Item, type Ref, typeName } from '../../kubernetes/objects.ts';
import { decodable, insistOn, type Reading, readingOf, refine } from '../../model/reading.ts';
import { releaseNameOf } from '../marks.ts';

/** Flux leaves the release of a suspended HelmRelease alone, and a remote one's is not here. */
async function activeHelmReleases(reader: Reader) {
  const type = reader.served(FLUX_RELEASES);
  return refine(type ? await reader.whole(type) : readingOf<Found>([]), (all) =>
    all
      .filter(({ body }) => !dig(body, 'spec', 'suspend') && !dig(body, 'spec', 'kubeConfig'))
      .map(({ item, body }) => ({ item, release: fluxRelease(item, body) })),
  );
}

/** The HelmReleases that manage a release. */
export const helmReleasesOf = async (reader: Reader, { name, namespace }: ReleaseTarget): Promise<Reading> =>
  refine(await reader.once(activeHelmReleases), (all) =>
    all.filter(({ release }) => release.name === name && release.namespace === namespace).map(({ item }) => item),
  );

/** The release that a deleted HelmRelease still has to uninstall. */
export async function releaseOf(reader: Reader, ref: Ref | Item): Promise<ReleaseTarget[]> {
  if (typeName(ref.type) !== FLUX_RELEASES || !('uid' in ref) || ref.deletedAt === undefined) return [];
  const release = insistOn(await reader.once(activeHelmReleases)).find(({ item }) => item.uid === ref.uid)?.release;
  if (!release) return [];
  const { name, namespace } = release;
  const stored = insistOn(decodable(await reader.list(Secrets, namespace))).some(
    (item) => releaseNameOf(item) === name,
  );
  return stored ? [{ kind: 'release', name, namespace, noHooks: false, keepHistory: false, unlock: false }] : [];
}
