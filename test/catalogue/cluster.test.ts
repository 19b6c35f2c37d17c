import { expect, test } from 'vitest';
import { backupYaml } from '../../src/backup/print.ts';
import { linkedBy } from '../../src/engine/graph/edges/catalogued.ts';
import { toItem } from '../../src/kube/objects.ts';
import { createReader } from '../../src/kube/reader/reader.ts';
import { checkCluster } from '../../src/scan/health.ts';
import { approvalOf, engine, said, stepsOf } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { configMap, crd, kettle, manifest, namespace, pod, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { bind, boundVolume, makeReady, operator, snapshotOf } from '../support/states.ts';

const plane = sharedPlane();

/** Deletes objects that their finalizers then keep. */
async function held(...objects) {
  const created = await createAll(plane, objects);
  for (const object of created) await plane.admin.delete(object);
  return created;
}

test.concurrent('a guard needs --force while something uses the object, and users that go too go first', async () => {
  const name = uniqueName();
  const group = 'gateway.networking.k8s.io';
  const guard = `gateway-exists-finalizer.${group}`;
  const names = { plural: 'gatewayclasses', kind: 'GatewayClass' };
  const definitions = [crd(group, names.kind, { scope: 'Cluster', names }), crd(group, 'Gateway')].map(
    (definition) => ({
      ...definition,
      metadata: {
        name: `${definition.spec.names.plural}.${group}`,
        annotations: { 'api-approved.kubernetes.io': 'unapproved' },
      },
    }),
  );
  const gateway = (on) =>
    manifest(`${group}/v1`, 'Gateway', { name: on, namespace: name }, { spec: { gatewayClassName: on } });
  const [, , , user] = await createAll(plane, namespace(name), definitions, gateway('edge'), gateway('old'));
  const [edge, old] = await held(
    ...['edge', 'old', 'idle'].map((each) =>
      manifest(`${group}/v1`, 'GatewayClass', { name: each, finalizers: [guard] }),
    ),
  );

  const idle = await plane.unstick.plan('gatewayclass idle');
  expect([stepsOf(idle), idle.leftovers]).toEqual([[`remove ${guard} from GatewayClass idle`], []]);

  for (const [path, reason] of [
    ['/gateways', `Something may still use it: gateways.${group} cannot be read`],
    ['/configmaps/operators', 'which may describe your own operators, cannot be read'],
  ]) {
    const proxy = await startFaultProxy(plane, (call) => call.path.endsWith(path) && { status: 403 });
    const blind = await engine(plane, { kubeconfig: proxy.kubeconfig }).plan('gatewayclass idle').finally(proxy.stop);
    expect(said(blind.causes)).toContain(reason);
    expect(blind.steps.filter(({ needs }) => !needs.includes('force'))).toEqual([]);
  }

  const used = await plane.unstick.apply('gatewayclass edge');
  expect(said(used.plan.causes[0].summary)).toContain(`is gone. Gateway ${name}/edge still uses it`);
  expect(stepsOf(used.plan)).toEqual([`[force] remove ${guard} from GatewayClass edge`]);
  expect(used.attempt.outcome).toBe('blocked');
  expect((await plane.unstick.apply('gatewayclass edge', ['force'])).attempt.outcome).toBe('done');
  expect(await plane.admin.get(edge)).toBeUndefined();
  await expectUntouched(plane, user);

  const both = `gatewayclass/old gateway/old -n ${name}`;
  const unapproved = await plane.unstick.apply(both);
  expect(stepsOf(unapproved.plan)).toContain(`remove ${guard} from GatewayClass old`);
  expect(unapproved.attempt.outcome).toBe('blocked');
  expect((await plane.admin.get(old)).metadata.finalizers).toEqual([guard]);
  expect((await plane.unstick.apply(both, ['delete'])).attempt.outcome).toBe('done');
});

test.concurrent('only what the controller would have deleted is a thing to do', async () => {
  const name = uniqueName();
  const group = `${name}.upbound.io`;
  const database = (id, policy) => {
    const object = kettle(group, name, id, ['finalizer.managedresource.crossplane.io'], {
      managementPolicies: [policy],
    });
    return { ...object, metadata: { ...object.metadata, annotations: { 'crossplane.io/external-name': `${id}-db` } } };
  };
  await createAll(plane, namespace(name), crd(group));
  await held(database('ours', '*'), database('theirs', 'Observe'));
  const { leftovers } = await plane.unstick.plan(`kettles.${group} --all -n ${name}`);
  expect(leftovers.map(({ followUp, text }) => [followUp, said(text)])).toEqual([
    [true, expect.stringMatching(/external name ours-db.*Delete it at the provider/)],
    [false, expect.stringMatching(/^What Kettle theirs stands for stays on purpose: .*spec.managementPolicies/)],
  ]);
});

test.concurrent('without a row, each object shows the identifiers in its status', async () => {
  const name = uniqueName();
  const group = `${name}.example.test`;
  await createAll(plane, namespace(name), crd(group));
  const ids = Array.from({ length: 10 }, (_, index) => `q-${index}`);
  await held(...ids.map((id) => ({ ...kettle(group, name, id), status: { queueId: id } })));
  const { leftovers } = await plane.unstick.plan(`kettles.${group} --all -n ${name}`);
  expect(leftovers.map(({ text }) => /\(queueId (.*?)\)/.exec(said(text))?.[1])).toEqual(ids);
});

test.concurrent('every form of link finds its objects', async () => {
  const name = uniqueName();
  const group = `${name}.example.test`;
  const references = [
    { apiVersion: 'v1', kind: 'ConfigMap', name: 'plain' },
    { apiGroup: group, kind: 'Kettle', name: 'away', namespace: 'default' },
  ];
  const [, , body] = await createAll(
    plane,
    namespace(name),
    crd(group),
    kettle(group, name, 'top', [], { map: 'labelled', references }),
  );
  const ownerReferences = [{ apiVersion: body.apiVersion, kind: 'Kettle', name: 'top', uid: body.metadata.uid }];
  await createAll(
    plane,
    configMap(name, 'plain'),
    configMap(name, 'labelled', { labels: { 'a.test/for': 'top' } }),
    configMap(name, 'child', { ownerReferences }),
    kettle(group, name, 'hot', [], { on: [{ name: 'top' }], hot: true }),
    kettle(group, name, 'cold', [], { on: [{ name: 'top' }], keyed: { 'Kettle/top': 1 } }),
    kettle(group, 'default', 'away', [], { on: [{ name: 'top' }] }),
  );
  const on = { type: 'kettles.{group}', field: 'spec.on.*.name' };
  const isHot = [{ field: 'spec.hot', is: [true] }];
  await plane.unstick.using(async (cluster) => {
    const reader = await createReader(cluster);
    const item = toItem(reader.served(`kettles.${group}`), body);
    for (const [link, expected] of [
      [on, ['cold', 'hot']],
      [{ ...on, anyNamespace: true }, ['away', 'cold', 'hot']],
      [{ ...on, where: isHot }, ['hot']],
      [{ ...on, onlyIf: isHot }, []],
      [{ ...on, field: 'spec.keyed', equals: '{kind}/{name}' }, ['cold']],
      [{ type: on.type }, ['cold', 'hot']],
      [{ type: 'configmaps', field: 'metadata.labels.a.test/for' }, ['labelled']],
      [{ type: 'configmaps', owned: true }, ['child']],
      [{ type: 'configmaps', namedIn: 'spec.map' }, ['labelled']],
      [{ namedIn: 'spec.references.*' }, ['away', 'plain']],
      [{ type: 'absents.example.test' }, []],
    ]) {
      const { items } = await linkedBy(reader, [link], item, body);
      expect(items.map((found) => found.name).sort(), JSON.stringify(link)).toEqual(expected);
    }
    expect((await linkedBy(reader, [{ namedIn: 'spec.references.*' }], item)).complete).toBe(false);
  });
});

test.concurrent("a volume's storage is left to Kubernetes until it has failed to delete it", async () => {
  const name = uniqueName();
  const spec = {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    persistentVolumeReclaimPolicy: 'Delete',
    nfs: { server: 'files.invalid', path: '/data' },
    claimRef: { namespace: 'default', name, uid: name },
  };
  const [volume] = await createAll(
    plane,
    manifest('v1', 'PersistentVolume', { name, finalizers: ['kubernetes.io/pv-controller'] }, { spec }),
  );
  await until(async () => (await plane.admin.get(volume)).status.phase === 'Failed');
  await plane.admin.delete(volume);
  const { plan, attempt } = await plane.unstick.apply(`pv ${name}`, ['force']);
  expect(said(plan.causes)).toContain('kubernetes.io/pv-controller, which waits for its storage to be deleted');
  expect(stepsOf(plan)).toEqual([
    `[force] remove kubernetes.io/pv-controller from PersistentVolume ${name}, leaving the storage`,
  ]);
  expect([attempt.outcome, said(attempt.leftovers)]).toEqual(['done', expect.stringContaining('its data stays')]);
});

test.concurrent.each([
  ['lacks', ['external-attacher/disks-example-test'], true],
  ['has', ['external-provisioner.volume.kubernetes.io/finalizer'], false],
])("a volume that is deleted before its claim and %s its provisioner's finalizer", async (_, finalizers, stays) => {
  const [name] = await inNamespace(plane);
  const { volume } = await boundVolume(plane, name, 'Delete');
  await plane.admin.patch(volume, { metadata: { finalizers: ['kubernetes.io/pv-protection', ...finalizers] } });
  const words = `pvc data -n ${name}`;
  const destroyed = 'The data on 1 volume is destroyed';
  expect(said((await plane.unstick.plan(words)).cautions)).toContain(destroyed);

  await plane.admin.delete(volume);
  const { plan, attempt } = await plane.unstick.apply(words, ['delete']);
  expect(attempt.outcome).toBe('done');
  expect(plan.impact.data).toHaveLength(1);
  expect(said(plan.notes).includes('the disk may stay')).toBe(stays);
  expect(said(attempt.leftovers).includes(`The disk vol-${name} of volume`)).toBe(stays);
  if (stays) expect(said(plan.cautions)).not.toContain(destroyed);
});

test.concurrent('a restored claim is rid of the finalizer of a snapshot that has gone, and keeps others', async () => {
  const [name] = await inNamespace(plane);
  const { claim } = await boundVolume(plane, name);
  const finalizers = ['snapshot.storage.kubernetes.io/pvc-as-source-protection', `${name}.example.test/mine`];
  await plane.admin.patch(claim, { metadata: { finalizers } });
  await plane.admin.delete(claim);
  const approval = approvalOf(await plane.unstick.plan(`pvc data -n ${name}`), ['force']);
  expect((await plane.unstick.run(approval)).attempt.outcome).toBe('done');

  const { id } = approval.ticket;
  const yaml = await plane.unstick.using((cluster) => backupYaml(cluster, id));
  expect(finalizers.map((one) => yaml.includes(one))).toEqual([false, true]);
  expect((await plane.unstick.apply(`restore ${id}`)).attempt.outcome).toBe('done');
  const restored = (await plane.admin.get(claim)).metadata.finalizers;
  expect(finalizers.map((one) => restored.includes(one))).toEqual([false, true]);
});

/** The verdict on an object's one finalizer, and the workloads that it is about. */
async function controllerOf(words) {
  const { verdict, workloads } = (await plane.unstick.plan(words)).causes.find((one) => one.controller).controller;
  return [verdict, ...workloads.map(({ name }) => name)];
}

test.concurrent('a Postgres pod cleans up after its databases, and the operator only once that has gone', async () => {
  const [name] = await inNamespace(plane);
  const group = 'postgresql.cnpg.io';
  const rules = [{ apiGroups: [group], resources: ['databases', 'databases/status'], verbs: ['get', 'update'] }];
  const containers = [{ name: 'postgres', image: 'none.invalid/postgresql', command: ['/controller/manager'] }];
  const labels = { app: 'orders' };
  const [, , postgres] = await createAll(
    plane,
    crd(group, 'Database'),
    manifest('v1', 'ServiceAccount', { namespace: name, name: 'orders' }),
    pod(name, 'orders-1', { containers, serviceAccountName: 'orders' }, { labels }),
  );
  const subject = { kind: 'ServiceAccount', name: 'orders', namespace: name };
  await bind(plane, { role: name, rules, subject, boundIn: name });
  await makeReady(plane, name, 'orders');
  await operator(plane, { group, namespace: name, name: 'cnpg-controller-manager', replicas: 0 });
  await held(
    manifest(`${group}/v1`, 'Database', { namespace: name, name: 'a', finalizers: ['cnpg.io/deleteDatabase'] }),
  );

  const words = `databases.${group} a -n ${name}`;
  expect(await controllerOf(words)).toEqual(['running', 'orders-1']);
  await plane.admin.delete(postgres);
  expect(await controllerOf(words)).toEqual(['scaled to zero', 'cnpg-controller-manager']);
});

test.concurrent("the snapshotter is found in a driver's pod, and not taken for the snapshot controller", async () => {
  const [name] = await inNamespace(plane);
  const { content } = await snapshotOf(plane, name, 'Delete');
  const finalizers = ['snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection'];
  await plane.admin.patch(content, { metadata: { finalizers } });
  await plane.admin.delete(content);
  const grant = { group: 'snapshot.storage.k8s.io', namespace: name };
  await operator(plane, { ...grant, name: 'snapshot-controller' });
  const driver = await operator(plane, { ...grant, name: 'disk-csi-controller', replicas: 0 });
  const containers = ['driver', 'csi-snapshotter'].map((one) => ({ name: one, image: `none.invalid/${one}` }));
  await plane.admin.patch(driver, { spec: { template: { spec: { containers } } } });
  const words = `volumesnapshotcontent ${content.metadata.name}`;
  expect(await controllerOf(words)).toEqual(['scaled to zero', 'disk-csi-controller']);
});

// These change the one ConfigMap that every plan reads, so they run alone.
async function withRows(yaml, work) {
  await plane.admin.create(namespace('unstick-system')).catch(() => undefined);
  const rows = await plane.admin.create({ ...configMap('unstick-system', 'operators'), data: { 'ours.yaml': yaml } });
  await work().finally(() => plane.admin.delete(rows));
}
const doctor = async () =>
  (await plane.unstick.using((cluster) => checkCluster(cluster, { readOnly: true, fix: false }))).find(({ text }) =>
    said(text).includes('ConfigMap operators'),
  );

test("a user's row wins, and a bad one is an error that names it", async () => {
  const name = uniqueName();
  await createAll(plane, namespace(name), configMap(name, 'plain'));
  await held(configMap(name, 'held', { finalizers: ['chaos-mesh/records'] }));
  const row = 'operators:\n- name: Acme\n  finalizers: [chaos-mesh/records]\n';
  await withRows(
    `${row}  byHand: {text: Tidy up., commands: ["tidy {name}"]}\n  waitsFor: [{type: podz}]`,
    async () => {
      const plan = await plane.unstick.plan(`cm held -n ${name}`);
      expect(plan.causes[0].summary).toContainEqual({ code: 'Acme' });
      expect(plan.leftovers).toMatchObject([{ followUp: true, commands: ['tidy held'] }]);
      const { ok, text } = await doctor();
      expect([ok, said(text)]).toEqual([true, expect.stringMatching(/1 valid row.*Acme.*does not serve podz/)]);
    },
  );
  await withRows(`${row}  outside: maybe`, async () => {
    const reason = /line 4, operators\[0\].outside \(the row Acme\): expected true or false/;
    await expect(plane.unstick.plan(`cm held -n ${name}`)).rejects.toThrow(reason);
    expect(stepsOf(await plane.unstick.plan(`cm plain -n ${name}`))).toEqual(['[delete] delete ConfigMap plain']);
    const { ok, text } = await doctor();
    expect([ok, said(text)]).toEqual([false, expect.stringMatching(reason)]);
  });
});

test('two guards that wait for each other both come off', async () => {
  const name = uniqueName();
  const finalizers = ['example.test/pair'];
  await createAll(plane, namespace(name));
  await held(
    ...['a', 'b'].map((each) => configMap(name, each, { finalizers, labels: { with: each === 'a' ? 'b' : 'a' } })),
  );
  const rows = `operators: [{name: Pairs, finalizers: [${finalizers}], guard: true, waitsFor: [{type: configmaps, field: metadata.labels.with}]}]`;
  await withRows(rows, async () => {
    expect((await plane.unstick.plan(`cm a -n ${name}`)).steps[0].needs).toEqual(['force']);
    expect((await plane.unstick.apply(`cm a b -n ${name}`)).attempt.outcome).toBe('done');
  });
});
