import { once } from 'node:events';
import { createServer } from 'node:https';
import { expect, test } from 'vitest';
import { listRecords } from '../../src/records/records.ts';
import { kindsOf, said, stepsOf } from '../support/engine.ts';
import { apiService, configMap, manifest, namespace, uniqueName, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectRestored, expectUntouched, guard, sharedPlane } from '../support/scenario.ts';
import { keysOf, terminate } from '../support/states.ts';

// Each of these faults affects every namespace, so the tests take turns.
const plane = sharedPlane();

async function heldByApi(serviceNamespace) {
  const name = uniqueName();
  const [, , api] = await createAll(
    plane,
    namespace(name),
    namespace(`${name}-too`),
    apiService(`${name}.example.test`, serviceNamespace),
  );
  await until(async () => (await plane.admin.get(api)).status.conditions?.length);
  await Promise.all([name, `${name}-too`].map((one) => terminate(plane, one)));
  return { name, api };
}

test('a dead APIService is deleted, and the other namespaces it holds are named', async () => {
  const { name, api } = await heldByApi('absent');
  await createAll(plane, namespace(`${name}-a`), namespace(`${name}-b`));
  const unconsented = await plane.unstick.apply(`ns ${name}-a ${name}-b`);
  expect(unconsented.attempt.steps.map(({ status }) => status)).toEqual(['left-out', 'left-out']);

  const result = await plane.unstick.apply(`ns ${name}`);
  expect(said(result.plan.causes[0].summary)).toContain(`It also holds ${name}-too`);
  expect(stepsOf(result.plan)[0]).toBe(`delete the dead APIService ${api.metadata.name}`);
  expect(said(result.plan.steps)).not.toContain('finalize');
  await expectGone(plane, name, result);
  expect(await plane.admin.get(api)).toBeUndefined();
});

test('an unavailable APIService whose Service exists is only borrowed, with --force', async () => {
  await createAll(
    plane,
    namespace('metrics'),
    manifest('v1', 'Service', { name: 'gauges', namespace: 'metrics' }, { spec: { ports: [{ port: 443 }] } }),
  );
  const { name, api } = await heldByApi('metrics');
  expect((await plane.unstick.apply(`ns ${name}`)).attempt.outcome).toBe('blocked');
  expect((await plane.admin.get(api)).metadata.uid).toBe(api.metadata.uid);
  await expectGone(plane, name, await plane.unstick.apply(`ns ${name}`, ['force']));
  await expectRestored(plane, api);
  await plane.admin.delete(api);
});

test('an APIService that calls itself Available while its discovery is stale is found too', async () => {
  const server = createServer(plane.tls, (_, response) => response.end('not discovery')).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const name = uniqueName();
  const stale = apiService(`${name}.example.test`, 'metrics');
  Object.assign(stale.spec.service, { name: 'stale', port: server.address().port });
  const service = manifest(
    'v1',
    'Service',
    { name: 'stale', namespace: 'metrics' },
    { spec: { type: 'ExternalName', externalName: 'localhost' } },
  );
  const [, , api] = await createAll(plane, namespace(name), service, stale);
  await until(async () => (await plane.admin.get(api)).status.conditions[0].status === 'True');
  await terminate(plane, name);
  const result = await plane.unstick.apply(`ns ${name}`, ['force']);
  expect(said(result.plan.causes[0].evidence)).toContain('its discovery is stale');
  await expectGone(plane, name, result);
  await expectRestored(plane, api);
  await plane.admin.delete(api);
  server.close().closeAllConnections();
});

test("two dead catch-all webhooks are exempted for the deletion and for unstick's own records", async () => {
  const name = uniqueName();
  const [, , held, bystander] = await createAll(
    plane,
    namespace(name),
    namespace(`${name}-prod`),
    configMap(name, 'held', { finalizers: ['example.test/hold'] }),
    configMap(`${name}-prod`, 'bystander'),
  );
  await terminate(plane, name, held);
  const rule = { resources: ['*/*'], operations: ['*'] };
  const gates = [
    await plane.admin.create(webhook(`${name}-a`, { rule, type: 'Mutating' })),
    await guard(plane, webhook(`${name}-b`, { rule }), held),
  ];
  let intruder;
  const onProgress = () => {
    intruder ??= plane.admin.create(configMap('unstick-system', 'intruder')).catch((error) => error.message);
  };
  const result = await plane.unstick.apply(`ns ${name}`, [], { onProgress });
  expect(said(result.plan.causes)).toContain("unstick's own lock and backup");
  expect(await intruder).toContain('failed calling webhook');
  await expectGone(plane, name, result);
  expect((await plane.unstick.using(listRecords)).records[0]).toMatchObject({
    id: result.record.id,
    attempts: [{ outcome: 'done' }],
  });
  await expectUntouched(plane, bystander);
  for (const gate of gates) {
    await expectRestored(plane, gate);
    await plane.admin.delete(gate);
  }
});

test('with the namespace controller down, the content is deleted and the empty namespace is finalized with --force', async () => {
  const name = uniqueName();
  await until(() => plane.admin.create(namespace(name)));
  await createAll(plane, configMap(name, 'plain'));
  await plane.stopControllers();
  await terminate(plane, name);
  const first = await plane.unstick.apply(`ns ${name}`, [], { timeout: 4000 });
  expect(kindsOf(first.plan)).toEqual(['unknown']);
  expect(said(first.plan.causes[0].evidence)).toContain('Checked');
  expect(said(first.plan.steps)).not.toContain('finalize');
  expect(stepsOf(first.followUp)).toEqual([`[force] finalize the empty Namespace ${name}`]);
  expect(await keysOf(plane, name)).toEqual([`/registry/namespaces/${name}`]);
  await expectGone(plane, name, await plane.unstick.apply(`ns ${name}`, ['force']));
});
