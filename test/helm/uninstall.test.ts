import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { scan } from '../../src/scan/scan.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { helmRelease, hookJob, plain, removedApiRelease } from '../support/helm.ts';
import { configMap, crd, deployment, kettle, manifest, namespace, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { terminate } from '../support/states.ts';

const plane = sharedPlane();
const clusterRole = (name) => manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', { name });
const keep = (policy) => ({ 'helm.sh/resource-policy': policy });

async function uninstall(release, consent = ['delete'], flags = '') {
  const result = await plane.unstick.apply(`${release.words} ${flags}`, consent);
  expect(result.attempt.outcome, said([result.attempt, result.followUp?.causes])).toBe('done');
  return result;
}

test.concurrent.each([3, 4])(
  'Helm %i: kinds are resolved through the version served now, where helm gives up',
  async (major) => {
    const release = await removedApiRelease(plane, major);
    const untouched = await plane.unstick.apply(release.words);
    expect(stepsOf(untouched.plan)).toEqual([
      '[delete] mark the release as uninstalling',
      '[delete] delete 1 PodDisruptionBudget, 1 ConfigMap',
      '[delete] purge 1 release record; the rollback history goes with it',
    ]);
    expect(await release.left()).toEqual(['app', 'sh.helm.release.v1.NAME.v1']);
    expect((await release.helm(['uninstall', release.name])).code).not.toBe(0);
    // Now that helm has begun the uninstall, finishing it is routine.
    const { plan } = await uninstall(release, []);
    expect(said(plan.causes)).toMatch(/names policy\/v1beta1 PodDisruptionBudget.*no longer has PodSecurityPolicy/);
    expect(await release.left(['v1 ConfigMap', 'v1 Secret', 'policy/v1 PodDisruptionBudget'])).toEqual([]);
  },
);

test.concurrent('objects of every revision go, also from the ConfigMap driver', async () => {
  const release = await helmRelease(plane, 3);
  const env = { HELM_DRIVER: 'configmap' };
  await release.install([plain('app'), plain('r1')], { env });
  const bad = manifest('v1', 'Service', { name: 'bad' }, { spec: { ports: [{ port: 99999 }] } });
  for (const name of ['r2', 'r3'])
    await release.helm(['upgrade', release.name, release.chart([plain('app'), plain(name), bad])], { env });
  await createAll(plane, configMap(release.name, 'bystander'));
  expect(await release.left()).toHaveLength(8);
  await uninstall(release);
  expect(await release.left()).toEqual(['bystander']);
});

test.concurrent('what is adopted or kept stays, and is listed', async () => {
  const release = await helmRelease(plane, 4);
  const list = { apiVersion: 'v1', kind: 'List', items: [plain('list-plain'), plain('list-keep', keep('keep'))] };
  await release.install([
    plain('app'),
    plain('shared'),
    plain('odd', keep(' Keep ')),
    plain('other', keep('delete')),
    plain('live'),
    list,
  ]);
  await release.install([plain('shared')], { as: 'heir', flags: ['--take-ownership'] });
  await plane.admin.patch(configMap(release.name, 'live'), { metadata: { annotations: keep('keep') } });
  const { attempt } = await uninstall(release, ['delete', 'force']);
  expect(await release.left()).toEqual(['list-keep', 'live', 'odd', 'other', 'sh.helm.release.v1.heir.v1', 'shared']);
  expect(said(attempt.leftovers)).toContain(`another release has adopted it: ConfigMap ${release.name}/shared`);
});

test.concurrent('a document that does not parse hides nothing', async () => {
  const release = await helmRelease(plane, 3);
  await release.install([plain('app'), plain('inside')]);
  await release.edit((stored) => {
    stored.manifest = stored.manifest.replace('name: inside', 'name: [unclosed');
  });
  expect(said((await uninstall(release)).plan.causes)).toContain('1 document of its manifest cannot be parsed');
  expect(await release.left()).toEqual([]);
});

test.concurrent.each([
  ['cut short', () => 'H4sIAAAAAAAC/w=='],
  ['a bomb', () => gzipSync(Buffer.alloc(200 * 2 ** 20)).toString('base64')],
])('with a record that is %s, objects are found by their marks', async (_, payload) => {
  const release = await helmRelease(plane, 4);
  await release.install([plain('app'), plain('kept', keep('keep')), clusterRole(release.name)]);
  await plane.admin.patch(release.record(), { data: { release: btoa(payload()) } });
  expect(said((await uninstall(release, ['delete', 'force'])).plan.causes)).toContain('Revision 1 cannot be decoded');
  expect(await release.left()).toEqual(['kept']);
  expect(await plane.admin.get(clusterRole(release.name))).toBeUndefined();
});

test.concurrent('hooks that an undecodable record may hold are skipped only when asked', async () => {
  const release = await helmRelease(plane, 4);
  await release.install([plain('app')]);
  await plane.admin.patch(release.record(), { data: { release: btoa('H4sIAAAAAAAC/w==') } });
  const { plan } = await plane.unstick.apply(release.words, ['delete']);
  expect(said(plan.causes)).toContain('Any delete hooks that it has are unknown');
  expect(stepsOf(plan)).toEqual([
    '[delete,force] delete ConfigMap app',
    '[delete,force] purge 1 release record; the rollback history goes with it',
  ]);
  expect(await release.left()).toEqual(['app', 'sh.helm.release.v1.NAME.v1']);
  await uninstall(release, ['delete'], '--no-hooks');
  expect(await release.left()).toEqual([]);
});

test.concurrent('webhooks go first, custom resources before any workload, and records only after them', async () => {
  const release = await helmRelease(plane, 3);
  const { name } = release;
  const group = `${name}.example.test`;
  const gate = webhook(name, { namespaces: [name], rule: { apiGroups: [group], operations: ['UPDATE', 'DELETE'] } });
  await release.install([kettle(group, undefined, 'one'), deployment(undefined, 'brewer', 0), gate], {
    crds: [crd(group)],
  });
  const { plan, attempt } = await engine(plane, { stuckAfter: 300_000 }).apply(
    release.words,
    ['delete'],
    untilItWaits(),
  );
  expect(stepsOf(plan).slice(1, 5)).toEqual([
    `[delete] delete ValidatingWebhookConfiguration ${name}`,
    '[delete] delete Kettle one',
    `[force] remove ${group}/drain from Kettle one`,
    '[delete] delete Deployment brewer',
  ]);
  expect(attempt.outcome).not.toBe('done');
  expect(await release.left(['apps/v1 Deployment', 'v1 Secret'])).toEqual(['brewer', 'sh.helm.release.v1.NAME.v1']);
  expect((await release.helm(['status', name, '-o', 'json'])).stdout).toContain('"status":"uninstalling"');

  const { findings } = await plane.unstick.using(scan);
  expect(
    findings.find(({ cause }) => cause.key === 'helm uninstalling').targets.map(({ target }) => target.name),
  ).toContain(name);
  await uninstall(release, []);
  expect(await release.left(['apps/v1 Deployment', 'apps/v1 ReplicaSet', 'v1 Secret', `${group}/v1 Kettle`])).toEqual(
    [],
  );
  expect(await plane.admin.get(crd(group))).toBeDefined();
});

test.concurrent("a templated CRD with another's instances needs --force, without which the uninstall is not begun", async () => {
  const release = await helmRelease(plane, 4);
  const group = `${release.name}.example.test`;
  await release.install([crd(group)]);
  const [foreign] = await createAll(plane, kettle(group, 'default', 'theirs', []));
  const { plan, attempt } = await plane.unstick.apply(release.words, ['delete'], untilItWaits());
  expect(said(plan.cautions)).toContain('takes these with it: Kettle default/theirs');
  expect(attempt.steps.map(({ status }) => status)).toEqual(['left-out', 'left-out', 'left-out']);
  await expectUntouched(plane, foreign);
  await uninstall(release, ['delete', 'force']);
});

test.concurrent('its own Namespace goes last, needs --force for bystanders, and stays with --keep-history', async () => {
  const [release, historic] = await Promise.all([helmRelease(plane, 3), helmRelease(plane, 4)]);
  for (const { name, install } of [release, historic])
    await install([plain('app'), namespace(name)], { flags: ['--take-ownership'] });
  await createAll(plane, configMap(release.name, 'bystander'));
  const { plan, followUp } = await plane.unstick.apply(release.words, ['delete']);
  expect(stepsOf(plan).at(-1)).toBe(
    `[delete,force] delete Namespace ${release.name}, which also deletes 1 ConfigMap that the release does not own`,
  );
  expect(await release.left()).toEqual(['bystander']);
  expect(stepsOf(followUp)).toEqual(stepsOf(await plane.unstick.plan(release.words)));
  await expectGone(plane, release.name, await plane.unstick.run(approvalOf(followUp, followUp.steps[0].needs)));

  await uninstall(historic, ['delete'], '--keep-history');
  expect((await historic.helm(['history', historic.name, '-o', 'json'])).stdout).toContain('"status":"uninstalled"');
  await expect(plane.unstick.plan(`${historic.words} --keep-history`)).rejects.toThrow('is already deleted');
  expect(stepsOf((await uninstall(historic, [])).plan)).toEqual([expect.stringMatching(/^purge 1/)]);
});

test.concurrent('a hook is not said to stay in a Namespace that goes', async () => {
  const { name, install, words } = await helmRelease(plane, 4);
  await install([namespace(name), hookJob('after', 'post-delete')], { flags: ['--take-ownership'] });
  const plan = await plane.unstick.plan(words);
  expect([stepsOf(plan).join(), said(plan.leftovers)]).toEqual([expect.stringContaining('post-delete hook'), '']);
});

test.concurrent.each([3, 4])(
  'Helm %i: --unlock makes helm upgrade work again, and touches nothing else',
  async (major) => {
    const release = await helmRelease(plane, major);
    const { name, words } = release;
    await release.install([plain('app'), plain('old-only')]);
    await release.killAt('migrate', [
      'upgrade',
      name,
      release.chart([plain('app'), hookJob('migrate', 'pre-upgrade', 'hang')]),
    ]);
    const upgrade = () => release.helm(['upgrade', name, release.chart([plain('app'), plain('old-only')])]);
    expect((await upgrade()).stderr).toContain('another operation');

    const patient = engine(plane, { stuckAfter: 300_000 });
    expect(said((await patient.plan(`${words} --unlock`)).refusals)).toContain('helm may still be at work');
    expect((await patient.plan(words)).steps.map(({ needs }) => needs.join())).toEqual(Array(3).fill('delete,force'));
    const { findings } = await plane.unstick.using(scan);
    expect(
      findings.find(({ cause }) => cause.key === 'helm pending').targets.map(({ target }) => target),
    ).toContainEqual(expect.objectContaining({ name, unlock: true }));

    expect(said((await patient.plan(words)).leftovers)).toContain(`hooks that no policy deletes: Job ${name}/migrate`);
    const app = await plane.admin.get(configMap(name, 'app'));
    expect((await uninstall(release, [], '--unlock')).attempt.targets[0].outcome).toBe('unlocked');
    await expectUntouched(plane, app);
    expect(await upgrade()).toMatchObject({ code: 0 });
    await expect(plane.unstick.plan(`${words} --unlock`)).rejects.toThrow('nothing to unlock');
  },
);

test.concurrent('a namespace plan names what its release has outside it, which needs --force once the records are gone', async () => {
  const release = await helmRelease(plane, 3);
  const { name } = release;
  await release.install([plain('app'), clusterRole(name)]);
  expect(said((await plane.unstick.plan(`ns ${name}`)).inventory.releases)).toMatch(
    /revision 1, deployed.*outside the namespace it has ClusterRole/,
  );
  await terminate(plane, name);
  await until(async () => !(await plane.admin.get(namespace(name))));
  expect(stepsOf(await plane.unstick.plan(release.words))).toEqual([
    expect.stringMatching(/^\[delete,force\] delete ClusterRole/),
  ]);
  await uninstall(release, ['delete', 'force']);
  await expect(plane.unstick.plan(release.words)).rejects.toThrow(`There is no release ${name}`);
});

test.concurrent('its marked objects in kube-system need --force, and take what they own there', async () => {
  const release = await helmRelease(plane, 4);
  const { name } = release;
  await release.install([plain('app'), deployment('kube-system', name, 0)]);
  await until(async () => (await plane.admin.list('apps/v1', 'ReplicaSet', 'kube-system')).length);
  expect(stepsOf((await plane.unstick.apply(release.words, ['delete'])).plan)).toContain(
    `[delete,force] delete Deployment ${name} (in kube-system)`,
  );
  expect(await plane.admin.get(deployment('kube-system', name))).toBeDefined();
  await uninstall(release, ['delete', 'force']);
  expect(await plane.admin.list('apps/v1', 'ReplicaSet', 'kube-system')).toEqual([]);
});

test.concurrent('a later request still waits for what an object that has gone owned', async () => {
  const release = await helmRelease(plane, 3);
  const { name } = release;
  await release.install([plain('app')]);
  const app = await plane.admin.get(configMap(name, 'app'));
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'app', uid: app.metadata.uid }];
  await createAll(plane, configMap(name, 'child', { ownerReferences, finalizers: [`${name}.example.test/hold`] }));
  await release.edit((stored) => {
    stored.info.status = 'uninstalling';
  });
  await plane.admin.delete(app);
  await uninstall(release, ['force']);
  expect(await release.left()).toEqual([]);
});

test.concurrent('a release that was installed anew after the plan is untouched', async () => {
  const release = await helmRelease(plane, 3);
  await release.install([plain('app')]);
  const plan = await plane.unstick.plan(release.words);
  await release.helm(['uninstall', release.name]);
  await release.install([plain('app')]);
  const { attempt, followUp } = await plane.unstick.run(approvalOf(plan, ['delete', 'force']));
  expect([attempt.targets[0].outcome, followUp]).toEqual(['replaced', undefined]);
  expect(await release.left()).toEqual(['app', 'sh.helm.release.v1.NAME.v1']);
});

test.concurrent('a forged record reaches nothing without --force, and never what is protected or marked for another', async () => {
  const [release, victim] = await Promise.all([helmRelease(plane, 3), helmRelease(plane, 3)]);
  await Promise.all([release.install([plain('app')]), victim.install([plain('marked')])]);
  const [unmarked, system] = await createAll(
    plane,
    configMap(victim.name, 'unmarked'),
    configMap('kube-system', release.name),
  );
  const forge = (...objects) =>
    release.edit((stored) => {
      stored.info.status = 'uninstalling';
      stored.manifest += objects.map((object) => `\n---\n${JSON.stringify(object)}`).join('');
    });
  await forge(unmarked, configMap(victim.name, 'marked'), configMap(victim.name, '..'));
  const { plan } = await plane.unstick.apply(release.words, ['delete'], untilItWaits());
  expect(stepsOf(plan).filter((step) => step.includes('marked'))).toEqual([
    expect.stringMatching(/^\[force\] delete ConfigMap unmarked/),
  ]);
  expect(await victim.left()).toEqual(['marked', 'sh.helm.release.v1.NAME.v1', 'unmarked']);
  await forge(system);
  expect((await plane.unstick.plan(release.words)).steps).toEqual([]);
});
