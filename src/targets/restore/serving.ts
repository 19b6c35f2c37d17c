import { type Action, creating } from '../../engine/actions/action.ts';
import { fullName } from '../../engine/phrases.ts';
import { follow, listObjects } from '../../kube/api/list.ts';
import { Pods, trueConditions } from '../../kube/builtins.ts';
import type { Manifest } from '../../kube/objects.ts';
import { t } from '../../text/text.ts';
import type { Server } from './types.ts';

const isReady = (pod: Manifest) =>
  !pod.metadata.deletionTimestamp && trueConditions(pod).some(({ type }) => type === 'Ready');

/** Waits until a Service has a ready pod, for as long as the run may take. */
export const awaitServer = ({ service, selector }: Server): Action => ({
  kind: 'await-server',
  ...creating(service),
  verb: undefined,
  onlyWaits: true,
  async perform({ kube, signal, idle }) {
    const options = { namespace: service.namespace, labelSelector: selector, whole: true };
    // A watch would hide that pods may not be listed.
    if ((await listObjects(kube, Pods, options, isReady)).includes(true)) return 'unneeded';
    await idle(t`a ready pod behind ${fullName(service)}`, async () => {
      const ready = new AbortController();
      await follow(kube, Pods, options, AbortSignal.any([signal, ready.signal]), (pods) => {
        if ([...pods.values()].some(isReady)) ready.abort();
      });
      signal.throwIfAborted();
    });
    return 'changed';
  },
});
