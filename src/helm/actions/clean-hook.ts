import type { Action } from '../../actions/action.ts';
import { unlessProtected } from '../../actions/change.ts';
import { deleteObject } from '../../cluster/delete.ts';
import { getObject, METADATA } from '../../cluster/objects.ts';
import { marks } from '../../kubernetes/builtins.ts';
import type { Item, Ref } from '../../kubernetes/objects.ts';
import { isHelmHook } from '../marks.ts';

/** Deletes a hook's object if it is the inspected one or one that this run made, and is a hook at all. */
export const cleanHook = (ref: Ref, existing?: Item): Action => ({
  kind: 'clean-hook',
  subject: ref,
  verb: 'DELETE',
  updates: [],
  deletes: existing ? [existing] : [],
  borrows: false,
  async perform({ kube }) {
    const found = await getObject(kube, ref, METADATA);
    const item = found && unlessProtected(ref, found);
    const isHook = item && (marks.hook in item.annotations || (item.uid === existing?.uid && isHelmHook(item)));
    return isHook && (await deleteObject(kube, item)).existed ? 'changed' : 'unneeded';
  },
});
