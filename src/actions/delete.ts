import { type DeleteOptions, deleteObject } from '../cluster/delete.ts';
import { tolerate } from '../cluster/errors.ts';
import type { Item } from '../kubernetes/objects.ts';
import { type Action, type ActionContext, deleting, type Outcome, Outdated } from './action.ts';
import { MOST_CONFLICTS, readAgain } from './change.ts';

type Options = Pick<DeleteOptions, 'orphan' | 'withoutGrace'>;

export const remove = (item: Item, options: Options = {}): Action => ({
  kind: 'delete',
  ...deleting(item),
  perform: (context) => deleteAsInspected(context, item, options),
});

/** For what Kubernetes would delete anyway, and may have been told to keep if it has changed. */
export const removeIfUnchanged = (item: Item): Action => ({
  ...remove(item),
  perform: async (context) => (await tryDelete(context, item, {})) ?? 'unneeded',
});

/** Deletes the version that was judged and backed up. For any other, the run has to inspect again. */
async function deleteAsInspected(context: ActionContext, inspected: Item, options: Options): Promise<Outcome> {
  const { kube, acceptsChanges } = context;
  let item = acceptsChanges(inspected) ? await readAgain(kube, inspected) : inspected;
  for (let conflicts = 0; item; conflicts++) {
    const outcome = await tryDelete(context, item, options);
    if (outcome) return outcome;
    item = await readAgain(kube, inspected);
    // Being marked changes an object, and the mark may be from this very request, if its reply was lost.
    const isAccepted = !item || item.deletedAt !== undefined || acceptsChanges(inspected);
    if (!isAccepted || conflicts >= MOST_CONFLICTS) throw new Outdated();
  }
  // It has gone, or another has its name. The reply tells the run which.
  return (await tryDelete(context, inspected, options)) ?? 'unneeded';
}

/** Undefined if the object has changed. */
async function tryDelete({ kube, observe }: ActionContext, item: Item, options: Options): Promise<Outcome | undefined> {
  const deletion = await deleteObject(kube, item, { ...options, ifUnchanged: true }).catch(tolerate(409));
  if (deletion?.state) observe(item, deletion.state);
  return deletion && (deletion.existed ? 'changed' : 'unneeded');
}
