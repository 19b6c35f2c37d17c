import { beforeAll, expect, test } from 'vitest';
import { said, stepsOf } from '../support/engine.ts';
import { helmRelease, plain } from '../support/helm.ts';
import { configMap, crd, manifest, namespace, uniqueName } from '../support/manifests.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
const group = 'helm.toolkit.fluxcd.io';
beforeAll(() => createAll(plane, crd(group, 'HelmRelease'), namespace('flux-system')));

const helmReleaseObject = (home, name, spec) =>
  manifest(`${group}/v1`, 'HelmRelease', { name, namespace: home, finalizers: ['finalizers.fluxcd.io'] }, { spec });

async function copyRecord(release, home) {
  const { metadata, ...record } = await plane.admin.get(release.record());
  await plane.admin.create({ ...record, metadata: { name: metadata.name, labels: metadata.labels, namespace: home } });
}

/** As Flux leaves a release with a `targetNamespace`. */
async function storedIn(home) {
  const release = await helmRelease(plane, 4);
  await release.install([plain('implied'), configMap(release.name, 'stated')]);
  await copyRecord(release, home);
  await plane.admin.delete(release.record());
  return release;
}

async function finish(words, consent = ['delete']) {
  const result = await plane.unstick.apply(words, consent);
  expect(result.attempt.outcome, said([result.attempt, result.followUp?.causes])).toBe('done');
  return result;
}

test.concurrent("a HelmRelease's release is uninstalled before its finalizer is removed", async () => {
  const release = await helmRelease(plane, 4);
  const { name } = release;
  await release.install([plain('app')]);
  const [flux] = await createAll(plane, helmReleaseObject(name, name));
  expect(said((await plane.unstick.plan(release.words)).causes)).toContain(
    `created again by Flux HelmRelease ${name}/${name}`,
  );
  await plane.admin.delete(flux);
  expect((await plane.unstick.plan(release.words)).targets).toHaveLength(2);
  const words = `helmrelease ${name} -n ${name}`;
  expect((await plane.unstick.apply(words)).attempt.steps.map(({ status }) => status)).toEqual(
    Array(4).fill('left-out'),
  );
  await finish(words);
  expect([await release.left(), await plane.admin.get(flux)]).toEqual([[], undefined]);
});

test.concurrent('objects go from the target namespace, and a namesake beside the records stays', async () => {
  const release = await storedIn('flux-system');
  const { name } = release;
  const [flux, namesake] = await createAll(
    plane,
    helmReleaseObject('flux-system', name, { releaseName: name, targetNamespace: name }),
    configMap('flux-system', 'implied'),
  );
  await plane.admin.delete(flux);
  const [byRecords, byObjects] = await Promise.all(
    [`helm ${name} -n flux-system`, release.words].map(plane.unstick.plan),
  );
  expect(stepsOf(byObjects)).toEqual(stepsOf(byRecords));
  await finish(`helmrelease ${name} -n flux-system`);
  expect([await release.left(), await plane.admin.get(flux)]).toEqual([[], undefined]);
  await expectUntouched(plane, namesake);
});

test.concurrent("a tenant's record reaches another namespace only with --force, and never a release that is stored there", async () => {
  const tenant = uniqueName();
  await createAll(plane, namespace(tenant));
  const [unclaimed, victim] = await Promise.all([storedIn(tenant), helmRelease(plane, 3)]);
  expect(stepsOf(await plane.unstick.plan(`helm ${unclaimed.name} -n ${tenant}`))[1]).toMatch(
    /^\[delete,force\] delete ConfigMap implied, stated/,
  );
  await victim.install([plain('app')]);
  await copyRecord(victim, tenant);
  await finish(`helm ${victim.name} -n ${tenant}`, ['delete', 'force']);
  expect(await victim.left()).toEqual(['app', 'sh.helm.release.v1.NAME.v1']);
});

test.concurrent('spec.uninstall decides on hooks, history and dependents', async () => {
  const release = await helmRelease(plane, 3);
  const { name } = release;
  await release.install([plain('app'), plain('hook', { 'helm.sh/hook': 'pre-delete' })]);
  const { uid } = (await plane.admin.get(configMap(name, 'app'))).metadata;
  const uninstall = { disableHooks: true, keepHistory: true, deletionPropagation: 'orphan' };
  const [flux] = await createAll(
    plane,
    helmReleaseObject(name, name, { uninstall }),
    configMap(name, 'child', { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'app', uid }] }),
  );
  await plane.admin.delete(flux);
  await finish(release.words);
  expect([await release.left(), await plane.admin.get(flux)]).toEqual([
    ['child', 'sh.helm.release.v1.NAME.v1'],
    undefined,
  ]);
  expect((await plane.admin.get(release.record())).metadata.labels.status).toBe('uninstalled');
});

test.concurrent("a tenant's HelmRelease uninstalls another namespace's release only with --force, unless that has its marks", async () => {
  const [tenant, release] = [uniqueName(), await helmRelease(plane, 4)];
  const { name } = release;
  await release.install([plain('app')]);
  const spec = { releaseName: name, targetNamespace: name, storageNamespace: name };
  const [, flux] = await createAll(plane, namespace(tenant), helmReleaseObject(tenant, 'far', spec));
  await plane.admin.delete(flux);
  const firstStep = async () => stepsOf(await plane.unstick.plan(`helmrelease far -n ${tenant}`))[0];
  expect(await firstStep()).toMatch(/^\[delete,force\] mark the release/);
  const labels = { [`${group}/name`]: 'far', [`${group}/namespace`]: tenant };
  await plane.admin.patch(configMap(name, 'app'), { metadata: { labels } });
  expect(await firstStep()).toMatch(/^\[delete\] mark the release/);
});

const fluxLabels = (name) => ({ [`${group}/name`]: name, [`${group}/namespace`]: name });
const doomedBy = (plan) => plan.impact.objects.map(({ name }) => name).sort();

test.concurrent.each([3, 4])('the plan for a live HelmRelease names what Helm %i uninstalls', async (major) => {
  const release = await helmRelease(plane, major);
  const { name } = release;
  const labels = fluxLabels(name);
  const keep = { 'helm.sh/resource-policy': 'keep' };
  const definition = crd(`${name}.example.test`);
  await release.install(
    [plain('app'), plain('kept-by-hand'), plain('kept', keep), plain('hook', { 'helm.sh/hook': 'post-install' })],
    { crds: [{ ...definition, metadata: { ...definition.metadata, labels } }] },
  );
  await plane.admin.patch(configMap(name, 'kept-by-hand'), { metadata: { annotations: keep } });
  await plane.admin.patch(configMap(name, 'kept'), { metadata: { annotations: { 'helm.sh/resource-policy': null } } });
  await createAll(plane, helmReleaseObject(name, name, {}), configMap(name, 'only-labelled', { labels }));

  const plan = await plane.unstick.plan(`helmrelease ${name} -n ${name}`);
  expect(doomedBy(plan)).toEqual(['app', name, 'kept-by-hand', release.record().metadata.name]);
  expect(said(plan.leftovers)).toContain(`leaves ConfigMap ${name}/kept in place`);
  expect(said(plan.leftovers)).toContain(`${definition.metadata.name} in place: Helm never deletes a chart's crds/`);

  expect((await release.helm(['uninstall', name])).code).toBe(0);
  expect(await release.left()).toEqual(['hook', 'kept', 'only-labelled']);
  expect(await plane.admin.get(definition)).toBeDefined();
});

test.concurrent('without a readable record, whatever has the marks of a HelmRelease counts as pruned', async () => {
  const release = await helmRelease(plane, 4);
  const { name } = release;
  await release.install([plain('kept', { 'helm.sh/resource-policy': 'keep', 'unstick/protected': 'true' })]);
  await createAll(plane, helmReleaseObject(name, name, {}));
  const refusals = async () => said((await plane.unstick.plan(`helmrelease ${name} -n ${name}`)).refusals);
  expect(await refusals()).toBe('');
  await plane.admin.patch(release.record(), { data: { release: btoa('cut short') } });
  expect(await refusals()).toContain('kept is protected');
});

test.concurrent("a release's object is said to come back only with drift detection", async () => {
  const name = uniqueName();
  const [, flux] = await createAll(
    plane,
    namespace(name),
    helmReleaseObject(name, name, {}),
    configMap(name, 'app', { labels: fluxLabels(name) }),
  );
  for (const mode of [null, 'warn', 'enabled']) {
    await plane.admin.patch(flux, { spec: { driftDetection: { mode } } });
    const { causes, notes } = await plane.unstick.plan(`cm app -n ${name}`);
    expect(said(causes).includes('will be created again by Flux')).toBe(mode === 'enabled');
    expect(said(notes).includes('next sync or upgrade')).toBe(mode !== 'enabled');
  }
});
