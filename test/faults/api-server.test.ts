import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { IN_FLIGHT } from '../../src/kube/api/client.ts';
import { cancelPlan } from '../../src/records/journal.ts';
import { readRecord } from '../../src/records/records.ts';
import { checkCluster } from '../../src/scan/health.ts';
import { scan } from '../../src/scan/scan.ts';
import { buildRunner, startRun } from '../support/crash.ts';
import { approvalOf, engine, said } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { configMap, crd, kettle, manifest, namespace, uniqueName, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectRestored, guard, sharedPlane } from '../support/scenario.ts';
import { operator } from '../support/states.ts';

const plane = sharedPlane();
beforeAll(buildRunner);

/** Held ConfigMaps that are being deleted, behind a dead webhook. */
async function blocked(count = 2) {
  const name = uniqueName();
  await createAll(plane, namespace(name));
  const held = await Promise.all(
    Array.from({ length: count }, async (_, index) =>
      plane.admin.delete(
        await plane.admin.create(configMap(name, `held-${index}`, { finalizers: [`${name}.example.test/hold`] })),
      ),
    ),
  );
  const gate = await guard(plane, webhook(name, { namespaces: [name], rule: { resources: ['configmaps'] } }), held[0]);
  const approval = approvalOf(await plane.unstick.plan(`cm --all -n ${name}`));
  const left = async () =>
    (await plane.admin.list('v1', 'ConfigMap', name)).filter(({ metadata }) => metadata.finalizers).length;
  async function expectFinished(result) {
    expect([result.attempt.outcome, await left()], said(result.attempt)).toEqual(['done', 0]);
    await expectRestored(plane, gate);
  }
  return { name, held, gate, approval, left, expectFinished };
}

async function runThrough(decide, approval, options) {
  const proxy = await startFaultProxy(plane, decide);
  return engine(plane, { kubeconfig: proxy.kubeconfig }).run(approval, options).finally(proxy.stop);
}

const isPatch = ({ isWrite, method }) => isWrite && method === 'PATCH';
const once = (matches, fault) => {
  let spent = false;
  return (call) => {
    if (spent || !matches(call)) return undefined;
    spent = true;
    return fault(call);
  };
};

test.concurrent('a seeded mix of 429s, 500s, resets and lost replies is ridden out', async () => {
  const { approval, expectFinished } = await blocked(20);
  const faults = [
    { status: 429, headers: { 'retry-after': '1' } },
    { status: 500 },
    'reset',
    { after: () => undefined },
  ];
  const dice = fc.sample(fc.noBias(fc.nat(39)), { seed: 7, numRuns: 5000 });
  await expectFinished(await runThrough(() => faults[dice.pop()], approval));
});

test.concurrent('deletions share kept-alive connections', async () => {
  const name = uniqueName();
  const names = Array.from({ length: 200 }, (_, index) => `item-${index}`);
  await createAll(
    plane,
    namespace(name),
    names.map((one) => configMap(name, one)),
  );
  const connections = new Set();
  const approval = approvalOf(await plane.unstick.plan(`cm ${names.join(' ')} -n ${name}`), ['delete']);
  const { attempt } = await runThrough(
    ({ method, connection }) => void (method === 'DELETE' && connections.add(connection)),
    approval,
  );
  expect(attempt.outcome).toBe('done');
  // The proxy speaks HTTP/1.1, where each request in flight has a connection. A busy machine makes the server seem far
  // away, and two requests skip the queue: the lock's heartbeat and the run's record.
  expect(connections.size).toBeLessThanOrEqual(IN_FLIGHT.far + 2);
});

test.concurrent('a conflict is worked out again from the object as it is now', async () => {
  const { held, approval } = await blocked(1);
  const meddle = once(isPatch, () =>
    plane.admin.patch(held[0], { metadata: { labels: { changed: 'yes' } } }).then(() => undefined),
  );
  expect((await runThrough(meddle, approval)).attempt.outcome).toBe('done');
});

test.concurrent('an expired list token starts the list again', async () => {
  const { name, approval, expectFinished } = await blocked(40);
  let expired = 0;
  const expire = once(
    ({ query, path }) => query.has('continue') && path.includes(name),
    () => ({ status: 410, count: expired++ }),
  );
  const result = await runThrough(expire, approval);
  await expectFinished(result);
  expect([expired, result.record.backedUp]).toEqual([1, 41]);
});

test.concurrent('a permission lost in mid-run is named, things are put back, and approving again finishes', async () => {
  const { gate, approval, expectFinished } = await blocked();
  const message = 'configmaps is forbidden: User "unstick" cannot patch resource "configmaps"';
  const { attempt } = await runThrough((call) => isPatch(call) && { status: 403, message }, approval);
  expect([attempt.outcome, said(attempt.steps[1].error)]).toEqual([
    'blocked',
    expect.stringContaining('A permission is missing'),
  ]);
  await expectRestored(plane, gate);
  await expectFinished(await plane.unstick.run({ ...approval, id: 'again' }));
});

test.concurrent('two plans that share a webhook and a target do not undo each other', async () => {
  const { name, approval, expectFinished } = await blocked(3);
  const second = approvalOf(await plane.unstick.plan(`cm held-0 -n ${name}`));
  const [all, one] = await Promise.all([plane.unstick.run(approval), plane.unstick.run(second)]);
  expect(one.attempt.outcome).toBe('done');
  await expectFinished(all);
});

test.concurrent('a run that only waits holds nobody up, keeps its exemption, and stops when cancelled', async () => {
  const [slow, quick] = await Promise.all([blocked(1), blocked(1)]);
  await operator(plane, { group: `${slow.name}.example.test`, namespace: slow.name, name: 'holder' });
  const patient = engine(plane, { stuckAfter: 3_600_000 });
  const approval = approvalOf(await patient.plan(`cm held-0 -n ${slow.name}`));
  let waits = false;
  const waiting = patient.run(approval, {
    onProgress: ({ activity }) => (waits ||= said(activity).startsWith('waiting for the controller')),
  });
  await until(() => waits);
  await quick.expectFinished(await plane.unstick.run(quick.approval));
  expect((await plane.admin.get(slow.gate)).webhooks[0].matchConditions).toHaveLength(1);
  await plane.unstick.using((cluster) => cancelPlan(cluster, approval, 'alice'));
  const { attempt } = await waiting;
  expect([attempt.outcome, said(attempt.error)]).toEqual(['interrupted', 'The plan was cancelled by alice.']);
  await expectRestored(plane, slow.gate);
});

test('twenty simultaneous deliveries to separate processes run once', async () => {
  const { approval, expectFinished } = await blocked();
  const results = await Promise.all(
    Array.from({ length: 20 }, () => startRun({ kubeconfig: plane.kubeconfig }, approval).ended),
  );
  expect(results.map(({ kind }) => kind).sort()).toEqual(['ran', ...Array(19).fill('repeat')]);
  await expectFinished(results.find(({ kind }) => kind === 'ran'));
});

test('a run that loses its Lease stops, and puts things back', async () => {
  const { gate, approval, left, expectFinished } = await blocked(100);
  const lease = manifest('coordination.k8s.io/v1', 'Lease', { name: 'unstick', namespace: 'unstick-system' });
  let stolen;
  let noticed = false;
  async function steal(call) {
    if (stolen && call.method === 'GET' && call.path.endsWith('/leases/unstick'))
      setTimeout(() => (noticed = true), 500);
    if (!isPatch(call)) return;
    stolen ??= plane.admin.patch(lease, { spec: { holderIdentity: 'another', leaseDurationSeconds: 1 } });
    await until(() => noticed);
  }
  const { attempt } = await runThrough(steal, approval);
  expect([attempt.outcome, said(attempt.error)]).toEqual(['interrupted', 'The run lost its lock on the cluster.']);
  expect(await left()).toBeGreaterThan(0);
  await expectRestored(plane, gate);
  await expectFinished(await plane.unstick.run({ ...approval, id: 'again' }));
});

test('promise 4: after a kill -9, scan and doctor report the exemption, and doctor --fix puts it back', async () => {
  const { name, gate, approval, expectFinished } = await blocked();
  const proxy = await startFaultProxy(plane, (call) => isPatch(call) && run.kill().then(() => 'reset'));
  const run = startRun({ kubeconfig: proxy.kubeconfig }, approval);
  await run.ended.finally(proxy.stop);
  const doctor = (fix) => plane.unstick.using((cluster) => checkCluster(cluster, { readOnly: false, fix }));
  const [{ borrowed }, checks] = await Promise.all([plane.unstick.using(scan), doctor(false)]);
  expect(said(borrowed)).toContain(`An exemption in ${name}, made for plan ${approval.ticket.id}, was not put back`);
  expect(checks.map(({ ok }) => ok)).toEqual([true, true, false]);
  expect((await plane.unstick.using((cluster) => readRecord(cluster, approval.ticket.id))).attempts[0].outcome).toBe(
    'interrupted',
  );
  expect((await doctor(true)).every(({ ok }) => ok)).toBe(true);
  await expectRestored(plane, gate);
  // A redelivery of the very same approval resumes it too.
  await expectFinished(await plane.unstick.run(approval));
});

test('an API server that restarts in mid-run is waited for', async () => {
  const { approval, expectFinished } = await blocked();
  let restarted;
  const restart = once(isPatch, () => {
    restarted = plane.restartApiServer();
    return 'reset';
  });
  const first = await runThrough(restart, approval);
  await restarted;
  // On a slow machine the restart outlasts the lock, and the run rightly stops.
  await expectFinished(
    first.attempt.outcome === 'done' ? first : await plane.unstick.run({ ...approval, id: 'again' }),
  );
});

test('an API server that restarts among many writes gets no object blamed for it', async () => {
  const name = uniqueName();
  const group = `${name}.example.test`;
  const kettles = Array.from({ length: 300 }, (_, index) => kettle(group, name, `held-${index}`));
  await createAll(plane, namespace(name), crd(group));
  await Promise.all(kettles.map(async (one) => plane.admin.delete(await plane.admin.create(one))));
  const unstick = engine(plane, { etcd: plane.etcd });
  let restarted;
  const onProgress = ({ activity }) => {
    if (said(activity).startsWith('remove')) restarted ??= plane.restartApiServer();
  };
  const words = `kettles.${group} --all -n ${name}`;
  const { attempt, followUp } = await unstick.apply(words, ['etcd'], { onProgress });
  await restarted;
  expect([!!restarted, said(followUp?.causes)]).toEqual([true, expect.not.stringContaining('server error')]);
  // On a slow machine the restart outlasts the lock, and the run rightly stops.
  if (attempt.outcome !== 'done') expect((await unstick.apply(words)).attempt.outcome).toBe('done');
  expect(await plane.admin.list(`${group}/v1`, 'Kettle', name)).toEqual([]);
});
