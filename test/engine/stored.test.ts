import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { backupYaml } from '../../src/backup/print.ts';
import { prune } from '../../src/engine/run/prune.ts';
import { listRecords } from '../../src/records/records.ts';
import { checkCluster } from '../../src/scan/health.ts';
import { engine, said } from '../support/engine.ts';
import { apiService, configMap, namespace, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectRestored, guard, sharedPlane } from '../support/scenario.ts';
import { terminate } from '../support/states.ts';

const plane = sharedPlane();
const using = (work) => plane.unstick.using(work);
// What format version 1 left in a cluster. Every later release has to open it: never regenerate it.
const stored = JSON.parse(readFileSync(new URL('format-v1.json', import.meta.url), 'utf8'));

test('a run record, a backup and loan markers of format version 1 open whole', async () => {
  const gate = (await createAll(plane, stored)).at(-1);
  const [record] = (await using(listRecords)).records;
  expect(record).toMatchObject({
    id: '7f3a9c21',
    targets: ['ns payments'],
    attempts: [{ outcome: 'done', approvedBy: ['bob'] }],
  });
  expect(said(record.attempts[0].steps)).toContain('remove example.test/hold from ConfigMap held');

  const yaml = await using((cluster) => backupYaml(cluster, record.id));
  expect(yaml).toContain('colour: red');
  expect(yaml).toContain(btoa('k8s:enc:aescbc:v1:lost:x'));

  const checks = await using((cluster) => checkCluster(cluster, { readOnly: false, fix: true }));
  expect(checks.filter(({ text }) => said(text).endsWith('is now put back.'))).toHaveLength(2);
  expect((await plane.admin.get(gate)).webhooks[0].matchConditions).toBeUndefined();
  expect((await plane.admin.get(apiService('gauges.example.test'))).spec.service.namespace).toBe('metrics');
});

test('backups are kept for 30 days, and records for 400', async () => {
  async function keptAfter(days) {
    await using((cluster) =>
      prune({ ...cluster, kube: { ...cluster.kube, now: () => Date.now() + days * 86_400_000 } }),
    );
    const lists = await Promise.all(
      ['Secret', 'ConfigMap'].map((kind) => plane.admin.list('v1', kind, 'unstick-system')),
    );
    return [...new Set(lists.flat().flatMap(({ metadata }) => metadata.labels?.['unstick/kind'] ?? []))];
  }
  expect(await keptAfter(29)).toEqual(['backup', 'record']);
  expect(await keptAfter(31)).toEqual(['record']);
  expect(await keptAfter(401)).toEqual([]);
});

test('the first run creates its namespace, even behind a dead catch-all webhook', async () => {
  await terminate(plane, 'unstick-system');
  await plane.admin.delete(apiService('gauges.example.test'));
  await until(async () => !(await plane.admin.get(namespace('unstick-system'))));
  const [held] = await createAll(plane, configMap('default', 'held', { finalizers: ['example.test/hold'] }));
  await plane.admin.delete(held);
  const gate = await guard(plane, webhook('all', { rule: { resources: ['*/*'], operations: ['*'] } }), held);
  const { attempt, record } = await engine(plane, { kubeconfig: plane.adminKubeconfig }).apply('cm held -n default');
  expect([attempt.outcome, record.backedUp], said(attempt)).toEqual(['done', 2]);
  await expectRestored(plane, gate);
});
