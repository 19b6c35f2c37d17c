import { tolerate } from '../../kube/errors.ts';
import { deleteObject } from '../../kube/objects.ts';
import type { ActionOf } from '../../model/action.ts';
import { isAdmission } from '../../model/builtins.ts';
import type { Effect, Session } from '../session.ts';

export async function remove(session: Session, { item, ...options }: ActionOf<'delete'>): Promise<Effect> {
  const existed = await deleteObject(session.kube, item, options).catch(
    options.ifUnchanged ? tolerate(409) : undefined,
  );
  if (isAdmission(item)) session.liftedAt = Date.now();
  return existed === undefined ? 'postponed' : existed ? 'changed' : 'unneeded';
}
