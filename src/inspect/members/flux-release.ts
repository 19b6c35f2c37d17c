import { inventoryKey, isDeployedBy, keyInInventory } from '../../catalogue/gitops.ts';
import { typeOfKind } from '../../cluster/discovery.ts';
import { newAllowance } from '../../config/read-yaml.ts';
import { dig } from '../../data/dig.ts';
import { isKept, parseDocument, RESOURCE_POLICY, splitDocuments } from '../../helm/format/manifest.ts';
import { decodeRecord, labelledRevision } from '../../helm/format/record.ts';
import { releaseNameOf } from '../../helm/marks.ts';
import { Crds, Secrets } from '../../kubernetes/builtins.ts';
import { type Item, is, NAMESPACE_NAME } from '../../kubernetes/objects.ts';
import { type Fate, type Inventoried, kept, PRUNED, type Pruning, unknown } from '../../model/pruning.ts';
import { merge, type Reading, readingOf, seenIn } from '../../model/reading.ts';
import { t } from '../../text/text.ts';
import { findInventoried } from '../reads/inventoried.ts';
import { type Found, getWhole } from '../reads/listing.ts';
import type { Reader } from '../reads/reader.ts';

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
