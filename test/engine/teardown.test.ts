import { describe, expect, test } from 'vitest';
import { approvalOf, engine, kindsOf, said, stepsOf } from '../support/engine.ts';
import { helmRelease } from '../support/helm.ts';
import { crd, deployment, kettle, manifest, namespace, ownedBy, uniqueName, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { cleanUp, makeReady, operator, selfOperated } from '../support/states.ts';

const plane = sharedPlane();
const patient = () => engine(plane, { stuckAfter: 300_000 });
const service = (namespace, name) =>
  manifest('v1', 'Service', { namespace, name }, { spec: { ports: [{ port: 443 }] } });
const calling = (name, ...services) => {
  const hooks = services.map((service, at) => ({
    ...webhook(`${name}-${at}`, { namespaces: ['nowhere'], clientConfig: { service } }).webhooks[0],
  }));
  return { ...webhook(name, {}), webhooks: hooks };
};

describe.concurrent('promise 10: unstick causes no leak', () => {
  test('a namespace outlasts the cleanup of what its own operator holds, from the top owner down', async () => {
    const { name, group, workload, held } = await selfOperated(plane);
    const top = await plane.admin.create(kettle(group, name, 'top', []));
    await plane.admin.patch(held, { metadata: { ownerReferences: ownedBy(top) } });
    const [live, result] = await Promise.all([
      cleanUp(plane, held, [namespace(name), workload, top]),
      patient().apply(`ns ${name}`, ['delete']),
    ]);
    expect(kindsOf(result.plan)).toEqual(['live']);
    expect(stepsOf(result.plan)).toEqual([
      '[delete] delete Kettle top, ahead of what it owns or uses',
      `[delete] delete Kettle one, and wait for Deployment ${name}/kettle-operator to clean up`,
      `[delete] delete Namespace ${name}`,
    ]);
    expect(live).toEqual(['Namespace', 'Deployment']);
    await expectGone(plane, name, result);
  });

  test("an operator's namespace outlasts the cleanup in another target", async () => {
    const { name, group, workload, held } = await selfOperated(plane);
    const shop = uniqueName();
    const [, far] = await createAll(plane, namespace(shop), kettle(group, shop, 'far'));
    await plane.admin.patch(held, { metadata: { finalizers: null } });
    const [live, result] = await Promise.all([
      cleanUp(plane, far, [namespace(name), workload]),
      patient().apply(`ns ${name} ${shop}`, ['delete']),
    ]);
    expect(live).toEqual(['Namespace', 'Deployment']);
    await expectGone(plane, name, result);
  });

  test('a cleanup that fails stops the run with the controller alive, also with --force', async () => {
    const { name, workload, held } = await selfOperated(plane);
    await plane.admin.patch(held, { status: { error: 'the tap is stuck' } });
    const result = await plane.unstick.finish(`ns ${name}`, ['delete', 'force']);
    expect(result.attempt.outcome).toBe('blocked');
    // The operator's binding is still needed, so it is no to-do yet.
    expect(result.attempt.leftovers).toEqual([]);
    expect(said(result.followUp.causes)).toMatch(/controller is running. It reports: the tap is stuck/);
    expect((await plane.admin.get(held)).metadata.finalizers).toHaveLength(1);
    for (const object of [workload, namespace(name)])
      expect((await plane.admin.get(object)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('a finalizer stays when the run has itself removed its controller', async () => {
    // A namespace's own finalizer gets its turn only as its content goes, so no order can help.
    const name = uniqueName();
    const group = `${name}.example.test`;
    await plane.admin.create(namespace(name, { finalizers: [`${group}/kettle`] }));
    const rules = [{ apiGroups: [''], resources: ['namespaces', 'namespaces/finalizers'], verbs: ['update'] }];
    await operator(plane, { group, namespace: name, name: `${name}-operator`, rules });
    const result = await plane.unstick.finish(`ns ${name}`, ['delete', 'force']);
    expect(result.attempt.outcome).toBe('blocked');
    expect((await plane.admin.get(namespace(name))).metadata.finalizers).toHaveLength(1);
    expect(said(result.followUp.causes)).toContain('It went with this very deletion');
  });

  test('what Flux would create again needs --force if its controller goes too', async () => {
    const { name, held } = await selfOperated(plane);
    const flux = 'kustomize.toolkit.fluxcd.io';
    await createAll(
      plane,
      crd(flux, 'Kustomization'),
      manifest(`${flux}/v1`, 'Kustomization', { namespace: 'default', name }, { spec: {} }),
    );
    await plane.admin.patch(held, {
      metadata: { labels: { [`${flux}/name`]: name, [`${flux}/namespace`]: 'default' } },
    });
    const plan = await plane.unstick.plan(`ns ${name}`);
    expect(said(plan.causes)).toMatch(/Kettle one may be created again by Flux.*"suspend":true/s);
    expect(plan.steps[0].needs).toEqual(['delete', 'force']);
  });

  test('a release takes the webhook that calls only its Service, also when that is registered again', async () => {
    const release = await helmRelease(plane, 4);
    const { name } = release;
    const [own, other] = [
      { namespace: name, name: 'gate' },
      { namespace: 'default', name: 'kubernetes' },
    ];
    await release.install([service(undefined, 'gate'), deployment(undefined, 'engine')]);
    await makeReady(plane, name, 'engine');
    // The finalizer stands for a pod that takes its time to stop.
    const [pod] = await plane.admin.list('v1', 'Pod', name);
    await plane.admin.patch(pod, { metadata: { finalizers: ['kubernetes.io/pvc-protection'] } });
    const [alone, shared] = await createAll(plane, calling(name, own), calling(`${name}-shared`, own, other));

    const plan = await patient().plan(release.words);
    expect(said(plan.cautions)).toContain(`its Services: ValidatingWebhookConfiguration ${name}.`);
    expect(said(plan.cautions)).toContain(`${name}-shared loses its Service`);
    async function registerAgain() {
      await until(async () => (await plane.admin.get(pod)).metadata.deletionTimestamp);
      expect(await plane.admin.get(alone)).toBeUndefined();
      await plane.admin.create(calling(name, own));
      await plane.admin.patch(pod, { metadata: { finalizers: null } });
    }
    const [{ attempt }] = await Promise.all([patient().run(approvalOf(plan, ['delete'])), registerAgain()]);
    expect(attempt.outcome).toBe('done');
    expect(await plane.admin.get(alone)).toBeUndefined();
    await expectUntouched(plane, shared);
  });

  test('what the catalogue says that a cleanup waits for goes before it', async () => {
    const { name, group } = await selfOperated(plane);
    const rows = [{ name: 'Kettles', finalizers: [`${group}/drain`], waitsFor: [{ type: 'services' }] }];
    await plane.admin
      .create(namespace('unstick-system'))
      .catch((error) => error.status === 409 || Promise.reject(error));
    const data = { 'operators.yaml': JSON.stringify({ operators: rows }) };
    await createAll(
      plane,
      manifest('v1', 'ConfigMap', { namespace: 'unstick-system', name: 'operators' }, { data }),
      service(name, 'tap'),
    );
    expect(stepsOf(await plane.unstick.plan(`ns ${name}`)).join()).toMatch(
      /delete Service tap.*delete Kettle one.*delete Namespace/,
    );
  });

  test('a protected webhook keeps its Service', async () => {
    const name = uniqueName();
    const hook = calling(name, { namespace: name, name: 'gate' });
    hook.metadata.annotations = { 'unstick/protected': 'true' };
    await createAll(plane, namespace(name), service(name, 'gate'), hook);
    const plan = await plane.unstick.plan(`ns ${name}`);
    expect(said(plan.refusals)).toContain(`ValidatingWebhookConfiguration ${name} is protected`);
    expect(plan.steps).toEqual([]);
  });
});
