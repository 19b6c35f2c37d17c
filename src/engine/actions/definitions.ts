import { isDiscovered } from '../../kube/api/discovery.ts';
import { tolerate } from '../../kube/api/errors.ts';
import { createObject, deleteObject, getExact, getObject, METADATA } from '../../kube/api/requests.ts';
import { Crds, crdVersion, marks } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref, toItem } from '../../kube/objects.ts';
import { dig } from '../../text/json.ts';
import { Problem, t } from '../../text/text.ts';
import type { Write } from '../scope.ts';
import { type Action, creating, deleting, poll, replaceCurrent, unlessProtected, updating } from './action.ts';
import { dryRun } from './dry-run.ts';

/** Takes an APIService away, to be recreated when the run ends. */
export const borrowApi = (item: Item): Action => ({
  kind: 'borrow-api',
  ...deleting(item),
  borrows: 'for the run',
  async perform({ kube, borrow }) {
    const current = await getObject(kube, item);
    if (current?.metadata.uid !== item.uid) return 'unneeded';
    unlessProtected(item, current);
    const { name, labels, annotations, ownerReferences, finalizers } = current.metadata;
    const original = { metadata: { name, labels, annotations, ownerReferences, finalizers }, spec: current.spec };
    await borrow({ kind: 'api', name, original });
    await deleteObject(kube, item);
    return 'changed';
  },
});

/** A change to one field of one version of a CRD. */
interface CrdEdit {
  version: string;
  field: 'served' | 'storage' | 'schema';
  value: unknown;
}

/** `confirm` is the write that the edit lets through. Without one, the edit is to have the type served. */
export const editCrd = (item: Item, edits: CrdEdit[], confirm?: Write): Action => ({
  kind: 'edit-crd',
  ...updating(item),
  borrows: edits.some(({ field }) => field === 'schema') ? 'briefly' : 'for the run',
  async perform({ kube, signal, borrow }) {
    const before = await getExact(kube, item);
    if (before?.metadata.uid !== item.uid) return 'unneeded';
    const noted = edits.map((edit) => ({ ...edit, original: dig(crdVersion(before, edit.version), edit.field) }));
    await borrow({ kind: 'crd', name: item.name, uid: item.uid, edits: noted });
    await replaceCurrent(kube, item, (crd) => {
      for (const { version, field, value } of edits) Object.assign(crdVersion(crd, version), { [field]: value });
      return crd;
    });
    await poll(10_000, signal, async () => {
      if (!confirm) return isDiscovered(kube, item.name);
      const { error } = await dryRun(kube, confirm);
      return !error || !!error.interceptor || error.status === 404;
    });
    // What a newly served type holds has yet to be seen and backed up.
    return confirm ? 'changed' : 'reinspect';
  },
});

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
