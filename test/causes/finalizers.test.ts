import { expect, test } from 'vitest';
import { engine, kindsOf, removalsOf, said, stepsOf } from '../support/engine.ts';
import { configMap, crd, kettle, manifest, namespace, pod, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { chaosExperiment, heldKettle, kettleNamespace, operator, operatorGone, terminate } from '../support/states.ts';

const plane = sharedPlane();

test.concurrent("a gone operator's finalizer is removed as a routine step", async () => {
  const { name, group, bystander } = await operatorGone(plane);
  const result = await plane.unstick.apply(`ns ${name}`);
  expect(said(result.plan.causes[0].summary)).toBe(
    `Kettle one, two are held by ${group}/drain, and their controller is gone.`,
  );
  expect(stepsOf(result.plan)).toEqual([`remove ${group}/drain from Kettle one, two`]);
  expect(said(result.attempt.leftovers)).toContain('The cleanup of Kettle one, two never runs');
  await expectGone(plane, name, result);
  await expectUntouched(plane, bystander);
});

test.concurrent('the rounds after the pods fit in the first plan', async () => {
  const { name, group, one } = await kettleNamespace(plane);
  const [held] = await createAll(plane, pod(name, 'held', {}, { finalizers: [`${group}/hold`] }));
  await terminate(plane, name, held);
  expect((await plane.admin.get(one)).metadata.deletionTimestamp).toBeUndefined();
  const result = await engine(plane, { stuckAfter: 1000 }).apply(`ns ${name}`);
  expect(stepsOf(result.plan)).toContain(`remove ${group}/drain from Kettle one, two`);
  await expectGone(plane, name, result);
});

test.concurrent("third-party finalizers go from both of a Namespace's lists, once it is empty", async () => {
  const name = uniqueName();
  const own = {
    ...namespace(name, { finalizers: ['tenants.example.test/audit'] }),
    spec: { finalizers: ['tenants.example.test/tenant'] },
  };
  await createAll(plane, own, configMap(name, 'plain'));
  await terminate(plane, name);
  const result = await plane.unstick.apply(`ns ${name}`);
  expect(said(result.plan.causes)).not.toContain('reports');
  expect(stepsOf(result.plan)).toContain(`remove tenants.example.test/tenant from Namespace ${name} once it is empty`);
  expect(stepsOf(result.plan)).toContain(`remove tenants.example.test/audit from Namespace ${name} once it is empty`);
  await expectGone(plane, name, result);
});

test.concurrent('an operator that is scaled to zero is advised, with what else it would delete', async () => {
  const { name, group, neighbour, one, bystander, words } = await heldKettle(plane);
  await operator(plane, { group, namespace: neighbour, name: 'brewer', replicas: 0 });
  await plane.admin.delete(bystander);
  const refused = await plane.unstick.apply(words);
  const [cause] = refused.plan.causes;
  expect(said(cause.summary)).toContain('is scaled to zero');
  expect(said(refused.plan.cautions)).toContain(`also finish deleting Kettle ${neighbour}/other`);
  expect(cause.advice.commands).toEqual([`kubectl scale deployments.apps/brewer -n ${neighbour} --replicas=1`]);
  const steps = [['repair'], ['force']].map((needs) => ({ status: 'left-out', needs }));
  expect(refused.attempt).toMatchObject({ outcome: 'blocked', steps });
  expect((await plane.admin.get(one)).metadata.finalizers).toHaveLength(1);

  expect((await plane.unstick.apply(words, ['force'])).attempt.outcome).toBe('done');
  expect(await plane.etcdKeys()).not.toContain(`/registry/${group}/kettles/${name}/one`);
});

test.concurrent('a live controller gets its turn', async () => {
  const { group, neighbour, one, words } = await heldKettle(plane);
  await operator(plane, { group, namespace: neighbour, name: 'brewer' });
  const onProgress = ({ activity }) =>
    said(activity).startsWith('waiting for the controller') &&
    plane.admin.patch(one, { metadata: { finalizers: null } });
  const { plan, attempt } = await engine(plane, { stuckAfter: 300_000 }).apply(words, ['force'], { onProgress });
  expect(plan.steps).toEqual([]);
  expect(attempt.outcome).toBe('done');
});

test.concurrent("a gone controller's finalizer needs --force until the object is stuck", async () => {
  const { group, words } = await heldKettle(plane);
  expect(stepsOf(await engine(plane, { stuckAfter: 300_000 }).plan(words))).toEqual([
    `[force] remove ${group}/drain from Kettle one`,
  ]);
});

test.concurrent('--yes never takes from a running controller what the first plan did not show', async () => {
  const { name, group, neighbour, one } = await kettleNamespace(plane);
  await operator(plane, { group, namespace: neighbour, name: 'brewer' });
  const { attempt, followUp } = await plane.unstick.finish(`kettles.${group} one -n ${name}`, ['delete', 'force']);
  expect(attempt.outcome).toBe('blocked');
  expect(removalsOf(followUp)).toEqual([`[force] remove ${group}/drain from Kettle one`]);
  expect((await plane.admin.get(one)).metadata.finalizers).toHaveLength(1);
});

test.concurrent('a ChaosBlade shows its error, node and experiment, and leaves a follow-up', async () => {
  const { name, other } = await chaosExperiment(plane);
  const refused = await plane.unstick.apply(`blade ${name}`);
  expect(said(refused.plan.causes[0].summary)).toContain('is running. It reports: kill: bad process id exit status 1');
  expect(refused.plan.causes[0].advice.commands[0]).toContain(
    'kubectl logs deployments.apps/chaosblade-operator -n chaosblade',
  );
  expect(refused.attempt).toMatchObject({ outcome: 'blocked', leftovers: [] });

  const { attempt } = await plane.unstick.apply('blade --all', ['force']);
  expect(attempt.outcome).toBe('done');
  const [leftover] = attempt.leftovers;
  expect(said(leftover.text)).toMatch(/node worker-7, experiment 5be1c0ffee0042aa.*continues/);
  expect(leftover.followUp).toBe(true);
  expect(leftover.commands[0]).toContain('5be1c0ffee0042aa');
  await expectUntouched(plane, other);
});

test.concurrent("a load balancer's address is named, and its controller is never called gone", async () => {
  const name = uniqueName();
  const metadata = { name: 'front', namespace: name, finalizers: ['service.kubernetes.io/load-balancer-cleanup'] };
  const [, service] = await createAll(
    plane,
    namespace(name),
    manifest('v1', 'Service', metadata, { spec: { type: 'LoadBalancer', ports: [{ port: 80 }] } }),
  );
  await plane.admin.patch(service, { status: { loadBalancer: { ingress: [{ ip: '127.0.0.9' }] } } }, '/status');
  await terminate(plane, name, service);
  const result = await plane.unstick.apply(`ns ${name}`, ['force']);
  expect(stepsOf(result.plan)).toEqual([
    '[force] remove service.kubernetes.io/load-balancer-cleanup from Service front',
  ]);
  expect(said(result.attempt.leftovers)).toContain('127.0.0.9');
  await expectGone(plane, name, result);
  expect(await plane.etcdKeys()).not.toContain(`/registry/ipaddresses/${service.spec.clusterIP}`);
});

test.concurrent("a CRD's instances are cleared, and its own finalizer is left to Kubernetes", async () => {
  const { group, name, bystander } = await kettleNamespace(plane);
  await plane.admin.delete(crd(group));
  await until(async () => (await plane.admin.get(bystander)).metadata.deletionTimestamp);
  const { plan, attempt } = await plane.unstick.apply(`crd/kettles.${group}`);
  expect(said(plan.steps)).not.toContain('customresourcecleanup');
  expect(attempt.outcome).toBe('done');
  expect((await plane.etcdKeys()).filter((key) => key.includes(group))).toEqual([]);
  expect((await plane.admin.get(namespace(name))).status.phase).toBe('Active');
});

test.concurrent('many namespaces are one plan, and a selector takes only those being deleted', async () => {
  const label = uniqueName();
  const group = `${label}.example.test`;
  const names = Array.from({ length: 12 }, (_, index) => `${label}-${index}`);
  await createAll(
    plane,
    crd(group),
    names.flatMap((name) => [namespace(name, { labels: { preview: label } }), kettle(group, name, 'one')]),
  );
  const [live, ...doomed] = names;
  await Promise.all(doomed.map((name) => terminate(plane, name, kettle(group, name, 'one'))));
  const result = await plane.unstick.apply(`ns -l preview=${label}`);
  expect(stepsOf(result.plan)).toEqual([`remove ${group}/drain from 11 Kettles`]);
  expect(kindsOf(result.plan)).toEqual(['finalizer']);
  expect(result.attempt.targets.map(({ outcome }) => outcome)).toEqual(doomed.map(() => 'gone'));
  for (const name of doomed) await expectGone(plane, name, result);
  expect((await plane.admin.get(namespace(live))).status.phase).toBe('Active');
});

test.concurrent('a type is found however kubectl would spell it, and an ambiguous one is refused', async () => {
  const [{ name, group }, other] = await Promise.all([heldKettle(plane), kettleNamespace(plane)]);
  for (const type of [`Kettle.${group}`, `kettles.v1.${group}`, `kettle.${name}`]) {
    expect((await plane.unstick.plan(`${type}/one -n ${name}`)).targets[0].target.type).toBe(`kettles.${group}`);
  }
  await expect(plane.unstick.plan(`kettle one -n ${other.name}`)).rejects.toThrow(
    /kettle is ambiguous. Name one of these: kettles\./,
  );
  await expect(plane.unstick.plan(`confgmap one -n ${name}`)).rejects.toThrow('Did you mean configmap?');
  await expect(plane.unstick.plan('cm one')).rejects.toThrow('Add -n NAMESPACE');
  await expect(plane.unstick.plan(`ns ${name}x`)).rejects.toThrow(`Did you mean ns ${name}?`);
});
