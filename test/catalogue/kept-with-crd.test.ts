import { beforeAll, expect, test } from 'vitest';
import { checked, yaml } from '../support/check.ts';
import { approvalOf, engine, said, stepsOf } from '../support/engine.ts';
import { helmRelease } from '../support/helm.ts';
import { crd, manifest, namespace, ownedBy, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';
import { operator } from '../support/states.ts';

const plane = sharedPlane();
const patient = () => engine(plane, { stuckAfter: 300_000 });
const CLEANUP = 'cnrm.cloud.google.com/finalizer';
const DEFENDER = 'cnrm.cloud.google.com/deletion-defender';
const ALL = ['delete', 'force'];

const instance = (group, namespace, name, { kind = 'Disk', finalizers = [CLEANUP, DEFENDER], ...rest } = {}) =>
  manifest(`${group}/v1`, kind, { namespace, name, finalizers, ...rest }, { spec: { resourceID: `${name}-id` } });

let defender;
beforeAll(async () => {
  await plane.admin.create(namespace('cnrm-system'));
  const install = (name) => operator(plane, { group: '*', namespace: 'cnrm-system', name });
  [defender] = await Promise.all(['cnrm-deletiondefender', 'cnrm-controller-manager'].map(install));
});

/** A namespace with a Disk `data`, of a type of its own. */
async function withDisk() {
  const name = uniqueName();
  const group = `${name}.cnrm.cloud.google.com`;
  const [, , disk] = await createAll(plane, namespace(name), crd(group, 'Disk'), instance(group, name, 'data'));
  return { name, group, disk, type: `disks.${group}` };
}

/** Plays both controllers for one object, and tells what became of its cloud resource. */
async function fateOf(object, needed = []) {
  const { admin } = plane;
  await until(async () => (await admin.get(object)).metadata.deletionTimestamp);
  const definition = await admin.get(crd(object.apiVersion.split('/')[0], object.kind));
  for (const one of needed) expect((await admin.get(one)).metadata.deletionTimestamp).toBeUndefined();
  await admin.patch(object, { metadata: { finalizers: null } });
  return definition.metadata.deletionTimestamp && object.metadata.finalizers.includes(DEFENDER) ? 'kept' : 'deleted';
}

/** Runs a plan, and expects it to have foretold each object's fate. */
async function expectFates(words, fates, needed) {
  const plan = await patient().plan(words);
  const foretold = (object) => {
    const id = `id ${object.metadata.name}-id`;
    return [said(plan.cautions).includes(id) && 'deleted', said(plan.leftovers).includes(id) && 'kept'].filter(Boolean);
  };
  expect(fates.map(([object]) => foretold(object))).toEqual(fates.map(([, fate]) => [fate]));
  const [{ attempt }, ...seen] = await Promise.all([
    patient().run(approvalOf(plan, ALL)),
    ...fates.map(([object]) => fateOf(object, needed)),
  ]);
  expect([attempt.outcome, ...seen]).toEqual(['done', ...fates.map(([, fate]) => fate)]);
  return { plan, attempt };
}

test.concurrent('a CRD goes first, and the plan and the report name what is kept', async () => {
  const { type, disk } = await withDisk();
  const { plan, attempt } = await expectFates(`crd ${type}`, [[disk, 'kept']]);
  expect(stepsOf(plan)).toEqual([`[delete,force] delete CustomResourceDefinition ${type}`]);
  expect(said(attempt.leftovers)).toContain('its controller keeps the Google Cloud resource: (id data-id)');
});

test.concurrent('an instance that lacks the keeping finalizer is deleted with its resource', async () => {
  const { name, group, type, disk } = await withDisk();
  const bare = await plane.admin.create(instance(group, name, 'bare', { finalizers: [CLEANUP] }));
  await expectFates(`crd ${type}`, [
    [disk, 'kept'],
    [bare, 'deleted'],
  ]);
});

test.concurrent('a namespace alone deletes the resource', async () => {
  const { name, disk } = await withDisk();
  await expectFates(`ns ${name}`, [[disk, 'deleted']], [namespace(name)]);
});

test.concurrent('a namespace waits for the CRDs that go with it, and so does an owner', async () => {
  const { name, group, type, disk } = await withDisk();
  const [, , topic, owner] = await createAll(
    plane,
    crd(group, 'Bucket'),
    crd(group, 'Topic'),
    instance(group, name, 'news', { kind: 'Topic' }),
    manifest('v1', 'ConfigMap', { namespace: name, name: 'owner' }),
  );
  const bucket = await plane.admin.create(
    instance(group, name, 'files', { kind: 'Bucket', ownerReferences: ownedBy(owner) }),
  );
  const fates = [
    [disk, 'kept'],
    [bucket, 'kept'],
    [topic, 'deleted'],
  ];
  const { plan } = await expectFates(`ns/${name} crd/${type} crd/buckets.${group}`, fates, [namespace(name), owner]);
  expect(stepsOf(plan)).toEqual([
    expect.stringMatching(/delete Topic news/),
    expect.stringMatching(/delete CustomResourceDefinition .*, ahead of their instances/),
    `[delete] delete Namespace ${name}`,
  ]);
});

test.concurrent("without consent to the CRD's deletion, the namespace stays too", async () => {
  const { name, type, disk } = await withDisk();
  const { attempt } = await patient().apply(`ns/${name} crd/${type}`, ['delete']);
  expect(attempt.outcome).toBe('blocked');
  expect((await plane.admin.get(disk)).metadata.deletionTimestamp).toBeUndefined();
});

test.concurrent('an instance that is named beside its CRD goes with that', async () => {
  const { name, type, disk } = await withDisk();
  await expectFates(`${type}/data crd/${type} -n ${name}`, [[disk, 'kept']]);
});

test.concurrent('a release that holds the CRD and its instances deletes the CRD first', async () => {
  const release = await helmRelease(plane, 4);
  const group = `${release.name}.cnrm.cloud.google.com`;
  // Helm can create instances only of a type that is served already.
  await release.install([crd(group, 'Disk')]);
  const objects = [instance(group, undefined, 'data'), instance(group, undefined, 'idle', { finalizers: [] })];
  const upgrade = await release.helm(['upgrade', release.name, release.chart([crd(group, 'Disk'), ...objects])]);
  expect(upgrade.code, upgrade.stderr).toBe(0);
  await expectFates(release.words, [[instance(group, release.name, 'data'), 'kept']]);
});

test.concurrent('a merge, which has no order, keeps the resource only if nothing else takes the instance', async () => {
  const { name, type, disk } = await withDisk();
  const definition = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: type },
  };
  async function losesData(...removed) {
    const { title } = await checked(plane, { 'all.yaml': yaml(...removed) }, { 'all.yaml': null });
    return title.includes('deletes things outside');
  }
  expect(await losesData(definition)).toBe(false);
  expect(await losesData(definition, disk)).toBe(true);
  expect(await losesData(definition, { apiVersion: 'v1', kind: 'Namespace', metadata: { name } })).toBe(true);
});

// This one changes the controllers that all the others share, so it runs alone and last.
test('without the controller that keeps the resource, nothing is promised, and its finalizer needs --force', async () => {
  const { type, disk } = await withDisk();
  await plane.admin.patch(defender, { spec: { replicas: 0 } });
  const stopped = await plane.unstick.plan(`crd ${type}`);
  expect(said(stopped.cautions)).toContain('deletes the Google Cloud resource');
  expect(said(stopped.leftovers)).not.toContain('keeps');

  await plane.admin.delete(defender);
  await plane.admin.delete(crd(disk.apiVersion.split('/')[0], 'Disk'));
  await until(async () => (await plane.admin.get(disk)).metadata.deletionTimestamp);
  const plan = await plane.unstick.plan(`crd ${type}`);
  expect(stepsOf(plan)).toContain(`[force] remove ${DEFENDER} from Disk data`);
  expect(said(plan.leftovers)).toContain('it now deletes the Google Cloud resource');
});
