import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { backupYaml } from '../../src/backup/print.ts';
import { cancelPlan } from '../../src/records/journal.ts';
import { readRecord } from '../../src/records/records.ts';
import { approvalOf, engine, said, stepsOf } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease, plain } from '../support/helm.ts';
import {
  configMap,
  deployment,
  job,
  kettle,
  manifest,
  namespace,
  secret,
  uniqueName,
  webhook,
} from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { grantUnstick } from '../support/rbac.ts';
import { createAll, expectGone, expectRestored, expectUntouched, guard, sharedPlane } from '../support/scenario.ts';
import { boundVolume, kettleNamespace, operatorGone, terminate } from '../support/states.ts';

const plane = sharedPlane();

async function throughProxy(decide, work, rules) {
  const proxy = await startFaultProxy(plane, decide);
  return work(engine(plane, { kubeconfig: proxy.kubeconfig, ...rules }), proxy).finally(proxy.stop);
}

/** Two ConfigMaps that are being deleted, each held by its own gone controller. */
async function heldPair() {
  const name = uniqueName();
  const [, ...held] = await createAll(
    plane,
    namespace(name),
    ['one', 'two'].map((one) => configMap(name, one, { finalizers: [`example.test/${one}`] })),
  );
  const [one, two] = await Promise.all(held.map((object) => plane.admin.delete(object)));
  return { name, words: `cm --all -n ${name}`, one, two };
}

test.concurrent('promise 1: planning changes nothing, and works with read-only credentials', async () => {
  const { name, group, one } = await kettleNamespace(plane);
  const gate = await guard(
    plane,
    webhook(name, { namespaces: [name], rule: { apiGroups: [group], operations: ['*'] } }),
    one,
  );
  const [dry] = await createAll(plane, configMap(name, 'dry-run-me'));
  await plane.admin.create(
    webhook(`${name}-open`, {
      namespaces: [name],
      rule: { resources: ['configmaps'], operations: ['*'] },
      failurePolicy: 'Ignore',
    }),
  );
  const probed = await throughProxy(undefined, async (unstick, proxy) => {
    const plan = await unstick.plan(`ns ${name}`);
    expect(proxy.seen.some(({ method }) => method === 'DELETE')).toBe(true);
    expect(proxy.writes()).toEqual([]);
    return plan;
  });
  await expectUntouched(plane, one, gate, dry);

  const reader = engine(plane, {
    kubeconfig: plane.kubeconfigFor(await grantUnstick(plane.admin, { readOnly: true })),
  });
  const unprobed = await reader.plan(`ns ${name}`);
  expect(stepsOf(unprobed)).toEqual(stepsOf(probed));
  expect(said(unprobed.notes)).toContain('Admission was not probed');
  await expect(reader.run(approvalOf(unprobed, ['delete']))).rejects.toThrow('A permission is missing');
});

test.concurrent('promise 2: only approved steps run, each with a precondition', async () => {
  const { name, group, one, two } = await operatorGone(plane);
  const plan = await plane.unstick.plan(`kettles.${group} one -n ${name}`);
  const wider = await plane.unstick.plan(`ns ${name}`);
  await throughProxy(undefined, async (unstick, proxy) => {
    // The namespace is the target, but only the step on one Kettle was approved.
    const approval = approvalOf({ ...wider, steps: plan.steps });
    const { attempt, followUp } = await unstick.run(approval);
    expect([attempt.outcome, stepsOf(followUp)]).toEqual(['blocked', [`remove ${group}/drain from Kettle two`]]);
    const changes = proxy.writes().filter(({ path }) => !path.includes('unstick-system'));
    expect(changes.map(({ body }) => JSON.parse(body).metadata.uid)).toEqual([one.metadata.uid]);
  });
  expect((await plane.admin.get(two)).metadata.finalizers).toHaveLength(1);
});

test.concurrent('promise 2: a skipped step does not run, nor one whose risk has risen', async () => {
  const { name, words, one, two } = await heldPair();
  const plan = await plane.unstick.plan(words);
  const { attempt } = await plane.unstick.run(approvalOf(plan, [], { skip: [2] }));
  expect(attempt.steps.map(({ status }) => status)).toEqual(['done', 'left-out']);
  expect(await plane.admin.get(one)).toBeUndefined();
  const risen = await engine(plane, { stuckAfter: 3_600_000 }).run(approvalOf(plan));
  expect(risen.attempt.steps[1]).toMatchObject({ status: 'left-out', needs: ['force'] });
  await expectUntouched(plane, two);
  expect(risen.attempt.targets.map(({ words }) => words)).toEqual([
    `configmaps one -n ${name}`,
    `configmaps two -n ${name}`,
  ]);
});

test.concurrent('promise 2: what was recreated under the same name, or gained a volume, is untouched', async () => {
  const [recreated, grown] = [uniqueName(), uniqueName()];
  await createAll(plane, namespace(recreated), namespace(grown));
  const plan = await plane.unstick.plan(`ns ${recreated} ${grown}`);
  await terminate(plane, recreated);
  const [successor] = await Promise.all([
    until(() => plane.admin.create(namespace(recreated))),
    boundVolume(plane, grown, 'Delete'),
  ]);
  const { attempt, followUp } = await plane.unstick.run(approvalOf(plan, ['delete', 'force']));
  expect(attempt.targets.map(({ outcome }) => outcome)).toEqual(['replaced', 'remains']);
  expect(said(followUp.cautions)).toContain(`${grown}-disk`);
  await expectUntouched(plane, successor);
  expect((await plane.admin.get(namespace(grown))).status.phase).toBe('Active');
});

test.concurrent('promise 3: the backup comes first, and kubectl apply restores it', async () => {
  const { name, group } = await kettleNamespace(plane);
  const service = manifest('v1', 'Service', { name: 'web', namespace: name }, { spec: { ports: [{ port: 80 }] } });
  const data = { yes: 'no', octal: '010', date: '2020-01-01' };
  await createAll(plane, secret(name, 'token'), deployment(name, 'web'), job(name, 'chore'), service, {
    ...configMap(name, 'tricky'),
    data,
  });
  await until(async () => (await plane.admin.list('v1', 'Pod', name)).length === 2);
  const result = await throughProxy(undefined, async (unstick, proxy) => {
    const ran = await unstick.apply(`ns ${name}`, ['delete', 'force']);
    const paths = proxy.writes().map(({ path }) => path);
    expect(paths.findIndex((path) => path.endsWith('/secrets'))).toBeLessThan(
      paths.findIndex((path) => !path.includes('unstick-system')),
    );
    return ran;
  });
  await expectGone(plane, name, result);
  const yaml = await plane.unstick.using((cluster) => backupYaml(cluster, result.record.id));
  expect(yaml).not.toMatch(/^[# ]*(uid|deletionTimestamp|resourceVersion|ownerReferences):|kind: Event/m);
  const remade = [...yaml.matchAll(/^# kind: (\w+)/gm)].map(([, kind]) => kind);
  expect(remade.sort()).toEqual(['ConfigMap', 'Pod', 'Pod', 'ReplicaSet', 'ServiceAccount']);
  expect(parseAllDocuments(yaml).length + remade.length).toBe(result.record.backedUp);
  expect(await plane.kubectl(['apply', '-f', '-'], yaml)).toMatchObject({ code: 0 });
  expect((await plane.admin.get(configMap(name, 'tricky'))).data).toEqual(data);
  expect(atob((await plane.admin.get(secret(name, 'token'))).data.password)).toBe('made-up-value');
  expect(await plane.admin.get(kettle(group, name, 'one'))).toBeDefined();
});

test.concurrent('promise 3: no backup, no change', async () => {
  const { words, one, two } = await heldPair();
  const tooLarge = await engine(plane, { backupLimit: 100 }).apply(words);
  expect([tooLarge.attempt.outcome, said(tooLarge.attempt.error)]).toEqual([
    'failed',
    expect.stringContaining('backupLimit'),
  ]);
  const refused = await throughProxy(
    ({ isWrite, path }) => isWrite && path.endsWith('/secrets') && { status: 403 },
    (unstick) => unstick.apply(words),
  );
  expect(refused.attempt.outcome).toBe('failed');
  await expectUntouched(plane, one, two);
});

test.concurrent('promise 4: an exemption has a marker while it lasts, and is put back beside what others changed', async () => {
  const { name, words, one } = await heldPair();
  const gate = await guard(
    plane,
    webhook(name, { namespaces: [name], rule: { resources: ['configmaps'], operations: ['*'] } }),
    one,
  );
  let during;
  async function look({ isWrite, path }) {
    if (!isWrite || !path.endsWith('/one')) return;
    during = await plane.admin.patch(gate, { metadata: { labels: { owner: 'somebody' } } });
    await expect(plane.admin.create(configMap(name, 'new'))).rejects.toThrow('failed calling webhook');
  }
  expect((await throughProxy(look, (unstick) => unstick.apply(words))).attempt.outcome).toBe('done');
  const marker = JSON.parse(Object.values(during.metadata.annotations)[0]);
  expect(marker).toMatchObject({ expires: expect.any(String), what: { original: { matchConditions: [] } } });
  await expectRestored(plane, { ...gate, metadata: { ...gate.metadata, labels: { owner: 'somebody' } } });
});

test.concurrent('promise 5: what cannot be read is unverified, never empty', async () => {
  const { name } = await operatorGone(plane);
  let changed = false;
  function forbid({ path, method, isWrite }) {
    changed ||= isWrite && method === 'PATCH' && path.includes('/kettles/');
    return changed && path.endsWith('/podtemplates') && { status: 403 };
  }
  await throughProxy(forbid, async (unstick, proxy) => {
    const { attempt, followUp } = await unstick.apply(`ns ${name}`);
    expect(followUp.targets[0].unverified).toEqual(['podtemplates']);
    expect(attempt).toMatchObject({ outcome: 'blocked', targets: [{ outcome: 'unverified' }] });
    expect(proxy.seen.filter(({ query }) => query.has('resourceVersion') && !query.has('watch'))).toEqual([]);
  });
});

test.concurrent('promise 6: repeats are harmless, and a cancelled plan stays cancelled', async () => {
  const { words, one } = await heldPair();
  const plan = await plane.unstick.plan(words);
  const cancelled = approvalOf(plan);
  await plane.unstick.using((cluster) => cancelPlan(cluster, cancelled, 'alice'));
  expect((await plane.unstick.run(cancelled)).kind).toBe('cancelled');
  await expectUntouched(plane, one);

  const approval = approvalOf(plan);
  await throughProxy(undefined, async (unstick, proxy) => {
    const results = await Promise.all(Array.from({ length: 5 }, () => unstick.run(approval)));
    results.push(await unstick.run(approval), await unstick.run({ ...approval, id: 'approved again' }));
    expect(results.map(({ kind }) => kind).sort()).toEqual(['ran', ...Array(6).fill('repeat')]);
    expect(proxy.writes().filter(({ path }) => path.endsWith('/one'))).toHaveLength(1);
  });
  const record = await plane.unstick.using((cluster) => readRecord(cluster, approval.ticket.id));
  expect(record).toMatchObject({ requestedBy: ['alice'], attempts: [{ approvedBy: ['bob'], outcome: 'done' }] });
});

test.concurrent('promise 7: nothing secret is in a plan or a record', async () => {
  const planted = `s3cr3t${randomBytes(6).toString('hex')}`;
  const release = await helmRelease(plane, 3);
  const { name } = release;
  const held = { finalizers: ['example.test/hold'], annotations: { note: planted } };
  await release.install([{ ...plain('app'), data: { planted } }], { flags: ['--set', `password=${planted}`] });
  const status = {
    conditions: [
      {
        type: 'Ready',
        status: 'False',
        message: `cannot reach postgres://app:${planted}@db, token=${planted}`,
        reason: 'Failed',
      },
    ],
  };
  const [, service] = await createAll(
    plane,
    { ...secret(name, 'token', held), stringData: { planted } },
    manifest('v1', 'Service', { name: 'web', namespace: name, ...held }, { spec: { ports: [{ port: 80 }] } }),
  );
  await plane.admin.patch(
    service,
    { status: { conditions: [{ ...status.conditions[0], lastTransitionTime: '2020-01-01T00:00:00Z' }] } },
    '/status',
  );
  const results = [
    await plane.unstick.plan(release.words),
    await plane.unstick.apply(`ns ${name}`, ['delete', 'force']),
  ];
  expect(JSON.stringify(results)).toContain('cannot reach postgres://[redacted]@db');
  for (const form of [planted, btoa(planted)]) expect(JSON.stringify(results)).not.toContain(form);
});

test.concurrent('what is protected gets no step, whatever the flags', async () => {
  const [annotated, containing, listed] = [uniqueName(), uniqueName(), uniqueName('prod')];
  const annotations = { 'unstick/protected': 'true' };
  await createAll(
    plane,
    namespace(annotated, { annotations }),
    configMap(annotated, 'a'),
    namespace(containing),
    configMap(containing, 'a', { annotations }),
    namespace(listed),
    configMap(listed, 'a'),
    configMap('kube-system', listed),
  );
  const strict = engine(plane, { protected: ['prod-*'] });
  const system = ['default', 'kube-system', 'kube-public', 'kube-node-lease', 'unstick-system'];
  for (const words of [
    ...[...system, annotated, containing, listed].map((name) => `ns ${name}`),
    `cm a -n ${annotated}`,
    `cm a -n ${listed}`,
    `cm ${listed} -n kube-system`,
    'sa unstick -n unstick-system',
  ]) {
    const plan = await strict.plan(words);
    expect([words, plan.steps, said(plan.refusals)]).toEqual([words, [], expect.stringContaining('is protected')]);
  }
  const lifted = engine(plane, { allowKubeSystem: true });
  expect((await lifted.plan('ns kube-system')).steps).toEqual([]);
  const plan = await lifted.plan(`cm ${listed} -n kube-system`);
  expect(plan.steps).toHaveLength(1);
  expect((await strict.run(approvalOf(plan, ['delete', 'force', 'etcd']))).attempt.outcome).toBe('blocked');
});
