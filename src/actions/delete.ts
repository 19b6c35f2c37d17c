import { type DeleteOptions, deleteObject } from '../cluster/delete.ts';
import { tolerate } from '../cluster/errors.ts';
import type { Item } from '../kubernetes/objects.ts';
import { type Action, deleting } from './action.ts';

export const remove = (item: Item, options: DeleteOptions = {}): Action => ({
  kind: 'delete',
  ...deleting(item),
  async perform({ kube, observe }) {
    const deletion = await deleteObject(kube, item, options).catch(options.ifUnchanged ? tolerate(409) : undefined);
    if (deletion?.state) observe(item, deletion.state);
    return deletion?.existed ? 'changed' : 'unneeded';
  },
});
