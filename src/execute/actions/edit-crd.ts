import { dryRun } from '../../inspect/dry-run.ts';
import { isDiscovered } from '../../kube/discovery.ts';
import { getObject } from '../../kube/objects.ts';
import type { ActionOf } from '../../model/action.ts';
import { dig } from '../../model/objects.ts';
import { replaceCurrent } from '../change.ts';
import { borrow, crdVersion } from '../loans.ts';
import { poll } from '../poll.ts';
import type { Effect, Session } from '../session.ts';

export async function editCrd(session: Session, { item, edits, confirm }: ActionOf<'edit-crd'>): Promise<Effect> {
  const { kube, signal } = session;
  const before = await getObject(kube, item);
  if (before?.metadata.uid !== item.uid) return 'unneeded';
  const noted = edits.map((edit) => ({ ...edit, original: dig(crdVersion(before, edit.version), edit.field) }));
  await borrow(session, { kind: 'crd', name: item.name, uid: item.uid, edits: noted });
  await replaceCurrent(kube, item, (crd) => {
    for (const { version, field, value } of edits) Object.assign(crdVersion(crd, version), { [field]: value });
    return crd;
  });
  await poll(10_000, signal, async () => {
    if (!confirm) return isDiscovered(kube, item.name);
    const { error } = await dryRun(kube, confirm);
    return !error || !!error.gate || error.status === 404;
  });
  // What a newly served type holds has yet to be seen and backed up.
  return confirm ? 'changed' : 'reinspect';
}
