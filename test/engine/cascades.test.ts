import { expect, test } from 'vitest';
import { scan } from '../../src/scan/scan.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease, plain, tillerRecord } from '../support/helm.ts';
import { configMap, crd, kettle, manifest, namespace, ownedBy, pod, secret, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { kettleNamespace, terminate } from '../support/states.ts';

const plane = sharedPlane();
const annotations = { 'unstick/protected': 'true' };
const finalizers = ['example.test/hold'];

async function failing(fault, work) {
  const proxy = await startFaultProxy(plane, fault);
  return work(engine(plane, { kubeconfig: proxy.kubeconfig })).finally(proxy.stop);
}

test.concurrent('an object that orphans its dependents still does', async () => {
  const [name, owner] = await inNamespace(plane, (name) => configMap(name, 'owner', { finalizers: ['orphan'] }));
  const [dependent] = await createAll(plane, secret(name, 'kept', { ownerReferences: ownedBy(owner), annotations }));
  expect((await plane.unstick.apply(`cm owner -n ${name}`, ['delete'])).attempt.outcome).toBe('done');
  expect((await plane.admin.get(dependent)).metadata.ownerReferences).toBeUndefined();
});

test.concurrent('many dependents are deleted ahead of the garbage collector, but not one that has been let go', async () => {
  const [name, owner, other] = await inNamespace(
    plane,
    (name) => configMap(name, 'owner'),
    (name) => configMap(name, 'other'),
  );
  const owned = (child) => secret(name, child, { ownerReferences: ownedBy(owner) });
  const [freed, shared] = await createAll(plane, ...Array.from({ length: 32 }, (_, index) => owned(`s${index}`)));
  const deleted = [];
  async function meddle({ method, path, isWrite }) {
    if (method !== 'DELETE' || !isWrite || !path.includes(name)) return;
    if (deleted.push(path) > 1) return;
    await plane.admin.patch(freed, { metadata: { ownerReferences: null } });
    await plane.admin.patch(shared, { metadata: { ownerReferences: [...ownedBy(owner), ...ownedBy(other)] } });
  }
  const { plan, attempt } = await failing(meddle, (unstick) => unstick.apply(`cm owner -n ${name}`, ['delete']));
  expect(stepsOf(plan).at(-1)).toBe('delete 32 Secrets once their owners have gone, as Kubernetes would');
  expect([attempt.outcome, deleted[0], deleted.length]).toEqual(['done', expect.stringMatching(/owner$/), 33]);
  expect((await plane.admin.list('v1', 'Secret', name)).map(({ metadata }) => metadata.name)).toEqual(['s0', 's1']);
});

test.concurrent('a dependent of two targets goes with both, and with neither alone', async () => {
  const [name, a, b] = await inNamespace(
    plane,
    (name) => configMap(name, 'a'),
    (name) => configMap(name, 'b'),
  );
  await createAll(plane, secret(name, 'shared', { ownerReferences: [...ownedBy(a), ...ownedBy(b)], annotations }));
  expect((await plane.unstick.plan(`cm a -n ${name}`)).refusals).toEqual([]);
  const both = await plane.unstick.plan(`cm a b -n ${name}`);
  expect([both.steps, said(both.refusals)]).toEqual([[], expect.stringContaining('shared is protected')]);
});

test.concurrent('a grandchild that sticks is still the target of the follow-up plan', async () => {
  const [name, top] = await inNamespace(plane, (name) => configMap(name, 'top'));
  const [middle] = await createAll(plane, configMap(name, 'middle', { ownerReferences: ownedBy(top) }));
  const [leaf] = await createAll(plane, configMap(name, 'leaf', { ownerReferences: ownedBy(middle), finalizers }));
  const { plan } = await plane.unstick.apply(`cm top -n ${name}`, ['delete'], untilItWaits());
  expect(await plane.admin.get(top), said(plan.refusals)).toBeUndefined();
  await until(async () => (await plane.admin.get(leaf)).metadata.deletionTimestamp);
  const { attempt, followUp } = await plane.unstick.run(approvalOf(plan, ['delete']));
  expect([attempt.outcome, stepsOf(followUp)]).toEqual(['blocked', ['remove example.test/hold from ConfigMap leaf']]);
  expect((await plane.unstick.run(approvalOf(followUp))).attempt.outcome).toBe('done');
  expect(await plane.admin.get(leaf)).toBeUndefined();
});

test.concurrent("a release's CRD is not deleted while its instances cannot be listed", async () => {
  const release = await helmRelease(plane, 3);
  const group = `${release.name}.example.test`;
  await release.install([crd(group)]);
  await createAll(plane, kettle(group, 'default', 'theirs', []));
  await release.edit(({ info }) => Object.assign(info, { status: 'uninstalling' }));
  const plan = await failing(
    ({ path }) => path === `/apis/${group}/v1/kettles` && { status: 403 },
    (unstick) => unstick.plan(release.words),
  );
  expect([plan.steps, plan.targets[0].unverified]).toEqual([[], [`kettles.${group}`]]);
});

test.concurrent("a namespace that holds its release's stuck object is not empty", async () => {
  const release = await helmRelease(plane, 3);
  const { name } = release;
  await release.install([namespace(name), { ...plain('app'), metadata: { name: 'app', finalizers } }], {
    flags: ['--take-ownership'],
  });
  await terminate(plane, name, configMap(name, 'app'));
  await until(async () => (await release.left(['v1 ConfigMap', 'v1 Secret', 'v1 ServiceAccount'])).length === 1);
  expect(said((await plane.unstick.plan(release.words)).steps)).not.toContain('finalize the empty');
});

test.concurrent('the newest record stays until the older ones have gone', async () => {
  const release = await helmRelease(plane, 3);
  await release.install([plain('app')]);
  await release.helm(['upgrade', release.name, release.chart([plain('app')])]);
  const refuse = ({ isWrite, path }) => isWrite && path.endsWith(`${release.name}.v1`) && { status: 403 };
  const { attempt, followUp } = await failing(refuse, (unstick) => unstick.apply(release.words, ['delete']));
  expect([attempt.outcome, await release.left()], said(followUp.causes)).toEqual([
    'blocked',
    ['sh.helm.release.v1.NAME.v1', 'sh.helm.release.v1.NAME.v2'],
  ]);
  expect((await plane.unstick.apply(release.words, ['delete'])).attempt.outcome).toBe('done');
});

test.concurrent('an annotation does not make deleting a namespace that is in use routine', async () => {
  const name = uniqueName();
  await createAll(plane, namespace(name, { annotations: { 'unstick/recreated': 'true' } }), pod(name, 'web'));
  expect(stepsOf(await plane.unstick.plan(`ns ${name}`))).toEqual([`[delete] delete Namespace ${name}`]);
});

test.concurrent('a type that discovery fails to show is not taken for gone', async () => {
  const { name, group, one } = await kettleNamespace(plane);
  const plan = await plane.unstick.plan(`kettles.${group} one -n ${name}`);
  const versions = crd(group).spec.versions.map((version) => ({ ...version, served: false }));
  await plane.admin.patch(crd(group), { spec: { versions } });
  await until(() =>
    plane.admin.send('GET', `/apis/${group}/v1`).then(
      () => false,
      () => true,
    ),
  );
  expect((await plane.unstick.run(approvalOf(plan))).attempt.outcome).toBe('blocked');
  await plane.admin.patch(crd(group), { spec: crd(group).spec });
  await until(() => plane.admin.get(one));
  await expectUntouched(plane, one);
});

test.concurrent('a pod on a lost node is in the first plan, before it is marked', async () => {
  const [name] = await inNamespace(
    plane,
    (name) => pod(name, 'db', { nodeName: name, tolerations: [{ operator: 'Exists' }] }),
    (name) => manifest('v1', 'Node', { name }),
  );
  expect(stepsOf(await plane.unstick.plan(`ns ${name}`))).toContain('[force] force-delete Pod db');
});

test.concurrent('a plan past the size limit is refused, and one object among as many is not', async () => {
  const [name] = await inNamespace(
    plane,
    ...Array.from({ length: 12 }, (_, index) => (name) => configMap(name, `item-${index}`)),
  );
  const small = engine(plane, { objectLimit: 10 });
  await expect(small.plan(`ns ${name}`)).rejects.toThrow('more than 10 objects');
  expect(stepsOf(await small.plan(`cm item-0 -n ${name}`))).toEqual(['[delete] delete ConfigMap item-0']);
});

test.concurrent('a forged Tiller record does not break a scan', async () => {
  const [name, record] = await inNamespace(plane, (name) => tillerRecord(name, { name, namespace: '..' }));
  await plane.admin.patch(record, { metadata: { labels: { STATUS: 'DELETING' } } });
  expect(JSON.stringify(await plane.unstick.using(scan))).toContain(name);
});
