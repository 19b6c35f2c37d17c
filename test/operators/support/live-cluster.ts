import { setTimeout as sleep } from 'node:timers/promises';
import { configMap, manifest, ownedBy } from '../../support/manifests.ts';
import { until } from '../../support/processes.ts';
import { createAll } from '../../support/scenario.ts';
import { label } from './census.ts';
import { HOLD } from './draw-cluster.ts';

export const labelOf = ({ kind, metadata }) => label({ kind, ...metadata });

/** Waits until Kubernetes has done all that it does for a new object, and gives the nodes of what it made for it. */
async function madeFor(admin, object) {
  const { kind, metadata, spec, type } = object;
  const existing = (wanted) => until(() => admin.get(wanted));
  const dependent = (owner, apiVersion, kind) =>
    until(async () =>
      (await admin.list(apiVersion, kind, metadata.namespace)).find((one) =>
        one.metadata.ownerReferences?.some(({ name }) => name === owner.metadata.name),
      ),
    );
  if (kind === 'Namespace') {
    const account = manifest('v1', 'ServiceAccount', { namespace: metadata.name, name: 'default' });
    return [
      { object: await existing(account) },
      { object: await existing(configMap(metadata.name, 'kube-root-ca.crt')) },
    ];
  }
  if (kind === 'Service' && spec.selector) {
    return [
      { object: await existing(manifest('v1', 'Endpoints', metadata)), follows: object },
      { object: await dependent(object, 'discovery.k8s.io/v1', 'EndpointSlice') },
    ];
  }
  if (kind === 'Deployment') {
    await until(async () => (await admin.get(object)).status.readyReplicas);
    const replicas = await dependent(object, 'apps/v1', 'ReplicaSet');
    return [{ object: replicas }, { object: await dependent(replicas, 'v1', 'Pod') }];
  }
  if (kind === 'PersistentVolumeClaim') await until(async () => (await admin.get(object)).status.phase === 'Bound');
  if (kind === 'Secret' && type) await until(async () => (await admin.get(object)).data.token);
  return [];
}

/** Creates a drawn cluster, and gives its nodes together with those of what Kubernetes has added. */
export async function createCluster(plane, argo, { nodes, app }) {
  const { admin } = plane;
  const objectsOf = (test) => nodes.filter(test).map(({ object }) => object);
  // Kubernetes deletes a token whose account does not exist, so what follows a synced object comes after the sync.
  const isLate = ({ object, follows }) => follows && object.kind !== 'PersistentVolume';
  await createAll(
    plane,
    objectsOf((node) => !node.isSynced && !isLate(node)),
  );
  if (app) {
    const synced = objectsOf(({ isSynced }) => isSynced);
    await argo.deploy(app.object.metadata.name, synced, app.options);
  }
  await createAll(plane, objectsOf(isLate));
  const made = await Promise.all(nodes.map(({ object }) => madeFor(admin, object)));
  for (const { object, owners } of nodes.filter(({ owners }) => owners.length)) {
    const live = await Promise.all(owners.map(admin.get));
    await admin.patch(object, { metadata: { ownerReferences: live.flatMap(ownedBy) } });
  }
  if (app?.unmarked) {
    await admin.patch(app.unmarked, { metadata: { annotations: { 'argocd.argoproj.io/tracking-id': null } } });
  }
  if (app) await argo.refresh(app.object);
  return [...nodes, ...made.flat()];
}

/** The labels of the objects that one of Kubernetes' controllers, or the provisioner, has yet to deal with. */
async function unsettled(admin, nodes) {
  const read = await Promise.all(nodes.map(async (node) => ({ ...node, live: await admin.get(node.object) })));
  const present = read.filter(({ live }) => live);
  const find = (object) => present.find((node) => node.object === object)?.live;
  const uids = new Set(present.map(({ live }) => live.metadata.uid));
  const isInside = ({ live, within }, { object }) =>
    within === object || (object.kind === 'Namespace' && live.metadata.namespace === object.metadata.name);
  const going = present.filter(({ live }) => live.metadata.deletionTimestamp);
  function hasWork(node) {
    const { deletionTimestamp, finalizers = [], ownerReferences = [] } = node.live.metadata;
    if (deletionTimestamp) return finalizers.join() !== HOLD && !present.some((other) => isInside(other, node));
    if (node.follows && !find(node.follows)) return true;
    if (ownerReferences.length && !ownerReferences.some(({ uid }) => uids.has(uid))) return true;
    return going.some((container) => isInside(node, container));
  }
  return present.filter(hasWork).map(({ object }) => labelOf(object));
}

/**
 * Waits until nothing more will go by itself. A pause would not tell that from a slow controller. The objects are not
 * read at one instant, so it takes two looks in a row.
 */
export const untilAtRest = ({ admin }, nodes) =>
  until(async () => {
    for (let look = 0; look < 2; look++) {
      const busy = await unsettled(admin, nodes);
      if (busy.length) throw new Error(`Not at rest: ${busy.join(', ')}`);
    }
    return true;
  });

/** Stands in for a provisioner, which deletes each released volume whose policy is Delete. Returns how to stop it. */
export function playProvisioner({ admin }) {
  let isStopped = false;
  async function pass() {
    for (const volume of await admin.list('v1', 'PersistentVolume')) {
      const isDue = volume.status.phase === 'Released' && volume.spec.persistentVolumeReclaimPolicy === 'Delete';
      if (isDue && !volume.metadata.deletionTimestamp) await admin.delete(volume);
    }
  }
  const loop = (async () => {
    // The next pass makes up for one that fails.
    while (!isStopped) await Promise.allSettled([pass(), sleep(500)]);
  })();
  return () => {
    isStopped = true;
    return loop;
  };
}
