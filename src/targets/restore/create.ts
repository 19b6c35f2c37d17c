import { isBlankAccount, isDefaultAccount } from '../../backup/saved/left-out.ts';
import { flatMapAsync, memoize, uniqueBy } from '../../collections.ts';
import { type Action, creating, patchCurrent, poll, replaceCurrent } from '../../engine/actions/action.ts';
import type { Kube } from '../../kube/api/client.ts';
import { isDiscovered } from '../../kube/api/discovery.ts';
import { asApiError, tolerate } from '../../kube/api/errors.ts';
import { collectionPath, createObject, getObject, METADATA, objectPath, patchObject } from '../../kube/api/requests.ts';
import { Crds, marks, servedType } from '../../kube/builtins.ts';
import {
  type FieldManager,
  type Item,
  is,
  type Manifest,
  type OwnerReference,
  type Ref,
  type ResourceType,
  refKey,
  toItem,
  typeName,
} from '../../kube/objects.ts';
import { Problem, t } from '../../text/text.ts';
import type { Wanted } from './types.ts';

/**
 * Creates an object, and never changes one that somebody else has made. One that needs more than a single request
 * carries a mark until the last, so that a later run can tell it from those and finish it.
 */
export const create = (wanted: Wanted): Action => ({
  kind: 'restore',
  ...creating(wanted.ref),
  async perform({ kube, signal }) {
    const { ref, saved, owners } = wanted;
    // The copy is parsed once, however often it is read.
    const manifest = { ...wanted.manifest };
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

/** An owner as it was saved, and the UID that its name has now. */
type Found = { reference: OwnerReference; uid: string };

/** The last write to a restored object: it gets its owners and field managers, and loses its mark. */
async function complete(kube: Kube, wanted: Wanted, item: Item, found: Found[]): Promise<void> {
  const metadata = {
    annotations: { [marks.restoring]: null },
    managedFields: managedFields(
      wanted,
      found.map(({ reference, uid }) => [reference.uid, uid]),
    ),
  };
  if (!found.length) return void (await patchObject(kube, item, { metadata }));
  const references = found.map(({ reference, uid }) => ({ ...reference, uid }));
  // A controller may have adopted it meanwhile.
  await patchCurrent(kube, item, ({ owners }) => ({
    metadata: { ...metadata, ownerReferences: uniqueBy([...owners, ...references], ({ uid }) => uid) },
  }));
}

/** Makes the action that ties an object to its owners. Many objects share an owner, which is read once for them all. */
export function adopter(): (wanted: Wanted) => Action {
  const read = memoize(
    (kube: Kube, ref: Ref) => getObject(kube, ref, METADATA),
    (_, ref) => refKey(ref),
  );
  return (wanted) => ({
    kind: 'restore-owners',
    ...creating(wanted.ref),
    verb: 'UPDATE',
    async perform({ kube }) {
      const { ref, saved, owners } = wanted;
      const [live, found] = await Promise.all([
        getObject(kube, ref, METADATA),
        // A reference to an owner that has gone, or is going, would have the object collected at once.
        flatMapAsync(owners, async ({ ref: owner, reference }): Promise<Found[]> => {
          const { uid, deletionTimestamp } = (await read(kube, owner))?.metadata ?? {};
          return uid && !deletionTimestamp ? [{ reference, uid }] : [];
        }),
      ]);
      if (!live || live.metadata.annotations?.[marks.restoring] !== saved.metadata.uid) return 'unneeded';
      await complete(kube, wanted, toItem(ref.type, live), found);
      return 'changed';
    },
  });
}

/** The field managers that come back. Those of a status that does not are left to its controller. */
const managersOf = ({ saved, manifest }: Wanted): FieldManager[] =>
  (saved.metadata.managedFields ?? []).filter(
    ({ manager, subresource }) => manager !== 'unstick' && (subresource !== 'status' || manifest.status !== undefined),
  );

/** A creation gives every field to one manager, as an update. If that is how it was, no second request is needed. */
function soleManager(wanted: Wanted): string | undefined {
  const [first, ...others] = managersOf(wanted);
  return !others.length && first?.operation === 'Update' && !first.subresource ? first.manager : undefined;
}

/**
 * The `managedFields` to write, given each owner's old and new UID. Where none were saved, nobody gets any field but the
 * name, so that the next server-side apply meets no conflict, whoever makes it. An empty list would not do that: the
 * API server then gives all fields to `before-first-apply`.
 */
function managedFields(wanted: Wanted, uids: [string, string][]): FieldManager[] {
  const managers = managersOf(wanted);
  if (managers.length)
    return JSON.parse(uids.reduce((text, [old, now]) => text.replaceAll(old, now), JSON.stringify(managers)));
  const { apiVersion } = wanted.saved;
  const fieldsV1 = { 'f:metadata': { 'f:name': {} } };
  return [{ manager: 'unstick-restore', operation: 'Update', apiVersion, fieldsType: 'FieldsV1', fieldsV1 }];
}
