import { expect, test } from 'vitest';
import { backupYaml } from '../../src/backup/print.ts';
import { scan } from '../../src/scan/scan.ts';
import { Problem, t } from '../../src/text/text.ts';
import { said, stepsOf } from '../support/engine.ts';
import { helmRelease, plain, tillerRecord } from '../support/helm.ts';
import { configMap, namespace, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();

/** Creation times count whole seconds. */
function nextSecond() {
  const second = Math.floor(Date.now() / 1000);
  return until(() => Math.floor(Date.now() / 1000) > second);
}

/** A release as `helm uninstall` leaves it when it is killed before it deletes anything. */
async function uninstalling(major = 4, status = 'uninstalling', clockAhead = 0) {
  const release = await helmRelease(plane, major);
  await release.install([plain('app'), plain('other')]);
  if (clockAhead) await nextSecond();
  await release.edit(({ info }) => Object.assign(info, { status, deleted: new Date(Date.now() + clockAhead) }));
  await plane.admin.patch(release.record(), { metadata: { labels: { status } } });
  await nextSecond();
  return release;
}

/** What a backup tool does: the same object, with a new UID. */
async function copyBack(object, changes = {}) {
  const { metadata, ...rest } = await plane.admin.get(object);
  const { name, namespace, labels, annotations } = metadata;
  await plane.admin.delete(object);
  return plane.admin.create({ ...rest, metadata: { name, namespace, labels, annotations, ...changes } });
}

const stop = () => Promise.reject(new Problem(t`Stopped by the test.`));

/** Run options that end a run once it has marked the release as uninstalling. */
const untilMarked = (release) => ({
  async beforeStep() {
    const { annotations } = (await plane.admin.get(release.record())).metadata;
    if (annotations?.['unstick/uninstalling']) await stop();
  },
});

const isScanned = async ({ name }) =>
  (await plane.unstick.using(scan)).findings.some(({ targets }) => targets.some(({ target }) => target.name === name));

async function expectUndone(release, evidence = 'that record') {
  const app = await plane.admin.get(configMap(release.name, 'app'));
  const { plan, attempt } = await plane.unstick.apply(release.words, []);
  expect(said(plan.causes)).toContain(`but ${evidence}`);
  expect(stepsOf(plan).filter((step) => !step.startsWith('[delete'))).toEqual([]);
  expect([plan.targets[0].state, attempt.outcome, await isScanned(release)]).toEqual(['live', 'blocked', false]);
  await expectUntouched(plane, app);
}

test.concurrent.for([
  ['unstick restore', async (id) => (await plane.unstick.apply(`restore ${id}`)).attempt.outcome === 'done'],
  [
    'kubectl apply',
    async (id) => {
      const yaml = await plane.unstick.using((cluster) => backupYaml(cluster, id));
      return (await plane.kubectl(['apply', '-f', '-'], yaml)).code === 0;
    },
  ],
])('an uninstall that %s has undone needs --delete, and can then be done again', async ([, restore]) => {
  const release = await uninstalling();
  expect(await isScanned(release)).toBe(true);
  const { record, attempt } = await plane.unstick.apply(release.words, []);
  expect([attempt.outcome, await restore(record.id)]).toEqual(['done', true]);
  await expectUndone(release);
  expect((await plane.unstick.apply(release.words, ['delete'])).attempt.outcome).toBe('done');
  expect(await release.left()).toEqual([]);
});

test.concurrent('an uninstall is undone by bringing back what it had deleted, while its record stayed', async () => {
  const release = await uninstalling(3);
  await copyBack(configMap(release.name, 'app'));
  await expectUndone(release, 'ConfigMap');
});

test.concurrent.for([
  ['that record', (release) => release.record()],
  ['ConfigMap', (release) => configMap(release.name, 'app')],
])("a copy of %s undoes an uninstall although helm's clock was an hour ahead", async ([evidence, objectOf]) => {
  const release = await uninstalling(4, 'uninstalling', 3_600_000);
  expect(await isScanned(release)).toBe(true);
  await copyBack(objectOf(release));
  await expectUndone(release, evidence);
});

test.concurrent('an object that a controller makes again undoes nothing', async () => {
  const release = await uninstalling();
  await copyBack(configMap(release.name, 'app'), { labels: {}, annotations: {} });
  expect([(await plane.unstick.plan(release.words)).targets[0].state, await isScanned(release)]).toEqual([
    'deleting',
    true,
  ]);
});

test.concurrent('an undone uninstall that unstick begins again is begun, until that too is undone', async () => {
  const release = await uninstalling();
  await copyBack(release.record());
  await plane.unstick.apply(release.words, ['delete'], untilMarked(release));
  expect([(await plane.unstick.plan(release.words)).targets[0].state, await isScanned(release)]).toEqual([
    'deleting',
    true,
  ]);

  // Whatever its clock said: by the time alone, this copy would be older than the uninstall.
  await release.edit(({ info }) => Object.assign(info, { deleted: new Date(Date.now() + 3_600_000) }));
  await copyBack(release.record());
  expect((await plane.unstick.plan(release.words)).targets[0].state).toBe('live');
});

test.concurrent('the hooks that passed for an undone uninstall are due again', async () => {
  const release = await helmRelease(plane, 4);
  await release.install([plain('app'), ...['a', 'b'].map((name) => plain(name, { 'helm.sh/hook': 'pre-delete' }))]);
  const due = async () => stepsOf(await plane.unstick.plan(release.words)).filter((step) => step.includes('run the'));
  await plane.unstick.apply(release.words, ['delete'], untilMarked(release));
  expect(await due()).toEqual([]);
  await nextSecond();
  await copyBack(configMap(release.name, 'app'));
  expect(await due()).toHaveLength(2);

  let steps = 0;
  const beforeStep = async () => steps++ && stop();
  await plane.unstick.apply(release.words, ['delete'], { beforeStep });
  expect(await due()).toEqual([expect.stringContaining(`ConfigMap ${release.name}/b`)]);
});

test.concurrent('a restored history goes only with --delete, and takes no newer object along', async () => {
  const release = await uninstalling(4, 'uninstalled');
  const [app, other] = await Promise.all(['app', 'other'].map((name) => copyBack(configMap(release.name, name))));
  await copyBack(release.record());
  const { plan, attempt } = await plane.unstick.apply(release.words, ['delete']);
  expect([stepsOf(plan), attempt.outcome]).toEqual([[expect.stringMatching(/^\[delete\] purge/)], 'done']);
  await expectUntouched(plane, app, other);
});

test.concurrent("Tiller's record tells the same", async () => {
  const name = uniqueName();
  const release = { name, words: `helm ${name} -n ${name}` };
  await createAll(plane, namespace(name), configMap(name, 'app'));
  const deleting = () => {
    const info = { status: { code: 5 }, deleted: { seconds: Math.floor(Date.now() / 1000) } };
    return tillerRecord('kube-system', { name, namespace: name, objects: [plain('app')], info });
  };
  const [record] = await createAll(plane, deleting());
  await plane.admin.patch(record, { data: deleting().data, metadata: { labels: { STATUS: 'DELETING' } } });
  expect(await isScanned(release)).toBe(true);
  await nextSecond();
  await copyBack(record);
  await expectUndone(release);
});
