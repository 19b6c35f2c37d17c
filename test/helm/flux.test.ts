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
