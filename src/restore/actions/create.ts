import { type Action, creating } from '../../actions/action.ts';
import { replaceCurrent } from '../../actions/change.ts';
import { poll } from '../../actions/poll.ts';
import type { Kube } from '../../cluster/client.ts';
import { isDiscovered } from '../../cluster/discovery.ts';
import { asApiError, tolerate } from '../../cluster/errors.ts';
import { createObject, getObject, METADATA } from '../../cluster/objects.ts';
import { collectionPath, objectPath } from '../../cluster/paths.ts';
import { Crds, marks } from '../../kubernetes/builtins.ts';
import { servedType } from '../../kubernetes/crd.ts';
import { is, type Manifest, type ResourceType, toItem, typeName } from '../../kubernetes/objects.ts';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import type { Wanted } from '../restore.ts';
import { isBlankAccount, isDefaultAccount } from '../saved/left-out.ts';
import { complete } from './complete.ts';
import { soleManager } from './managers.ts';

/**
 * Creates an object, and never changes one that somebody else has made. One that needs more than a single request
 * carries a mark until the last, so that a later run can tell it from those and finish it.
 */
export const create = (wanted: Wanted): Action => ({
  kind: 'restore',
  ...creating(wanted.ref),
  async perform({ kube, signal }) {
    const { ref, saved, manifest, owners } = wanted;
    const fieldManager = soleManager(wanted);
    const isSimple = fieldManager && manifest.status === undefined && !owners.length && !isDefaultAccount(saved);
    const annotations = { ...manifest.metadata.annotations, [marks.restoring]: saved.metadata.uid ?? '' };
    const body = isSimple ? manifest : { ...manifest, metadata: { ...manifest.metadata, annotations } };

    const live =
      (await createObject(kube, ref, body, { fieldManager }).catch(unlessItExists)) ??
      (await takeOver(kube, wanted, body));
    if (!live) return 'unneeded';
    if (manifest.status !== undefined) await restoreStatus(kube, wanted, live);
    if (!isSimple && !owners.length) await complete(kube, wanted, toItem(ref.type, live), []);
    const defined = is(ref, Crds) && servedType(manifest);
    if (defined && !(await poll(30_000, signal, () => isServed(kube, defined)))) {
      throw new Problem(t`The CRD ${ref.name} was created, but is not established. Restore again once it is.`);
    }
    return 'changed';
  },
});

/** Discovery and the type's own path each follow a new CRD in their own time. */
async function isServed(kube: Kube, type: ResourceType): Promise<boolean> {
  const reply = await kube.text({ path: collectionPath(type), query: { limit: 1 } }).catch(asApiError);
  return (typeof reply === 'string' || reply.status !== 404) && isDiscovered(kube, typeName(type));
}

/** A conflict can also be over a quota's count, and then nothing was created. */
function unlessItExists(error: unknown): undefined {
  if (asApiError(error).raw.reason !== 'AlreadyExists') throw error;
}

/** The object that has the name already, if it is this restore's own or the blank account that Kubernetes makes. */
async function takeOver(kube: Kube, { ref, saved }: Wanted, body: Manifest): Promise<Manifest | undefined> {
  if (isDefaultAccount(saved)) {
    await replaceCurrent(kube, ref, (current) => {
      const { uid, resourceVersion } = current.metadata;
      return isBlankAccount(current) ? { ...body, metadata: { ...body.metadata, uid, resourceVersion } } : undefined;
    });
  }
  const live = await getObject(kube, ref, METADATA);
  return live && live.metadata.annotations?.[marks.restoring] === saved.metadata.uid ? live : undefined;
}

/** A type without the subresource took the status with the rest. A status that somebody has written since is newer. */
async function restoreStatus(kube: Kube, { ref, manifest }: Wanted, { metadata }: Manifest): Promise<void> {
  if (metadata.managedFields?.some(({ subresource }) => subresource === 'status')) return;
  // A merge patch would drop the nulls.
  const body = [
    { op: 'test', path: '/metadata/uid', value: metadata.uid },
    { op: 'add', path: '/status', value: manifest.status },
  ];
  await kube.text({ method: 'PATCH', path: `${objectPath(ref)}/status`, body, accept: METADATA }).catch(tolerate(404));
}
