import { cachedOn } from '../../collections.ts';
import { newAllowance } from '../../config/yaml.ts';
import { typeOfKind } from '../../kube/api/discovery.ts';
import { Crds, FLUX_RELEASES, Secrets } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, NAMESPACE_NAME, type Ref, typeName } from '../../kube/objects.ts';
import { findInventoried } from '../../kube/reader/contents.ts';
import { type Found, getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { merge, type Reading, readingOf, seenIn } from '../../kube/reading.ts';
import { dig, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { isKept, parseDocument, RESOURCE_POLICY, splitDocuments } from '../helm/manifest.ts';
import { releaseNameOf } from '../helm/marks.ts';
import { decodeRecord, labelledRevision } from '../helm/record.ts';
import {
  type Fate,
  fluxInventory,
  type Inventoried,
  inventoryKey,
  isDeployedBy,
  isSince,
  kept,
  keyInInventory,
  PRUNED,
  type Pruning,
  unknown,
  type Version,
} from './deployers.ts';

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

// Flux uninstalls a HelmRelease with Helm, which goes by the last stored manifest and never looks at a live object.
// Source: helm/helm pkg/action/uninstall.go.

interface StoredManifest {
  records: Item[];
  /** By `inventoryKey`. */
  objects: Map<string, Inventoried & { fate: Fate }>;
}

/** Undefined unless the last revision could be read in full. */
export async function storedManifest(
  reader: Reader,
  { name, namespace, target }: NonNullable<Pruning['release']>,
): Promise<StoredManifest | undefined> {
  if (!NAMESPACE_NAME.test(namespace)) return undefined;
  const secrets = await reader.list(Secrets, namespace);
  const records = (secrets.complete ? secrets.items : []).filter((item) => releaseNameOf(item) === name);
  const last = records.toSorted((a, b) => labelledRevision(a).number - labelledRevision(b).number).at(-1);
  const [record] = last ? seenIn(await getWhole(reader.cluster, last)) : [];
  const release = record && decodeRecord(record.item, record.body);
  if (!release || 'undecodable' in release) return undefined;

  const allowance = newAllowance();
  const objects: StoredManifest['objects'] = new Map();
  for (const document of splitDocuments(release.manifest)) {
    const declared = parseDocument(document, allowance);
    if (!declared) return undefined;
    for (const { group, kind, name, namespace, policy } of declared) {
      const isNamespaced = typeOfKind(reader.discovery, group, kind)?.namespaced;
      const object = {
        group,
        kind,
        name,
        namespace: isNamespaced ? (namespace ?? release.namespace ?? target) : undefined,
      };
      objects.set(inventoryKey(object), { ...object, fate: policyFate(policy, document) });
    }
  }
  return { records, objects };
}

function policyFate(policy: string | undefined, document: string): Fate {
  if (!isKept(policy, false)) return PRUNED;
  return /^items:/m.test(document)
    ? unknown(t`Helm ignores ${RESOURCE_POLICY} on the items of a List`)
    : kept(t`${RESOURCE_POLICY} in the chart says so`);
}

/** What the manifest names, the records, and the CRDs of the chart's `crds/`, which Flux labels. */
export async function releasedObjects(reader: Reader, { item }: Found, stored: StoredManifest): Promise<Reading> {
  const [crds, ...named] = await Promise.all([
    reader.list(Crds),
    ...[...stored.objects.values()].map((object) => findInventoried(reader, object)),
  ]);
  const own = seenIn(crds).filter((crd) => isDeployedBy(crd, item) && !stored.objects.has(keyInInventory(crd)));
  return merge([...named, readingOf([...stored.records, ...own])]);
}

export function releaseFate({ body }: Found, stored: StoredManifest | undefined, item: Item): Fate {
  const declared = stored?.objects.get(keyInInventory(item));
  if (declared) return declared.fate;
  if (releaseNameOf(item)) {
    const keepsHistory = dig(body, 'spec', 'uninstall', 'keepHistory') === true;
    return keepsHistory ? kept(t`it has ${'keepHistory'}`) : PRUNED;
  }
  if (stored) return kept(t`Helm never deletes a chart's ${'crds/'}`);
  const mayStay = is(item, Crds) || RESOURCE_POLICY in item.annotations;
  return mayStay ? unknown(t`Helm goes by the release's stored manifest, which could not be read`) : PRUNED;
}
