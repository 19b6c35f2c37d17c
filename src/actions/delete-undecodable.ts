import { ApiError, asApiError, tolerate } from '../cluster/errors.ts';
import { getObject, METADATA } from '../cluster/objects.ts';
import { objectPath } from '../cluster/paths.ts';
import type { Ref } from '../kubernetes/objects.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import type { Action } from './action.ts';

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
