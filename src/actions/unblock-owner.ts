import type { Item } from '../kubernetes/objects.ts';
import { type Action, updating } from './action.ts';
import { patchCurrent } from './change.ts';

export const unblockOwner = (item: Item, owner: string): Action => ({
  kind: 'unblock-owner',
  ...updating(item),
  async perform({ kube }) {
    const result = await patchCurrent(kube, item, ({ owners }) => ({
      metadata: {
        ownerReferences: owners.map((entry) => (entry.uid === owner ? { ...entry, blockOwnerDeletion: false } : entry)),
      },
    }));
    return result ? 'changed' : 'unneeded';
  },
});
