import { tolerate } from '../cluster/errors.ts';
import { type DeleteOptions, deleteObject } from '../cluster/objects.ts';
import type { Item } from '../kubernetes/objects.ts';
import { type Action, deleting } from './action.ts';

export const remove = (item: Item, options: DeleteOptions = {}): Action => ({
  kind: 'delete',
  ...deleting(item),
  async perform({ kube }) {
    const existed = await deleteObject(kube, item, options).catch(options.ifUnchanged ? tolerate(409) : undefined);
    return existed ? 'changed' : 'unneeded';
  },
});
