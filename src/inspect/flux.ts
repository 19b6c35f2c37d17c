import { releaseNameOf } from '../helm/record.ts';
import { FLUX_RELEASES, Secrets } from '../model/builtins.ts';
import { dig, digText, type Item, type Ref, typeName } from '../model/objects.ts';
import type { ReleaseTarget } from '../model/target.ts';
import { orNone, type Reader } from './reader.ts';

/** The Helm release of a HelmRelease: its name, where it is installed, and where its records are. */
export function fluxRelease(ref: Ref, body: unknown) {
  const target = digText(body, 'spec', 'targetNamespace');
  return {
    name: digText(body, 'spec', 'releaseName') ?? (target ? `${target}-${ref.name}` : ref.name),
    target: target ?? ref.namespace,
    namespace: digText(body, 'spec', 'storageNamespace') ?? ref.namespace ?? '',
  };
}

/** Flux leaves the release of a suspended HelmRelease alone, and a remote one's is not here. */
async function activeHelmReleases(reader: Reader) {
  const type = reader.served(FLUX_RELEASES);
  return orNone(type ? await reader.whole(type) : [])
    .filter(({ body }) => !dig(body, 'spec', 'suspend') && !dig(body, 'spec', 'kubeConfig'))
    .map(({ item, body }) => ({ item, release: fluxRelease(item, body) }));
}

/** The HelmReleases that manage a release. */
export async function helmReleasesOf(reader: Reader, { name, namespace }: ReleaseTarget): Promise<Item[]> {
  const all = await reader.once(activeHelmReleases);
  return all.filter(({ release }) => release.name === name && release.namespace === namespace).map(({ item }) => item);
}

/** The release that a deleted HelmRelease still has to uninstall. */
export async function releaseOf(reader: Reader, ref: Ref | Item): Promise<ReleaseTarget[]> {
  if (typeName(ref.type) !== FLUX_RELEASES || !('uid' in ref) || ref.deletedAt === undefined) return [];
  const release = (await reader.once(activeHelmReleases)).find(({ item }) => item.uid === ref.uid)?.release;
  if (!release) return [];
  const { name, namespace } = release;
  const stored = (await reader.list(Secrets, namespace)).items.some((item) => releaseNameOf(item) === name);
  return stored ? [{ kind: 'release', name, namespace, noHooks: false, keepHistory: false, unlock: false }] : [];
}
