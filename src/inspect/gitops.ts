import { typeOfKind } from '../kube/discovery.ts';
import { tolerate } from '../kube/errors.ts';
import { getObject } from '../kube/objects.ts';
import { FLUX_RELEASES } from '../model/builtins.ts';
import { flatMapAsync } from '../model/collections.ts';
import { dig, digList, digText, groupOf, type Item, typeName } from '../model/objects.ts';
import { markedFor } from '../model/release.ts';
import type { Recreator } from '../model/snapshot.ts';
import { fluxRelease } from './flux.ts';
import type { Reader } from './reader.ts';

const APPLICATIONS = 'applications.argoproj.io';
const KUSTOMIZATIONS = 'kustomizations.kustomize.toolkit.fluxcd.io';

async function find(reader: Reader, group = '', kind = '', name?: string, namespace?: string): Promise<Item[]> {
  const type = typeOfKind(reader.discovery, group, kind);
  if (!type || !name || /^\.{1,2}$/.test(name) || (type.namespaced && !namespace)) return [];
  return (await reader.get({ type, name, namespace: type.namespaced ? namespace : undefined })).items;
}

/** What an Argo CD Application or a Flux object prunes when it is deleted. */
export async function managedBy(reader: Reader, item: Item): Promise<Item[]> {
  const type = typeName(item.type);
  if (![APPLICATIONS, KUSTOMIZATIONS, FLUX_RELEASES].includes(type) || !item.finalizers.length) return [];
  const body = await getObject(reader.cluster.kube, item);
  if (type === APPLICATIONS) {
    const { server = '', name } = (dig(body, 'spec', 'destination') ?? {}) as { server?: string; name?: string };
    // A cluster can be registered under any name, so only another server's address rules this one out.
    if (!name && server && !/kubernetes\.default/.test(server)) return [];
    return flatMapAsync(digList(body, 'status', 'resources'), (entry) => {
      const [group, kind, name, namespace] = ['group', 'kind', 'name', 'namespace'].map((key) => digText(entry, key));
      return find(reader, group, kind, name, namespace);
    });
  }
  if (dig(body, 'spec', 'kubeConfig') || dig(body, 'spec', 'suspend')) return [];
  if (type === KUSTOMIZATIONS) {
    const policy = digText(body, 'spec', 'deletionPolicy') ?? 'MirrorPrune';
    if (policy === 'Orphan' || (policy === 'MirrorPrune' && !dig(body, 'spec', 'prune'))) return [];
    return flatMapAsync(digList(body, 'status', 'inventory', 'entries'), (entry) => {
      // Flux writes namespace_name_group_kind, with two underscores for a colon in the name.
      const [, namespace, name, group, kind] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(digText(entry, 'id') ?? '') ?? [];
      return find(reader, group, kind, name?.replaceAll('__', ':'), namespace);
    });
  }
  const release = fluxRelease(item, body);
  const pools = await Promise.all([reader.sweep({}), reader.sweep('cluster-scoped')]);
  return pools
    .flatMap(({ items }) => items)
    .filter((other) => markedFor(other)?.name === release.name && markedFor(other)?.namespace === release.target);
}

/** The live owner, Application or Flux object that will create this object again. */
export async function recreatorOf(reader: Reader, item: Item): Promise<Recreator | undefined> {
  const { labels, annotations, namespace } = item;
  const owner = item.owners.find(({ controller }) => controller);
  const flux = (group: string, kind: string) =>
    find(reader, group, kind, labels[`${group}/name`], labels[`${group}/namespace`]);
  const application = (
    annotations['argocd.argoproj.io/tracking-id']?.split(':')[0] ??
    labels['argocd.argoproj.io/instance'] ??
    labels['app.kubernetes.io/instance']
  )?.replace(/.*_/, '');
  const applications = application ? reader.served(APPLICATIONS) : undefined;

  const [owners, kustomizations, releases, argo] = await Promise.all([
    owner ? find(reader, groupOf(owner.apiVersion), owner.kind, owner.name, namespace) : [],
    flux('kustomize.toolkit.fluxcd.io', 'Kustomization'),
    flux('helm.toolkit.fluxcd.io', 'HelmRelease'),
    applications && reader.list(applications),
  ]);
  const candidates: Recreator[] = [
    ...owners.filter(({ uid }) => uid === owner?.uid).map((item) => ({ item, by: 'owner' as const })),
    ...[...kustomizations, ...releases].map((item) => ({ item, by: 'Flux' as const })),
    ...(argo?.items ?? []).filter(({ name }) => name === application).map((item) => ({ item, by: 'Argo CD' as const })),
  ];
  for (const candidate of candidates.filter(({ item }) => item.deletedAt === undefined)) {
    if (candidate.by !== 'Flux') return candidate;
    const body = await getObject(reader.cluster.kube, candidate.item).catch(tolerate(403));
    if (!dig(body, 'spec', 'suspend')) return candidate;
  }
  return undefined;
}
