import { specFinalizers } from '../kubernetes/builtins.ts';
import type { Item } from '../kubernetes/objects.ts';
import { type Action, updating } from './action.ts';
import { replaceCurrent } from './change.ts';

/** Takes one entry off a Namespace's `spec.finalizers`. A patch would report success and change nothing. */
export const finalize = (item: Item, finalizer: string): Action => ({
  kind: 'finalize',
  ...updating(item),
  subresource: 'finalize',
  removes: finalizer,
  async perform({ kube }) {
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
  },
});
