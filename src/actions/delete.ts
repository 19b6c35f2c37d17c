import { tolerate } from '../kube/errors.ts';
import { deleteObject } from '../kube/objects.ts';
import type { Item } from '../model/objects.ts';
import { type Action, deleting } from './action.ts';

export const remove = (item: Item, options: { withoutGrace?: boolean; ifUnchanged?: boolean } = {}): Action => ({
  kind: 'delete',
  ...deleting(item),
  async perform({ kube }) {
    const existed = await deleteObject(kube, item, options).catch(options.ifUnchanged ? tolerate(409) : undefined);
    return existed ? 'changed' : 'unneeded';
  },
});
