import { expect, test } from 'vitest';
import { said, stepsOf } from '../support/engine.ts';
import { apiService, configMap, crd, namespace, uniqueName, webhook } from '../support/manifests.ts';
import { exec, until } from '../support/processes.ts';
import { createAll, expectGone, expectUntouched, guard, sharedPlane } from '../support/scenario.ts';
import { forceFinalize, kettleNamespace, operatorGone, terminate } from '../support/states.ts';

const plane = sharedPlane({ old: true });

test.concurrent('1.17: a gone operator', async () => {
  const { name, group, bystander } = await operatorGone(plane);
  const result = await plane.unstick.apply(`ns ${name}`);
  expect(result.plan.cluster.version).toMatch(/^v1\.17\./);
  expect(stepsOf(result.plan)).toEqual([`remove ${group}/drain from Kettle one, two`]);
  await expectGone(plane, name, result);
  await expectUntouched(plane, bystander);
});

test.concurrent('1.17: a live namespace with a finalizer in its spec', async () => {
  const name = uniqueName();
  await createAll(
    plane,
    { ...namespace(name), spec: { finalizers: ['example.test/tenant'] } },
    configMap(name, 'plain'),
  );
  await expectGone(plane, name, await plane.unstick.apply(`ns ${name}`, ['delete', 'force']));
});

test.concurrent('1.17: stranded objects', async () => {
  const { name } = await operatorGone(plane);
  await forceFinalize(plane, name);
  await expectGone(plane, name, await plane.unstick.apply(`ns ${name}`));
});

test.concurrent('1.17: a CRD that waits for its instances', async () => {
  const { group } = await kettleNamespace(plane);
  await plane.admin.delete(crd(group));
  expect((await plane.unstick.apply(`crd kettles.${group}`)).attempt.outcome).toBe('done');
  expect((await plane.etcdKeys()).filter((key) => key.includes(group))).toEqual([]);
});

test.concurrent('1.17: a dead webhook gets manual steps, and they work', async () => {
  const { name, group, one } = await kettleNamespace(plane);
  await plane.admin.delete(one);
  const gate = await guard(
    plane,
    webhook(name, { rule: { apiGroups: [group] }, admissionReviewVersions: ['v1beta1'] }),
    one,
  );
  const words = `kettles.${group} one -n ${name}`;
  const { plan, attempt } = await plane.unstick.apply(words, ['force']);
  const { advice } = plan.causes.find(({ kind }) => kind === 'webhook');
  expect([plan.steps, attempt.outcome, said(advice.text)]).toEqual([[], 'blocked', expect.stringContaining('too old')]);

  const env = { KUBECONFIG: plane.adminKubeconfig, PATH: `${plane.bin}:${process.env.PATH}`, KUBECACHEDIR: plane.dir };
  const shell = async (line) =>
    expect(await exec('sh', ['-c', line], { env, cwd: plane.dir })).toMatchObject({ code: 0 });
  const [save, disable, restore] = advice.commands;
  await shell(`${save} && ${disable}`);
  expect((await plane.unstick.apply(words)).attempt.outcome).toBe('done');
  await shell(restore);
  expect((await plane.admin.get(gate)).webhooks).toEqual(gate.webhooks);
});

test('1.17: a dead APIService', async () => {
  const name = uniqueName();
  const [, api] = await createAll(plane, namespace(name), apiService(`${name}.example.test`));
  await until(async () => (await plane.admin.get(api)).status.conditions?.length);
  await terminate(plane, name);
  await expectGone(plane, name, await plane.unstick.apply(`ns ${name}`));
});
