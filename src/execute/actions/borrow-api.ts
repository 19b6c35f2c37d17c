import { deleteObject, getObject } from '../../kube/objects.ts';
import type { ActionOf } from '../../model/action.ts';
import { borrow } from '../loans.ts';
import type { Effect, Session } from '../session.ts';

export async function borrowApi(session: Session, { item }: ActionOf<'borrow-api'>): Promise<Effect> {
  const current = await getObject(session.kube, item);
  if (current?.metadata.uid !== item.uid) return 'unneeded';
  const { name, labels, annotations, ownerReferences, finalizers } = current.metadata;
  const original = { metadata: { name, labels, annotations, ownerReferences, finalizers }, spec: current.spec };
  await borrow(session, { kind: 'api', name, original });
  await deleteObject(session.kube, item);
  return 'changed';
}
