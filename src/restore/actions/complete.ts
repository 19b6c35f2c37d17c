import { type Action, creating } from '../../actions/action.ts';
import { patchCurrent } from '../../actions/change.ts';
import type { Kube } from '../../cluster/client.ts';
import { getObject, METADATA, patchObject } from '../../cluster/objects.ts';
import { flatMapAsync, memoize, uniqueBy } from '../../data/collections.ts';
import { marks } from '../../kubernetes/builtins.ts';
import { type Item, type OwnerReference, type Ref, refKey, toItem } from '../../kubernetes/objects.ts';
import type { Wanted } from '../restore.ts';
import { managedFields } from './managers.ts';

/** An owner as it was saved, and the UID that its name has now. */
type Found = { reference: OwnerReference; uid: string };

/** The last write to a restored object: it gets its owners and field managers, and loses its mark. */
export async function complete(kube: Kube, wanted: Wanted, item: Item, found: Found[]): Promise<void> {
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
