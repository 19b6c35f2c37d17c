import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { said, stepsOf } from '../support/engine.ts';
import { helmRelease, hookJob, plain, playKubelet, TillerRelease, tillerRecord } from '../support/helm.ts';
import { configMap, deployment, namespace, uniqueName } from '../support/manifests.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
let kubelet;
beforeAll(() => {
  kubelet = playKubelet(plane);
});
afterAll(() => kubelet.stop());

async function helm2({ home, ...fields } = {}) {
  const name = uniqueName();
  const [, app, kept, web] = await createAll(
    plane,
    namespace(name),
    configMap(name, 'app'),
    configMap(name, 'kept'),
    deployment(name, 'web', 0),
  );
  const objects = [
    plain('app', { 'helm.sh/resource-policy': 'delete' }),
    plain('kept', { 'helm.sh/resource-policy': 'banana' }),
    { ...deployment(undefined, 'web'), apiVersion: 'extensions/v1beta1' },
  ];
  const [record] = await createAll(plane, tillerRecord(home ?? name, { name, namespace: name, objects, ...fields }));
  return { name, words: `helm ${name} -n ${name}`, record, app, kept, web };
}

test.concurrent.each(['ConfigMap', 'Secret'])('a %s of Tiller in kube-system is trusted, and purged', async (kind) => {
  const hook = (name, weight) => ({
    name,
    manifest: stringify(hookJob(name, 'pre-delete', 'succeed')),
    events: [3],
    weight,
    policies: [0],
  });
  const { name, words, record, app, kept, web } = await helm2({
    home: 'kube-system',
    kind,
    hooks: [hook('a', 0), hook('b', -5)],
  });
  expect(said((await plane.unstick.plan(`ns ${name}`)).leftovers)).toContain(
    `Helm release ${name} leaves ${kind} ${name}.v1`,
  );
  expect((await plane.unstick.apply(words, ['delete'])).attempt.outcome).toBe('done');
  expect(await Promise.all([record, app, web].map(plane.admin.get))).toEqual([undefined, undefined, undefined]);
  expect([kubelet.endedIn(name), await plane.admin.list('batch/v1', 'Job', name)]).toEqual([['b', 'a'], []]);
  await expectUntouched(plane, kept);
});

test.concurrent('under a record anywhere else, unmarked objects need --force', async () => {
  const { words } = await helm2();
  expect(stepsOf(await plane.unstick.plan(words))[1]).toMatch(
    /^\[delete,force\] delete 1 ConfigMap, 1 Deployment, which no ownership marks/,
  );
});

test.concurrent('with --tiller-namespace, the record says where the release is', async () => {
  const { name, words } = await helm2({ home: 'kube-system' });
  const [found, named] = await Promise.all(
    [`helm ${name} --tiller-namespace kube-system`, words].map(plane.unstick.plan),
  );
  expect([found.targets[0].target.namespace, stepsOf(found)]).toEqual([name, stepsOf(named)]);
  await expect(plane.unstick.plan(`helm ${name} --tiller-namespace default`)).rejects.toThrow('Tiller has no record');
});

test.concurrent('--keep-history marks the record DELETED, and every other field survives', async () => {
  const { words, record } = await helm2({ home: 'kube-system', chart: Buffer.from('chart bytes') });
  expect((await plane.unstick.apply(`${words} --keep-history`, ['delete'])).attempt.outcome).toBe('done');
  const decode = ({ data }) =>
    TillerRelease.toObject(TillerRelease.decode(gunzipSync(Buffer.from(data.release, 'base64'))));
  const [before, after] = [record, await plane.admin.get(record)];
  expect(after.metadata.labels.STATUS).toBe('DELETED');
  const info = {
    ...decode(before).info,
    status: { code: 2, notes: 'kept' },
    description: 'Deletion complete',
    deleted: expect.anything(),
  };
  expect(decode(after)).toEqual({ ...decode(before), info });
});

test.concurrent("a migrated release's old record never deletes the new release's objects", async () => {
  const release = await helmRelease(plane, 3);
  const { name, words } = release;
  await release.install([plain('app')]);
  const [dropped, record] = await createAll(
    plane,
    configMap(name, 'dropped'),
    tillerRecord('kube-system', { name, namespace: name, objects: [plain('app'), plain('dropped')] }),
  );
  const both = await plane.unstick.plan(words);
  expect(said(both.causes)).toContain('both generations have records');
  expect(said(both.steps)).not.toContain('dropped');

  expect(
    (await plane.unstick.apply(`${words} --tiller-namespace kube-system`, ['delete', 'force'])).attempt.outcome,
  ).toBe('done');
  expect([await plane.admin.get(record), await release.left()]).toEqual([
    undefined,
    ['app', 'dropped', 'sh.helm.release.v1.NAME.v1'],
  ]);
  await expectUntouched(plane, dropped);
});
