import { isDiscovered } from '../../kube/discovery.ts';
import { tolerate } from '../../kube/errors.ts';
import { createObject, deleteObject, getObject, METADATA } from '../../kube/objects.ts';
import type { ActionOf } from '../../model/action.ts';
import { Crds, marks } from '../../model/builtins.ts';
import { is, toItem } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { t } from '../../model/text.ts';
import { poll } from '../poll.ts';
import type { Effect, Session } from '../session.ts';

/** Brings back a vanished namespace or CRD and deletes it at once, so that Kubernetes empties it. */
export async function recreate({ kube, signal }: Session, { ref, manifest }: ActionOf<'recreate'>): Promise<Effect> {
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
}
