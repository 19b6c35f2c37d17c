import type { ActionOf } from '../../model/action.ts';
import { patchCurrent } from '../change.ts';
import type { Effect, Session } from '../session.ts';

export async function unblockOwner({ kube }: Session, { item, owner }: ActionOf<'unblock-owner'>): Promise<Effect> {
  const result = await patchCurrent(kube, item, ({ owners }) => ({
    metadata: {
      ownerReferences: owners.map((entry) => (entry.uid === owner ? { ...entry, blockOwnerDeletion: false } : entry)),
    },
  }));
  return result ? 'changed' : 'unneeded';
}
