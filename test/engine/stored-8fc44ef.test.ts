import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { listLeftovers, surveyLeftovers } from '../../src/leftovers/survey.ts';
import { listRecords } from '../../src/records/records.ts';
import { checkCluster } from '../../src/scan/health.ts';
import { said } from '../support/engine.ts';
import { runUnstick } from '../support/hosts.ts';
import { crd, kettle, secret } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
const using = (work) => plane.unstick.using(work);
// What the release 8fc44ef left in a cluster and in a file. Every later release has to open it: never regenerate it.
const sample = (extension) => fileURLToPath(new URL(`format-8fc44ef.${extension}`, import.meta.url));

test('the records, backups and loan marker of 8fc44ef open whole', async () => {
  const gate = (await createAll(plane, JSON.parse(readFileSync(sample('json'), 'utf8')))).at(-1);
  const { records, unreadable } = await using(listRecords);
  expect([unreadable, records]).toMatchObject([
    [],
    [
      { id: '22b8a1fb', attempts: [{ outcome: 'interrupted' }] },
      { id: '7e315aaa', backupFile: expect.stringContaining('orders.backup') },
      { id: '1a3b39c3', incident: { number: 2 }, ticked: [{ kind: 'volume' }] },
    ],
  ]);
  const { leftovers } = await using(async (cluster) => listLeftovers(await surveyLeftovers(cluster)));
  expect(leftovers).toMatchObject([{ kind: 'disk', identifier: 'vol-payments', size: '1Mi' }]);

  const checks = await using((cluster) => checkCluster(cluster, { readOnly: false, fix: true }));
  expect(checks.filter(({ text }) => said(text).endsWith('is now put back.'))).toHaveLength(1);
  expect((await plane.admin.get(gate)).webhooks[0].matchConditions).toBeUndefined();

  await plane.admin.create(crd('example.test'));
  await plane.admin.list('example.test/v1', 'Kettle');
  expect((await plane.unstick.apply('restore 1a3b39c3')).attempt.outcome).toBe('done');
  const [one, keys] = await Promise.all(
    [kettle('example.test', 'payments', 'one'), secret('payments', 'keys')].map(plane.admin.get),
  );
  expect([one.metadata.finalizers, keys.metadata.ownerReferences[0].uid, atob(keys.data.password)]).toEqual([
    ['example.test/drain'],
    one.metadata.uid,
    'made-up-value',
  ]);
});

test('a backup file of 8fc44ef opens whole', async () => {
  const { code, stdout } = await runUnstick(['backup', sample('backup')], { KUBECONFIG: plane.kubeconfig });
  expect([code, stdout.match(/^kind: .*/gm)]).toEqual([0, ['kind: Namespace', 'kind: Secret', 'kind: ConfigMap']]);
  expect(stdout).toContain(btoa('made-up-value'));
});
