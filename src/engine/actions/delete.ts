import { ApiError, asApiError, tolerate } from '../../kube/api/errors.ts';
import { type DeleteOptions, deleteObject, getObject, METADATA, objectPath } from '../../kube/api/requests.ts';
import { isContainer, Namespaces } from '../../kube/builtins.ts';
import { parseKey } from '../../kube/etcd-keys.ts';
import { type Item, is, type Ref } from '../../kube/objects.ts';
import { list, Problem, t } from '../../text/text.ts';
import {
  type Action,
  type ActionContext,
  deleting,
  MOST_CONFLICTS,
  type Outcome,
  Outdated,
  poll,
  readAgain,
} from './action.ts';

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

/** Deletes one etcd key at one revision. A Namespace's or a CRD's must have nothing left under it. */
export const deleteKey = (ref: Ref | Item, key: string, revision: string): Action => ({
  kind: 'delete-key',
  subject: ref,
  verb: undefined,
  updates: [],
  deletes: 'uid' in ref ? [ref] : [],
  borrows: false,
  key: { key, revision },
  async perform({ cluster, kube, signal }) {
    const etcd = await cluster.etcd();
    if (!etcd || etcd instanceof Problem) throw etcd ?? new Problem(t`No access to etcd is configured.`);
    if (isContainer(ref)) {
      const under = (await etcd.keys(`${cluster.etcdPrefix}/`)).filter((other) => {
        const { namespace, custom } = parseKey(cluster.etcdPrefix, other);
        return (is(ref, Namespaces) ? namespace : custom) === ref.name;
      });
      if (under.length) throw new Problem(t`Deleting ${key} would strand ${list(under)}, so it stays.`);
    }
    const deleted = await etcd.deleteKey(key, revision);
    if (await etcd.get(key)) throw new Problem(t`${key} has changed since it was approved, so it stays.`);
    const seenGone = async () => (await getObject(kube, ref, METADATA).catch(asApiError)) === undefined;
    if (!(await poll(10_000, signal, seenGone)))
      throw new Problem(t`${key} is deleted, but the API server does not confirm it.`);
    return deleted ? 'changed' : 'unneeded';
  },
});

/**
 * Has the API server delete a value that it cannot read. The request can carry no precondition. In its place, a server
 * that knows the option refuses it for any object that it can read.
 */
export const deleteUndecodable = (ref: Ref): Action => ({
  kind: 'delete-undecodable',
  subject: ref,
  verb: undefined,
  updates: [],
  deletes: [],
  borrows: false,
  async perform({ kube }) {
    // A server that does not know the option would ignore it, and delete as usual.
    const found = await getObject(kube, ref, METADATA).catch(asApiError);
    if (!found) return 'reinspect';
    if (!(found instanceof ApiError))
      throw new Problem(t`${ref.type.kind} ${ref.name} can be read again, so it stays.`);
    if (!found.corruptKeys.length) throw found;
    const body = { ignoreStoreReadErrorWithClusterBreakingPotential: true };
    await kube.text({ method: 'DELETE', path: objectPath(ref), body }).catch(tolerate(404));
    // The others of its type can be listed now, and have yet to be seen and backed up.
    return 'reinspect';
  },
});
