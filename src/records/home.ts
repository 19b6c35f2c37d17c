import { HOME_NAMESPACE } from '../config/rules.ts';
import type { Kube } from '../kube/api/client.ts';
import { tolerate } from '../kube/api/errors.ts';
import { createObject } from '../kube/api/requests.ts';
import { Namespaces } from '../kube/builtins.ts';
import type { Manifest, Ref, ResourceType } from '../kube/objects.ts';

const KIND = 'unstick/kind';
type Kind = 'lock' | 'record' | 'backup' | 'loan' | 'report' | 'turns' | 'ticks';

/** Milliseconds for which the lock, or a run's last sign of life, counts. */
export const LIFETIME = 15_000;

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
