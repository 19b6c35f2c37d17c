import type { Kube } from '../cluster/client.ts';
import { tolerate } from '../cluster/errors.ts';
import { createObject, deleteObject, listObjects } from '../cluster/objects.ts';
import { flatMapAsync } from '../data/collections.ts';
import { ConfigMaps, Namespaces, Secrets } from '../kubernetes/builtins.ts';
import { type Manifest, type Ref, type ResourceType, toItem } from '../kubernetes/objects.ts';
import { HOME_NAMESPACE } from '../model/rules.ts';

const KIND = 'unstick/kind';
type Kind = 'lock' | 'record' | 'backup' | 'loan';

/** Milliseconds for which the lock, or a run's last sign of life, counts. */
export const LIFETIME = 15_000;

const DAY = 86_400_000;
const retention = [
  { type: Secrets, kind: 'backup', age: 30 * DAY },
  { type: ConfigMaps, kind: 'record', age: 400 * DAY },
] as const;

export const atHome = (type: ResourceType, name: string): Ref => ({ type, name, namespace: HOME_NAMESPACE });

export const ofKind = (kind: Kind) => ({ namespace: HOME_NAMESPACE, labelSelector: `${KIND}=${kind}` });

export const homeMetadata = (ref: Ref, kind: Kind, rest: Partial<Manifest['metadata']> = {}): Manifest['metadata'] => ({
  name: ref.name,
  labels: { [KIND]: kind },
  ...rest,
});

/** Creates one of unstick's own objects, and its namespace first if need be. */
export async function createAtHome(kube: Kube, ref: Ref, manifest: Manifest): Promise<Manifest> {
  const created = await createObject(kube, ref, manifest).catch(tolerate(404));
  if (created) return created;
  await createObject(kube, { type: Namespaces, name: HOME_NAMESPACE }, { metadata: { name: HOME_NAMESPACE } }).catch(
    tolerate(409),
  );
  return createObject(kube, ref, manifest);
}

/** Deletes expired backups and records. What fails now is tried again by the next run. */
export async function prune(kube: Kube): Promise<void> {
  const expired = flatMapAsync(retention, async ({ type, kind, age }) => {
    const items = await listObjects(kube, type, ofKind(kind), (manifest) => toItem(type, manifest));
    return items.filter(({ createdAt }) => kube.now() - createdAt > age);
  });
  await Promise.allSettled([expired.then((items) => Promise.all(items.map((item) => deleteObject(kube, item))))]);
}
