import { deleteObject } from '../../kube/objects.ts';
import type { ActionOf } from '../../model/action.ts';
import { isAdmission } from '../../model/builtins.ts';
import type { Effect, Session } from '../session.ts';

export async function remove(session: Session, { item, withoutGrace }: ActionOf<'delete'>): Promise<Effect> {
  const existed = await deleteObject(session.kube, item, { withoutGrace });
  if (isAdmission(item)) session.liftedAt = Date.now();
  return existed ? 'changed' : 'unneeded';
}
