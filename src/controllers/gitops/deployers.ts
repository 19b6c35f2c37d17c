import { createHash } from 'node:crypto';
import { FLUX_RELEASES } from '../../kube/builtins.ts';
import { groupIn, type Item, type Manifest, type Ref, typeName } from '../../kube/objects.ts';
import { dig, digList, digText } from '../../text/json.ts';
import type { Text } from '../../text/text.ts';

export const APPLICATIONS = 'applications.argoproj.io';
export const KUSTOMIZATIONS = 'kustomizations.kustomize.toolkit.fluxcd.io';

export const isGitOps = ({ type }: Ref): boolean =>
  [APPLICATIONS, KUSTOMIZATIONS, FLUX_RELEASES].includes(typeName(type));

export const isPruningFinalizer = (finalizer: string): boolean =>
  finalizer === 'finalizers.fluxcd.io' || finalizer.startsWith('resources-finalizer.argocd.argoproj.io');

/** The Helm release of a HelmRelease: its name, where it is installed, and where its records are. */
export function fluxRelease(ref: Pick<Ref, 'name' | 'namespace'>, body: unknown) {
  const target = digText(body, 'spec', 'targetNamespace');
  const name = digText(body, 'spec', 'releaseName') ?? (target ? `${target}-${ref.name}` : ref.name);
  const hash = createHash('sha256').update(name).digest('hex');
  // Flux uninstalls what it last installed, even if the spec has changed since.
  const [installed] = digList(body, 'status', 'history');
  return {
    name: digText(installed, 'name') ?? (name.length > 53 ? `${name.slice(0, 40)}-${hash.slice(0, 12)}` : name),
    target: digText(installed, 'namespace') ?? target ?? ref.namespace,
    namespace:
      digText(body, 'status', 'storageNamespace') ?? digText(body, 'spec', 'storageNamespace') ?? ref.namespace ?? '',
  };
}

/** What an Application or a Flux object says that it has deployed, and where. */
export function inventoryOf(ref: Ref, body: Manifest): Pruning {
  if (typeName(ref.type) === APPLICATIONS) return argoInventory(body);
  const kubeConfig = dig(body, 'spec', 'kubeConfig');
  const cluster = digText(kubeConfig, 'secretRef', 'name') ?? digText(kubeConfig, 'configMapRef', 'name') ?? 'unnamed';
  const remote = kubeConfig ? { by: 'kubeconfig' as const, cluster } : undefined;
  return typeName(ref.type) === FLUX_RELEASES
    ? { objects: [], release: fluxRelease(ref, body), remote }
    : { objects: fluxInventory(body), remote };
}

/** The same, unless its spec switches pruning off. */
export function pruningOf(ref: Ref, body: Manifest): Pruning | undefined {
  const policy = digText(body, 'spec', 'deletionPolicy') ?? 'MirrorPrune';
  const orphans = policy === 'Orphan' || (policy === 'MirrorPrune' && !dig(body, 'spec', 'prune'));
  const isSuspended = typeName(ref.type) !== APPLICATIONS && dig(body, 'spec', 'suspend');
  return isSuspended || (typeName(ref.type) === KUSTOMIZATIONS && orphans) ? undefined : inventoryOf(ref, body);
}

export const inventoryKey = ({ group, kind, namespace = '', name }: Inventoried): string =>
  `${group}/${kind}/${namespace}/${name}`;

export const keyInInventory = ({ type, name, namespace }: Ref): string => inventoryKey({ ...type, name, namespace });

export const fluxInventory = (body: Manifest): Inventoried[] =>
  digList(body, 'status', 'inventory', 'entries').flatMap((entry): Inventoried[] => {
    // Flux writes namespace_name_group_kind, with two underscores for a colon in the name.
    const [namespace, ...rest] = (digText(entry, 'id') ?? '').split('_');
    const [group = '', kind = ''] = rest.splice(-2);
    return [{ group, kind, name: rest.join('_').replaceAll('__', ':'), namespace: namespace || undefined }];
  });

/** One entry of an Application's `status.resources`. */
export function argoResource(entry: unknown): Inventoried {
  const [group = '', kind = '', name = '', namespace] = ['group', 'kind', 'name', 'namespace'].map((key) =>
    digText(entry, key),
  );
  return { group, kind, name, namespace };
}

function argoInventory(body: Manifest): Pruning {
  const [name, server] = ['name', 'server'].map((key) => digText(body, 'spec', 'destination', key));
  const objects = digList(body, 'status', 'resources').map(argoResource);
  if (name && name !== 'in-cluster') return { objects, remote: { by: 'name', cluster: name } };
  const isLocal = !server || /^https:\/\/kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?\/?$/.test(server);
  return { objects, remote: isLocal ? undefined : { by: 'server', cluster: server } };
}

export type Version = [major: number, minor: number];

export const isSince = ([major, minor]: Version, since: Version): boolean =>
  major > since[0] || (major === since[0] && minor >= since[1]);

/** Whether a field manager is Argo CD or Flux, applying a manifest. Other products have a `helm-controller` too. */
export const appliesManifests = (manager: string, { labels }: Item): boolean =>
  /^argocd-(application-)?controller$/.test(manager) ||
  (manager.endsWith('-controller') && `${manager.replace(/-controller$/, '')}.toolkit.fluxcd.io/name` in labels);

export const isGitOpsFinalizer = (finalizer: string): boolean =>
  /(^|\.)(argocd\.argoproj\.io|fluxcd\.io)(\/|$)/.test(finalizer);

export const TRACKING_ID = 'argocd.argoproj.io/tracking-id';

/** The name of the Argo CD Application that an object's tracking marks point to. */
export const trackedBy = ({ annotations, labels }: Item): string | undefined =>
  (
    annotations[TRACKING_ID]?.split(':')[0] ??
    labels['argocd.argoproj.io/instance'] ??
    labels['app.kubernetes.io/instance']
  )
    ?.split('_')
    .at(-1);

/** The Application or Flux object of a type that an object's marks name. Argo CD's need not say where that is. */
export function namedOn(item: Item, type: string): { name: string; namespace?: string } | undefined {
  const { labels, annotations, gitOpsManagers } = item;
  if (type !== APPLICATIONS) {
    const name = labels[`${groupIn(type)}/name`];
    return name ? { name, namespace: labels[`${groupIn(type)}/namespace`] } : undefined;
  }
  // Argo CD can track by `app.kubernetes.io/instance` alone. Most charts set that too, so it takes a field manager.
  const isMarked =
    TRACKING_ID in annotations ||
    'argocd.argoproj.io/instance' in labels ||
    gitOpsManagers?.some((manager) => manager.startsWith('argocd'));
  const name = isMarked ? trackedBy(item) : undefined;
  return name ? { name } : undefined;
}

/** Whether an object carries the marks of this Application or Flux object. */
export function isDeployedBy(item: Item, { type, name, namespace }: Ref): boolean {
  const { labels } = item;
  if (labels[`${type.group}/name`] === name) return labels[`${type.group}/namespace`] === namespace;
  return typeName(type) === APPLICATIONS && trackedBy(item) === name;
}

/** Whoever can write in these commands Argo CD or Flux, which may deploy anywhere. */
const HOMES = ['argocd', 'flux-system'];

/** Whether to believe that an Application or Flux object deployed this. A tenant's can claim anything. */
export const speaksFor = (deployer: Ref, item: Item): boolean =>
  item.namespace === deployer.namespace || HOMES.includes(deployer.namespace ?? '') || isDeployedBy(item, deployer);

/** Whether an Application or a Flux object deploys a namespace of this name, or into one. Any cluster may be this one. */
export function managesNamespace(ref: Ref, body: Manifest, name: string): boolean {
  const isArgo = typeName(ref.type) === APPLICATIONS;
  const destination = isArgo
    ? digText(body, 'spec', 'destination', 'namespace')
    : digText(body, 'spec', 'targetNamespace');
  const objects = isArgo ? argoInventory(body).objects : fluxInventory(body);
  return destination === name || objects.some((one) => (one.kind === 'Namespace' ? one.name : one.namespace) === name);
}

/** An object as Argo CD or Flux lists it. */
export interface Inventoried {
  group: string;
  kind: string;
  name: string;
  namespace?: string;
}

/** What deleting an Application, a Kustomization or a HelmRelease deletes. */
export interface Pruning {
  objects: Inventoried[];
  release?: { name: string; target?: string; namespace: string };
  /** The other cluster that it deploys to, by its name, its address or the Secret that holds its kubeconfig. */
  remote?: { by: 'name' | 'server' | 'kubeconfig'; cluster: string };
}

/**
 * What becomes of an object when its deployer is deleted. One that is `unknown` counts as pruned for protection, consent
 * and the backup. `why` is a clause that fits one object or many, such as "Argo CD never deletes a CRD".
 */
export type Fate = { is: 'pruned' } | { is: 'kept' | 'unknown'; why: Text };

export const PRUNED: Fate = { is: 'pruned' };
export const kept = (why: Text): Fate => ({ is: 'kept', why });
export const unknown = (why: Text): Fate => ({ is: 'unknown', why });

/** One reason to keep an object is enough, and one doubt makes its pruning unsure. */
export const combined = (...fates: Fate[]): Fate =>
  fates.find((fate) => fate.is === 'kept') ?? fates.find((fate) => fate.is === 'unknown') ?? PRUNED;

/** What an Application or a Flux object has deployed, and what its deletion does to that. */
export interface Deployed {
  inventory: Pruning;
  /** Why it prunes nothing at all, here or in another cluster. */
  prunesNothing?: Text;
  /** Those in this cluster. */
  objects: { item: Item; fate: Fate }[];
  /** What Argo CD deletes only once a person has confirmed it. Until then it deletes nothing else either. */
  unconfirmed: Inventoried[];
  /** Argo CD deletes nothing while an Application's project is missing. `destination` is what that has to permit. */
  absentProject?: { ref: Ref; destination: string };
}

export const mayBePruned = ({ objects }: Deployed): Item[] =>
  objects.flatMap(({ item, fate }) => (fate.is === 'kept' ? [] : item));

export const DELETION_APPROVED = 'argocd.argoproj.io/deletion-approved';

const syncWaveOf = ({ annotations }: Item) =>
  Number(annotations['argocd.argoproj.io/sync-wave'] ?? annotations['helm.sh/hook-weight']) || 0;

/** Whether one object has gone before a deployer prunes the other. Argo CD goes down its sync waves, and Flux has no order. */
export const prunesBefore = (deployer: Item, earlier: Item, later: Item): boolean =>
  typeName(deployer.type) === APPLICATIONS && syncWaveOf(earlier) > syncWaveOf(later);
