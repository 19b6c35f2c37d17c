import type { Kube } from '../../kube/api/client.ts';
import { asApiError } from '../../kube/api/errors.ts';
import { createObject, getExact } from '../../kube/api/requests.ts';
import { type Item, type Manifest, managersOf } from '../../kube/objects.ts';
import { beginTurns } from '../../records/turns.ts';
import { dig } from '../../text/json.ts';
import { Problem, t } from '../../text/text.ts';
import { type Action, deleting, Outdated, replaceCurrent, updating } from './action.ts';
import { remove } from './delete.ts';

// Both actions note first that the controller's turn begins, so that nothing is taken from it even if the run dies.

/** `pending`: the other deletions that the controller goes on with. `turns`: the finalizers that it gets time for. */
interface Repair {
  workload: Item;
  pending: Item[];
  turns: string[];
}

const withReplicas = (workload: Manifest, replicas: number): Manifest => ({
  ...workload,
  spec: { ...(workload.spec as object), replicas },
});

/** Gives a workload that is scaled to zero one replica, until the run ends. */
export const startController = ({ workload, pending, turns }: Repair): Action => ({
  kind: 'start-controller',
  ...updating(workload),
  deletes: pending,
  borrows: 'for the run',
  async perform({ kube, borrow }) {
    const { type, name, namespace = '', uid } = workload;
    await beginTurns(kube, turns);
    await borrow({ kind: 'replica', resource: type.resource, name, namespace, uid });
    await replaceCurrent(kube, workload, (current) =>
      dig(current, 'spec', 'replicas') === 0 ? withReplicas(current, 1) : undefined,
    );
    return 'reinspect';
  },
});

/** If somebody has set the replicas since, theirs is the newer wish. An autoscaler only followed the loan. */
export function scaledBack(workload: Manifest): Manifest | undefined {
  const setters = managersOf(workload, 'f:spec', 'f:replicas');
  const replicas = dig(workload, 'spec', 'replicas');
  // The API server tracks no managers on an object whose list of them has been cleared.
  const isOurs = setters.length
    ? setters.every(({ manager }) => manager === 'unstick' || manager === 'kube-controller-manager')
    : replicas === 1;
  return isOurs && replicas !== 0 ? withReplicas(workload, 0) : undefined;
}

/** Deletes a workload's pods, which it then makes again. Its spec stays as it is, so GitOps has nothing to undo. */
export const restartController = ({ workload, pending, turns }: Repair, pods: [Item, ...Item[]]): Action => ({
  kind: 'restart-controller',
  ...deleting(workload),
  verb: undefined,
  deletes: [...pods, ...pending],
  async perform(context) {
    await requireReplaceable(context.kube, pods[0]);
    await beginTurns(context.kube, turns);
    for (const pod of pods) await remove(pod).perform(context);
    return 'reinspect';
  },
});

/** A pod that admission would no longer let in must not be deleted: the controller would stay down. */
async function requireReplaceable(kube: Kube, pod: Item): Promise<void> {
  const current = await getExact(kube, pod);
  if (current?.metadata.uid !== pod.uid) throw new Outdated();
  const { labels, annotations, ownerReferences } = current.metadata;
  const metadata = { generateName: 'unstick-probe-', labels, annotations, ownerReferences };
  // Admission fills these in, and refuses a pod that comes with them.
  const filled = {
    nodeName: undefined,
    priority: undefined,
    preemptionPolicy: undefined,
    ephemeralContainers: undefined,
  };
  const copy = { metadata, spec: { ...(current.spec as object), ...filled } };
  const refusal = await createObject(kube, pod, copy, { dryRun: true }).catch(asApiError);
  // The pod that goes makes room in a quota.
  if (refusal instanceof Error && !refusal.raw.message.includes('exceeded quota')) {
    throw new Problem(t`Pod ${pod.name} was left running, since a new one would be refused: ${refusal.summary}`);
  }
}
