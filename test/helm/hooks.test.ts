import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createReader } from '../../src/kube/reader/reader.ts';
import { inspect } from '../../src/targets/inspect.ts';
import { plan as planOf } from '../../src/targets/kinds.ts';
import { approvalOf, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { finishJob, helmRelease, hookJob, plain, playKubelet } from '../support/helm.ts';
import { configMap, crd, deployment, job, manifest, namespace, secret } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
let kubelet;
beforeAll(() => {
  kubelet = playKubelet(plane);
});
afterAll(() => kubelet.stop());

const asHook = (object, event = 'pre-delete', more = {}) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { 'helm.sh/hook': event, ...more } },
});

test.concurrent('a failed hook stops the run; one that passed is not run again; --no-hooks goes on', async () => {
  const release = await helmRelease(plane, 3);
  await release.install([
    plain('app'),
    hookJob('a-guard', 'pre-delete', 'fail', { weight: '5' }),
    hookJob('z-backup', 'pre-delete', 'succeed', { weight: '-1', serviceAccountName: 'saver' }),
  ]);
  const { plan, attempt } = await plane.unstick.apply(release.words, ['delete']);
  expect(stepsOf(plan)[0]).toBe(
    `[delete] run the pre-delete hook Job ${release.name}/z-backup (image none.invalid/idle, service account saver)`,
  );
  expect(attempt.outcome).toBe('blocked');
  expect(said(attempt.steps[1].error)).toContain(`To go on without hooks: ${release.words} --no-hooks`);
  expect(said((await plane.unstick.apply(release.words, ['delete'])).plan.causes)).toContain(
    'a-guard failed last time',
  );
  expect(kubelet.endedIn(release.name)).toEqual(['z-backup', 'a-guard', 'a-guard']);
  expect((await release.helm(['status', release.name, '-o', 'json'])).stdout).toContain('"status":"deployed"');

  const skipped = await plane.unstick.apply(`${release.words} --no-hooks`, ['delete']);
  expect(said(skipped.plan.leftovers)).toContain('These hooks never run: a-guard (pre-delete).');
  expect([skipped.attempt.outcome, await release.left()]).toEqual(['done', []]);
});

test.concurrent('a failed post-delete hook keeps the records', async () => {
  const release = await helmRelease(plane, 4);
  await release.install([plain('app'), hookJob('after', 'post-delete', 'fail', { policy: 'hook-failed' })]);
  expect((await plane.unstick.apply(release.words, ['delete'])).attempt.outcome).toBe('blocked');
  expect(await release.left(['v1 ConfigMap', 'v1 Secret', 'batch/v1 Job'])).toEqual(['sh.helm.release.v1.NAME.v1']);
});

test.concurrent('a stale finished Job is replaced', async () => {
  const release = await helmRelease(plane, 3);
  const hook = hookJob('cleanup', 'pre-delete', 'succeed', { policy: 'hook-succeeded' });
  await release.install([plain('app'), hook]);
  const [stale] = await createAll(plane, {
    ...hook,
    metadata: { ...hook.metadata, namespace: release.name, labels: {} },
  });
  await finishJob(plane, stale, 'fail');
  expect((await plane.unstick.apply(release.words, ['delete'])).attempt.outcome).toBe('done');
  expect([kubelet.endedIn(release.name), await release.left(['batch/v1 Job'])]).toEqual([['cleanup'], []]);
});

test.concurrent('a running Job is awaited across runs, until it counts as failed', async () => {
  const release = await helmRelease(plane, 4);
  await release.install([plain('app'), hookJob('slow', 'pre-delete', 'hang')]);
  await release.killAt('slow', ['uninstall', release.name]);
  const started = await plane.admin.get(job(release.name, 'slow'));
  const { plan, attempt } = await plane.unstick.apply(release.words, [], untilItWaits());
  expect(attempt.outcome).toBe('interrupted');

  const later = await plane.unstick.using(async (cluster) => {
    const snapshot = await inspect(await createReader(cluster), [plan.targets[0].target]);
    return planOf({ ...snapshot, now: snapshot.now + 301_000 }, cluster.rules).plan;
  });
  expect([later.steps, said(later.causes)]).toEqual([
    [],
    expect.stringMatching(/has run for over 5 minutes.*--no-hooks/),
  ]);

  const finish = ({ activity }) =>
    said(activity).startsWith('waiting for the hook') && finishJob(plane, started, 'succeed');
  expect((await plane.unstick.run(approvalOf(plan), { onProgress: finish })).attempt.outcome).toBe('done');
  expect((await plane.admin.get(started)).metadata.uid).toBe(started.metadata.uid);
});

test.concurrent('hooks that reach beyond their namespace need --force, and their content is what is approved', async () => {
  const release = await helmRelease(plane, 3);
  const rbac = 'rbac.authorization.k8s.io/v1';
  await release.install([
    asHook(manifest(rbac, 'ClusterRole', { name: `a-${release.name}` })),
    asHook(manifest(rbac, 'Role', { name: 'b' })),
    asHook(secret('default', `c-${release.name}`)),
    hookJob('d', 'pre-delete', 'succeed', { volumes: [{ name: 'root', hostPath: { path: '/' } }] }),
    asHook(plain('e')),
    hookJob('f', 'pre-delete', 'succeed'),
  ]);
  const plan = await plane.unstick.plan(release.words);
  expect(
    stepsOf(plan)
      .slice(0, 6)
      .map((step) => `${step.split(' ')[0]} ${step.split(', which ')[1]}`),
  ).toEqual([
    '[delete,force] is cluster-scoped',
    '[delete,force] grants permissions',
    '[delete,force] is in another namespace',
    '[delete,force] has privileges or host access',
    '[delete] undefined',
    '[delete] undefined',
  ]);
  await release.edit(({ hooks }) => {
    const hook = hooks.find(({ name }) => name === 'f');
    hook.manifest = hook.manifest.replace('none.invalid/idle', 'none.invalid/other');
  });
  const { attempt, followUp } = await plane.unstick.run(approvalOf(plan, ['delete', 'force']));
  expect([attempt.outcome, kubelet.endedIn(release.name)]).toEqual(['blocked', []]);
  expect(stepsOf(followUp)[5]).toContain('none.invalid/other');
});

test.concurrent.each([
  ['is no hook', (name) => configMap(name, 'settings'), (object) => object],
  ['destroy what that holds', (name) => namespace(`${name}-other`), (object) => asHook(object)],
])('a hook never replaces an object that %s', async (obstacle, make, existing) => {
  const release = await helmRelease(plane, 3);
  await release.install([asHook(make(release.name), 'pre-delete', { 'helm.sh/hook-delete-policy': 'hook-succeeded' })]);
  const [bystander] = await createAll(plane, existing(make(release.name)));
  const { plan, attempt } = await plane.unstick.apply(release.words, ['delete', 'force']);
  expect([plan.steps, attempt.outcome, said(plan.causes)]).toEqual([[], 'blocked', expect.stringContaining(obstacle)]);
  await expectUntouched(plane, bystander);
});

describe.each([3, 4])('on a healthy chart, unstick leaves what Helm %i leaves', (major) => {
  const kinds = ['v1 ConfigMap', 'v1 Secret', 'v1 Service', 'v1 ServiceAccount', 'apps/v1 Deployment', 'batch/v1 Job'];
  test.concurrent.each(['', '--keep-history', '--no-hooks', '--keep-history --no-hooks'])(
    'with flags "%s"',
    async (flags) => {
      const [ours, theirs] = await Promise.all([helmRelease(plane, major), helmRelease(plane, major)]);
      for (const { name, install } of [ours, theirs]) {
        await install([
          plain('app'),
          plain('kept', { 'helm.sh/resource-policy': 'keep' }),
          deployment(undefined, 'web'),
          manifest('v1', 'Service', { name: 'web' }, { spec: { ports: [{ port: 80 }] } }),
          crd(`${name}.example.test`),
          asHook(plain('install-hook'), 'pre-install'),
          asHook(manifest('v1', 'ServiceAccount', { name: 'runner' }), 'pre-delete,post-delete', {
            'helm.sh/hook-weight': '-5',
          }),
          hookJob('before', 'pre-delete', 'succeed', { policy: 'hook-succeeded' }),
          hookJob('after', 'post-delete', 'succeed'),
        ]);
      }
      const [result, helm] = await Promise.all([
        plane.unstick.apply(`${ours.words} ${flags}`, ['delete']),
        theirs.helm(['uninstall', theirs.name, ...flags.split(' ').filter(Boolean)]),
      ]);
      expect([result.attempt.outcome, helm.code], said(result.attempt)).toEqual(['done', 0]);
      const outcome = async ({ name, left, helm }) => {
        await until(async () => !(await plane.admin.get(crd(`${name}.example.test`))));
        const { stdout } = await helm(['history', name, '-o', 'json']);
        const history = JSON.parse(stdout || '[]').map(({ status, description }) => ({ status, description }));
        return { objects: await left(kinds), hooks: kubelet.endedIn(name), history };
      };
      expect(await outcome(ours)).toEqual(await outcome(theirs));
    },
  );
});
