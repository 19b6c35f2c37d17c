import { deleteObject } from '../cluster/delete.ts';
import { isDiscovered } from '../cluster/discovery.ts';
import { tolerate } from '../cluster/errors.ts';
import { createObject, getObject, METADATA } from '../cluster/objects.ts';
import { Crds, marks } from '../kubernetes/builtins.ts';
import { is, type Manifest, type Ref, toItem } from '../kubernetes/objects.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import { type Action, creating } from './action.ts';
import { poll } from './poll.ts';

/** Brings back a vanished namespace or CRD and deletes it at once, so that Kubernetes empties it. */
export const recreate = (ref: Ref, manifest: Manifest): Action => ({
  kind: 'recreate',
  ...creating(ref),
  async perform({ kube, signal }) {
    const read = () => getObject(kube, ref, METADATA);
    const standIn = (await read()) ?? (await createObject(kube, ref, manifest).catch(tolerate(409))) ?? (await read());
    if (!standIn?.metadata.annotations?.[marks.recreated]) {
      throw new Problem(t`Somebody has created a new ${ref.type.kind} ${ref.name}, so it is left alone.`);
    }
    // Kubernetes does not clean up after a CRD that was never established.
    if (is(ref, Crds) && !(await poll(20_000, signal, () => isDiscovered(kube, ref.name)))) {
      throw new Problem(t`The recreated CRD ${ref.name} was not established. Approve again to go on.`);
    }
    await deleteObject(kube, toItem(ref.type, standIn));
    return 'reinspect';
  },
});
