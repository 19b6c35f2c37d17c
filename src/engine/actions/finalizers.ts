import { setTimeout as sleep } from 'node:timers/promises';
import { asApiError } from '../../kube/api/errors.ts';
import { getObject, METADATA, patchObject } from '../../kube/api/requests.ts';
import { marks, Namespaces, specFinalizers } from '../../kube/builtins.ts';
import { type Item, is, stateIn } from '../../kube/objects.ts';
import { t } from '../../text/text.ts';
import { type Action, type ActionContext, Intercepted, patchCurrent, replaceCurrent, updating } from './action.ts';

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

export const unblockOwner = (item: Item, owner: string): Action => ({
  kind: 'unblock-owner',
  ...updating(item),
  async perform({ kube }) {
    const result = await patchCurrent(kube, item, ({ owners }) => ({
      metadata: {
        ownerReferences: owners.map((entry) => (entry.uid === owner ? { ...entry, blockOwnerDeletion: false } : entry)),
      },
    }));
    return result ? 'changed' : 'unneeded';
  },
});

/** Milliseconds between looks. A garbage collector that is awake takes some tens, and one that is not gets a second. */
const PAUSES = [10, 20, 20, 50, 100, 300, 500];
/** However well a long chain goes, what its deletion sets off is inspected again this often. */
const INSPECTION_LASTS = 10_000;

/** After letting an owner go, gives the garbage collector a moment to mark what it owned. */
export const thenAwaitingMark = (action: Action, dependent: Item, inspectedAt: number): Action => ({
  ...action,
  async perform(context) {
    const { kube } = context;
    const outcome = await action.perform(context);
    if (outcome !== 'changed') return outcome;
    // The change is made, so nothing that goes wrong here may hide it.
    await awaitMark(context, dependent).catch(() => undefined);
    return kube.now() - inspectedAt > INSPECTION_LASTS ? 'reinspect' : outcome;
  },
});

async function awaitMark({ kube, observe }: ActionContext, item: Item): Promise<void> {
  for (const pause of PAUSES) {
    await sleep(pause);
    const state = stateIn(item, await getObject(kube, item, METADATA));
    if (state !== 'live') return observe(item, state);
  }
}

/** Any change puts an object back in its controller's queue. It only saves time, so it cannot fail a run. */
export const nudge = (item: Item): Action => ({
  kind: 'nudge',
  ...updating(item),
  wakesAfter: is(item, Namespaces) ? 5000 : 0,
  async perform({ kube }) {
    const patch = { metadata: { annotations: { [marks.nudged]: new Date(kube.now()).toISOString() } } };
    return (await patchObject(kube, item, patch).catch(asApiError)) instanceof Error ? 'unneeded' : 'changed';
  },
});
