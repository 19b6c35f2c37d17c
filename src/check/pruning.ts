import { syncFate, syncOptionsIn, whyNoAutomaticPruning } from '../controllers/gitops/argo-cd.ts';
import {
  argoResource,
  type Fate,
  fluxInventory,
  fluxRelease,
  type Inventoried,
  kept,
  PRUNED,
} from '../controllers/gitops/deployers.ts';
import { kustomizationFate, storedManifest } from '../controllers/gitops/flux.ts';
import { readApplication, readKustomizeVersion } from '../controllers/gitops/settings.ts';
import { RESOURCE_POLICY } from '../controllers/helm/manifest.ts';
import { Claims, StatefulSets, Volumes } from '../kube/builtins.ts';
import type { Item, Manifest } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { bytesIn, claimSize } from '../kube/storage.ts';
import { dig, digest, digList, digText } from '../text/json.ts';
import { type Text, t } from '../text/text.ts';
import { liveObjects } from './build/side.ts';

// What each kind of deployer does on a new commit with the objects that it no longer renders.

/** `isDue`: it has left Git already, and was not pruned. */
export type Listed = Inventoried & { isDue?: boolean };

/** What a deployer has deployed now. Undefined if that could not be read. */
export async function inventoryNow(reader: Reader, { item, body }: Found): Promise<Listed[] | undefined> {
  switch (item.type.kind) {
    case 'Kustomization':
      return fluxInventory(body);
    case 'Application':
      return digList(body, 'status', 'resources')
        .filter((entry) => !dig(entry, 'hook'))
        .map((entry) => ({ ...argoResource(entry), isDue: dig(entry, 'requiresPruning') === true }));
    case 'ApplicationSet':
      return (await liveObjects(reader, item.type.group, 'Application'))
        .filter((one) => one.item.owners.some(({ uid }) => uid === item.uid))
        .map(({ item: { type, name, namespace } }) => ({ group: type.group, kind: type.kind, name, namespace }));
    default: {
      const stored = await storedManifest(reader, fluxRelease(item, body));
      return stored ? [...stored.objects.values()] : digList(body, 'status', 'history').length ? undefined : [];
    }
  }
}

/** Why a deployer leaves whatever leaves Git. `isEmpty`: it renders nothing. */
export function whyNoPruning(deployer: Manifest, isEmpty: boolean): Text | undefined {
  if (deployer.kind === 'Application') return whyNoAutomaticPruning(deployer, isEmpty);
  if (dig(deployer.spec, 'suspend')) return t`it is suspended`;
  if (deployer.kind === 'Kustomization' && !dig(deployer.spec, 'prune')) return t`it is not set to prune`;
  const policy = digText(deployer.spec, 'syncPolicy', 'applicationsSync');
  return policy === 'create-only' || policy === 'create-update' ? t`its policy is ${policy}` : undefined;
}

/** `deployer` is as it will be after the merge. */
export async function fatesUnder(reader: Reader, deployer: Found): Promise<(item: Item) => Fate> {
  switch (deployer.item.type.kind) {
    case 'Kustomization': {
      const version = await reader.once(readKustomizeVersion);
      return (item) => kustomizationFate(deployer.item, version, item);
    }
    case 'Application': {
      const application = await readApplication(reader, deployer);
      return (item) => syncFate(application, item);
    }
    case 'ApplicationSet':
      return ({ owners }) =>
        owners.some(({ uid }) => uid === deployer.item.uid) ? PRUNED : kept(t`it has another owner`);
    default:
      // Unlike an uninstall, an upgrade looks at the live object.
      return ({ annotations }) =>
        annotations[RESOURCE_POLICY] === 'keep'
          ? kept(t`the annotation ${`${RESOURCE_POLICY}: keep`} says so`)
          : PRUNED;
  }
}

/** Of the kinds whose replacement can cost data, the fields of the spec that cannot be edited. */
const IMMUTABLE: Record<string, RegExp | undefined> = {
  [Claims.kind]: /^(?!resources$|volumeAttributesClassName$)/,
  [Volumes.kind]:
    /^(?!capacity$|accessModes$|claimRef$|mountOptions$|storageClassName$|persistentVolumeReclaimPolicy$)/,
  [StatefulSets.kind]: /^(selector|serviceName|volumeClaimTemplates|podManagementPolicy)$/,
};

/** Whether a deployer makes an edit by deleting the object and creating it again. */
export function isReplaced(deployer: Manifest, before: Manifest, after: Manifest): boolean {
  const immutable = IMMUTABLE[after.kind ?? ''];
  if (!immutable || digest(before) === digest(after)) return false;
  const options = syncOptionsIn(deployer, after.metadata.annotations);
  if (deployer.kind === 'Application' && options.includes('Force=true') && options.includes('Replace=true'))
    return true;
  const marks = { ...after.metadata.labels, ...after.metadata.annotations };
  const isForced =
    deployer.kind === 'Kustomization'
      ? dig(deployer.spec, 'force') || marks['kustomize.toolkit.fluxcd.io/force']?.toLowerCase() === 'enabled'
      : deployer.kind === 'Application' && options.includes('Force=true');
  const differs = (key: string) =>
    immutable.test(key) && digest(dig(before.spec, key)) !== digest(dig(after.spec, key));
  const shrinks = bytesIn(claimSize(after)) < bytesIn(claimSize(before));
  return !!isForced && (shrinks || Object.keys({ ...(before.spec ?? {}), ...(after.spec ?? {}) }).some(differs));
}

/** Whether a StatefulSet, once it has this manifest, deletes a claim in its namespace because it is scaled down. */
export function isScaledAway({ metadata, spec }: Manifest, claim: string): boolean {
  const replicas = dig(spec, 'replicas');
  const first = Number(dig(spec, 'ordinals', 'start') ?? 0);
  const [, stem, ordinal] = /^(.*)-(\d+)$/.exec(claim) ?? [];
  return (
    typeof replicas === 'number' &&
    (Number(ordinal) < first || Number(ordinal) >= first + replicas) &&
    digList(spec, 'volumeClaimTemplates').some((one) => `${digText(one, 'metadata', 'name')}-${metadata.name}` === stem)
  );
}

export const deletesWhenScaled = ({ kind, spec }: Manifest): boolean =>
  kind === StatefulSets.kind && digText(spec, 'persistentVolumeClaimRetentionPolicy', 'whenScaled') === 'Delete';
