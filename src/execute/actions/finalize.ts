import type { ActionOf } from '../../model/action.ts';
import { specFinalizers } from '../../model/builtins.ts';
import { replaceCurrent } from '../change.ts';
import type { Effect, Session } from '../session.ts';

/** Takes one entry off a Namespace's `spec.finalizers`. A patch would report success and change nothing. */
export async function finalize({ kube }: Session, { item, finalizer }: ActionOf<'finalize'>): Promise<Effect> {
  const changed = await replaceCurrent(
    kube,
    item,
    (namespace) => {
      const finalizers = specFinalizers(namespace);
      return finalizers.includes(finalizer)
        ? { ...namespace, spec: { finalizers: finalizers.filter((name) => name !== finalizer) } }
        : undefined;
    },
    '/finalize',
  );
  return changed ? 'changed' : 'unneeded';
}
