import { cachedOn } from '../data/collections.ts';
import { dig, digText } from '../data/dig.ts';
import { FLUX_RELEASES } from '../kubernetes/builtins.ts';
import { type Item, type Manifest, type Ref, typeName } from '../kubernetes/objects.ts';
import { type Fate, kept, PRUNED, unknown } from '../model/pruning.ts';
import { t } from '../text/text.ts';
import { fluxInventory, inventoryKey, isDeployedBy, isSince, keyInInventory, type Version } from './gitops.ts';

// What Flux deletes with a Kustomization, and what it brings back. Source: fluxcd/kustomize-controller
// internal/controller/kustomization_controller.go (deleteObjects), fluxcd/helm-controller api/v2/helmrelease_types.go.

const GROUP = 'kustomize.toolkit.fluxcd.io';

/** Flux takes these as labels or annotations, in any letter case. */
const has = ({ annotations, labels }: Item, setting: string, value: string) =>
  [annotations, labels].some((marks) => marks[`${GROUP}/${setting}`]?.toLowerCase() === value);

export const isNeverPrunedByFlux = (item: Item): boolean =>
  has(item, 'prune', 'disabled') || has(item, 'reconcile', 'disabled');

/** `version` is kustomize-controller's. */
export function kustomizationFate(kustomization: Ref, version: Version | undefined, item: Item): Fate {
  if (!isDeployedBy(item, kustomization)) {
    const other = item.labels[`${GROUP}/name`];
    return kept(other ? t`Kustomization ${other} has taken over` : t`Flux deletes only what still has its labels`);
  }
  const disabled = ['prune', 'reconcile'].find((setting) => has(item, setting, 'disabled'));
  if (disabled) return kept(t`${`${GROUP}/${disabled}: disabled`} says so`);
  if (!has(item, 'ssa', 'ignore')) return PRUNED;
  const mark = `${GROUP}/ssa: Ignore`;
  if (!version) return unknown(t`${mark} counts from kustomize-controller 1.9 on, and unstick cannot tell the version`);
  return isSince(version, [1, 9]) ? kept(t`${mark} says so`) : PRUNED;
}

const appliedBy = cachedOn((body: Manifest) => new Set(fluxInventory(body).map(inventoryKey)));

/** Controllers copy Flux's labels to what they make. With no inventory, as for a HelmRelease, the labels have to do. */
export const isAppliedBy = (body: Manifest, item: Item): boolean =>
  !appliedBy(body).size || appliedBy(body).has(keyInInventory(item));

/** Whether Flux puts back a missing object by itself. Without drift detection, a release waits for its next upgrade. */
export function correctsDrift(deployer: Ref, body: Manifest, { labels }: Item): boolean {
  if (dig(body, 'spec', 'suspend')) return false;
  if (typeName(deployer.type) !== FLUX_RELEASES) return true;
  const isExempt = labels['helm.toolkit.fluxcd.io/driftDetection'] === 'disabled';
  return digText(body, 'spec', 'driftDetection', 'mode') === 'enabled' && !isExempt;
}
