import { deleteObject } from '../cluster/delete.ts';
import { getObject } from '../cluster/objects.ts';
import type { Item } from '../kubernetes/objects.ts';
import { type Action, deleting } from './action.ts';
import { unlessProtected } from './change.ts';

/** Takes an APIService away, to be recreated when the run ends. */
export const borrowApi = (item: Item): Action => ({
  kind: 'borrow-api',
  ...deleting(item),
  borrows: 'for the run',
  async perform({ kube, borrow }) {
    const current = await getObject(kube, item);
    if (current?.metadata.uid !== item.uid) return 'unneeded';
    unlessProtected(item, current);
    const { name, labels, annotations, ownerReferences, finalizers } = current.metadata;
    const original = { metadata: { name, labels, annotations, ownerReferences, finalizers }, spec: current.spec };
    await borrow({ kind: 'api', name, original });
    await deleteObject(kube, item);
    return 'changed';
  },
});
