import type { ActionOf } from '../../model/action.ts';
import { Problem } from '../../model/problem.ts';
import { t } from '../../model/text.ts';
import { patchCurrent } from '../change.ts';
import type { Effect, Session } from '../session.ts';

export class Readded extends Problem {}

export async function removeFinalizer(
  { kube }: Session,
  { item, finalizer, repair }: ActionOf<'remove-finalizer'>,
): Promise<Effect> {
  const result = await patchCurrent(kube, item, ({ finalizers }) => {
    if (!finalizers.includes(finalizer)) return undefined;
    const rest = finalizers.filter((name) => name !== finalizer);
    // A made-up value must never be stored, where a controller could act on it.
    return { ...(rest.length ? {} : repair), metadata: { finalizers: rest } };
  });
  if (result?.metadata.finalizers?.includes(finalizer)) {
    throw new Readded(t`Admission put ${finalizer} back on ${item.type.kind} ${item.name}.`);
  }
  return result ? 'changed' : 'unneeded';
}
