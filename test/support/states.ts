import { crd, deployment, kettle, manifest, namespace, secret, uniqueName } from './manifests.ts';
import { until } from './processes.ts';

/** Two Kettles whose operator is gone, and a bystander in a namespace whose name starts with the target's. */
export async function kettleNamespace({ admin }, name = uniqueName(), group = `${name}.example.test`) {
  const neighbour = `${name}-prod`;
  await Promise.all([namespace(name), namespace(neighbour), crd(group)].map((object) => admin.create(object)));
  const [one, two, bystander] = await Promise.all(
    [kettle(group, name, 'one'), kettle(group, name, 'two'), kettle(group, neighbour, 'other')].map((object) =>
      admin.create(object),
    ),
  );
  return { name, group, neighbour, one, two, bystander };
}

/** Asks for the namespace's deletion and waits until its controller has marked the given object, and ended that pass. */
export async function terminate({ admin }, name, marked) {
  await admin.delete(namespace(name));
  if (!marked) return;
  await until(async () => (await admin.get(marked)).metadata.deletionTimestamp);
  await until(async () => (await admin.get(namespace(name))).status.conditions);
}

/** A namespace in Terminating that only unstick can finish. */
export async function operatorGone(plane, ...names) {
  const state = await kettleNamespace(plane, ...names);
  await terminate(plane, state.name, state.two);
  return state;
}

/** The namespace's keys in etcd, its own included. */
export const keysOf = async (plane, name) =>
  (await plane.etcdKeys()).filter((key) => key.includes(`/${name}/`) || key === `/registry/namespaces/${name}`);

/** A workload's pod, made ready by hand since there is no kubelet. */
export async function makeReady({ admin }, namespace, app) {
  const pod = await until(async () =>
    (await admin.list('v1', 'Pod', namespace)).find((p) => p.metadata.labels?.app === app),
  );
  await admin.patch(pod, { status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } }, '/status');
}

/** A Kettle that is being deleted, in a namespace that is not. */
export async function heldKettle(plane) {
  const state = await kettleNamespace(plane);
  await plane.admin.delete(state.one);
  return { ...state, words: `kettles.${state.group} one -n ${state.name}` };
}

/** Binds a ClusterRole to a subject, in one namespace or cluster-wide. Given rules, it creates the role too. */
export async function bind({ admin }, { role, rules, subject, boundIn }) {
  const rbac = 'rbac.authorization.k8s.io';
  if (rules) await admin.create(manifest(`${rbac}/v1`, 'ClusterRole', { name: role }, { rules }));
  return admin.create(
    manifest(
      `${rbac}/v1`,
      boundIn ? 'RoleBinding' : 'ClusterRoleBinding',
      { name: uniqueName('binding'), namespace: boundIn },
      { roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: role }, subjects: [subject] },
    ),
  );
}

/** An operator for a group's types: its role, its binding (in one namespace, or cluster-wide) and its Deployment. */
export async function operator(plane, { group, namespace, name, replicas = 1, ready = replicas > 0, ...grant }) {
  await bind(plane, {
    role: `${namespace}-${name}`,
    rules: [{ apiGroups: [group], resources: ['*'], verbs: ['*'] }],
    subject: { kind: 'ServiceAccount', name, namespace },
    ...grant,
  });
  const created = await plane.admin.create(deployment(namespace, name, replicas, { serviceAccountName: name }));
  if (ready) await makeReady(plane, namespace, name);
  return created;
}

/** A live namespace that holds an operator and one of its Kettles. */
export async function selfOperated(plane, name = uniqueName(), group = `${name}.example.test`) {
  await Promise.all([namespace(name), crd(group)].map((object) => plane.admin.create(object)));
  const workload = await operator(plane, { group, namespace: name, name: 'kettle-operator' });
  return { name, group, workload, held: await plane.admin.create(kettle(group, name, 'one')) };
}

/** Plays the operator of one object: once that is marked, it cleans up. Gives what was still live of `needed` by then. */
export async function cleanUp({ admin }, held, needed) {
  await until(async () => (await admin.get(held)).metadata.deletionTimestamp);
  const found = await Promise.all(needed.map((object) => admin.get(object)));
  await admin.patch(held, { metadata: { finalizers: null } });
  return found.filter((object) => object && !object.metadata.deletionTimestamp).map(({ kind }) => kind);
}

/** A ChaosBlade in Destroying, whose running operator cannot stop its CPU experiment; and a second one that is fine. */
export async function chaosExperiment(plane, name = 'cpu-load') {
  const { admin } = plane;
  const group = 'chaosblade.io';
  const names = { plural: 'chaosblades', singular: 'chaosblade', kind: 'ChaosBlade', shortNames: ['blade'] };
  await admin.create(crd(group, 'ChaosBlade', { scope: 'Cluster', names }));
  await admin.create(namespace('chaosblade'));
  await operator(plane, { group, namespace: 'chaosblade', name: 'chaosblade-operator' });
  const experiment = { scope: 'node', target: 'cpu', action: 'fullload' };
  const [blade, other] = await Promise.all(
    [name, `${name}-other`].map((name) =>
      admin.create(
        manifest(
          `${group}/v1`,
          'ChaosBlade',
          { name, finalizers: [`finalizer.${group}`] },
          { spec: { experiments: [experiment] } },
        ),
      ),
    ),
  );
  await admin.delete(blade);
  const failure = { state: 'Error', success: false };
  const onNode = {
    id: '5be1c0ffee0042aa',
    kind: 'node',
    nodeName: 'worker-7',
    error: 'kill: bad process id\n exit status 1',
  };
  await admin.patch(blade, {
    status: {
      phase: 'Destroying',
      expStatuses: [{ ...experiment, ...failure, resStatuses: [{ ...onNode, ...failure }] }],
    },
  });
  return { name, blade, other };
}

/** A volume and its claim `data`, bound. */
export async function boundVolume(
  { admin },
  name,
  policy = 'Retain',
  suffix = '',
  more = {},
  { driver = 'disks.example.test', volumeHandle = `vol-${name}${suffix}` } = {},
) {
  const common = { storageClassName: '', accessModes: ['ReadWriteOnce'] };
  const volume = await admin.create(
    manifest(
      'v1',
      'PersistentVolume',
      { name: `${name}-disk${suffix}`, annotations: { 'pv.kubernetes.io/provisioned-by': driver } },
      {
        spec: {
          ...common,
          capacity: { storage: '1Mi' },
          persistentVolumeReclaimPolicy: policy,
          claimRef: { namespace: name, name: `data${suffix}` },
          csi: { driver, volumeHandle },
        },
      },
    ),
  );
  const spec = { ...common, volumeName: volume.metadata.name, resources: { requests: { storage: '1Mi' } }, ...more };
  const claim = await admin.create(
    manifest('v1', 'PersistentVolumeClaim', { name: `data${suffix}`, namespace: name }, { spec }),
  );
  await until(async () => (await admin.get(claim)).status.phase === 'Bound');
  return { volume, claim };
}

/** A VolumeSnapshot `nightly` and its content. The CRDs stand in for the snapshotter's. */
export async function snapshotOf({ admin }, name, deletionPolicy) {
  const group = 'snapshot.storage.k8s.io';
  for (const [kind, scope] of [
    ['VolumeSnapshot', 'Namespaced'],
    ['VolumeSnapshotContent', 'Cluster'],
  ]) {
    const definition = crd(group, kind, { scope });
    definition.metadata.annotations = { 'api-approved.kubernetes.io': 'unapproved' };
    await admin.create(definition).catch((error) => error.status === 409 || Promise.reject(error));
  }
  const snapshot = await admin.create(manifest(`${group}/v1`, 'VolumeSnapshot', { namespace: name, name: 'nightly' }));
  const volumeSnapshotRef = { namespace: name, name: 'nightly', uid: snapshot.metadata.uid };
  const content = await admin.create(
    manifest(
      `${group}/v1`,
      'VolumeSnapshotContent',
      { name: `${name}-nightly` },
      { spec: { deletionPolicy, volumeSnapshotRef } },
    ),
  );
  return { snapshot, content };
}

/** The popular fix that strands everything: emptying a namespace's finalizers through `/finalize`. */
export const forceFinalize = ({ admin }, name) =>
  admin.send('PUT', `/api/v1/namespaces/${name}/finalize`, { ...namespace(name), spec: { finalizers: [] } });

/** A Terminating namespace with a Secret that is encrypted under a key which the API server does not have. */
export async function undecryptableSecret(plane, name = uniqueName()) {
  const key = `/registry/secrets/${name}/sealed`;
  const value = 'k8s:enc:aescbc:v1:lost-key:not-real-ciphertext';
  await plane.admin.create(namespace(name));
  await plane.admin.create(secret(name, 'sealed'));
  await plane.etcdctl(['put', key, value]);
  await until(() =>
    plane.admin.list('v1', 'Secret', name).then(
      () => false,
      () => true,
    ),
  );
  await plane.admin.delete(namespace(name));
  return { name, key, value };
}
