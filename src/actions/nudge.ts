import { asApiError } from '../cluster/errors.ts';
import { patchObject } from '../cluster/objects.ts';
import { marks, Namespaces } from '../kubernetes/builtins.ts';
import { type Item, is } from '../kubernetes/objects.ts';
import { type Action, updating } from './action.ts';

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
