import { setTimeout as sleep } from 'node:timers/promises';
import { getObject, METADATA } from '../cluster/objects.ts';
import { type Item, stateIn } from '../kubernetes/objects.ts';
import type { Action, ActionContext } from './action.ts';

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
