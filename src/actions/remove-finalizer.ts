import type { Item } from '../kubernetes/objects.ts';
import { t } from '../text/text.ts';
import { type Action, Intercepted, updating } from './action.ts';
import { patchCurrent } from './change.ts';

/** `repair` mends fields that fail the schema, in the same patch. */
export const removeFinalizer = (item: Item, finalizer: string, repair?: object): Action => ({
  kind: 'remove-finalizer',
  ...updating(item),
  removes: finalizer,
  async perform({ kube }) {
    const result = await patchCurrent(kube, item, ({ finalizers }) => {
      if (!finalizers.includes(finalizer)) return undefined;
      const rest = finalizers.filter((name) => name !== finalizer);
      // A made-up value must never be stored, where a controller could act on it.
      return { ...(rest.length ? {} : repair), metadata: { finalizers: rest } };
    });
    if (result?.metadata.finalizers?.includes(finalizer)) {
      throw new Intercepted(t`Admission put ${finalizer} back on ${item.type.kind} ${item.name}.`);
    }
    return result ? 'changed' : 'unneeded';
  },
});
