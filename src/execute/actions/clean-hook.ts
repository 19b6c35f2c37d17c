import { deleteObject, getObject, METADATA } from '../../kube/objects.ts';
import type { ActionOf } from '../../model/action.ts';
import { marks } from '../../model/builtins.ts';
import { toItem } from '../../model/objects.ts';
import type { Effect, Session } from '../session.ts';

/** Deletes a hook's object if it is the inspected one or one that this run made, and is a hook at all. */
export async function cleanHook({ kube }: Session, { ref, existing }: ActionOf<'clean-hook'>): Promise<Effect> {
  const found = await getObject(kube, ref, METADATA);
  const item = found && toItem(ref.type, found);
  const isHook =
    item && (marks.hook in item.annotations || (item.uid === existing?.uid && 'helm.sh/hook' in item.annotations));
  return isHook && (await deleteObject(kube, item)) ? 'changed' : 'unneeded';
}
