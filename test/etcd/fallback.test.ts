import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { backupYaml } from '../../src/backup/print.ts';
import { discover } from '../../src/kube/api/discovery.ts';
import { keyOf } from '../../src/kube/etcd-keys.ts';
import { apiVersionOf } from '../../src/kube/objects.ts';
import { scan } from '../../src/scan/scan.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { configMap, crd, kettle, namespace, secret, uniqueName } from '../support/manifests.ts';
import { oneOfEach } from '../support/one-of-each.ts';
import { exec, freePort, until } from '../support/processes.ts';
import { createAll, expectGone, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { kettleNamespace, keysOf, terminate, undecryptableSecret } from '../support/states.ts';

const plane = sharedPlane();
const withEtcd = (access = {}, options = {}) => engine(plane, { etcd: { ...plane.etcd, ...access }, ...options });
const stored = async (key) => (await plane.etcdctl(['get', '--print-value-only', key])).stdout.trim();
const shell = (line) =>
  exec('sh', ['-c', line], { cwd: plane.dir, env: { ...plane.etcdEnv, PATH: `${plane.bin}:${process.env.PATH}` } });

async function corrupt(key, object) {
  await plane.etcdctl(['put', key, 'garbage']);
  await until(() =>
    plane.admin.get(object).then(
      () => false,
      () => true,
    ),
  );
}

test('every built-in type has the key that the API server writes', async () => {
  const { types } = await plane.unstick.using(({ kube }) => discover(kube));
  const kept = types.filter(({ verbs }) => verbs.includes('list') && verbs.includes('delete'));
  await oneOfEach(plane, uniqueName());
  const expected = [];
  for (const type of kept) {
    const object = await until(async () => (await plane.admin.list(apiVersionOf(type), type.kind))[0], 30_000);
    expected.push(keyOf('/registry', { type, ...object.metadata }));
  }
  const keys = await plane.etcdKeys();
  expect(expected.filter((key) => !keys.includes(key))).toEqual([]);
});

test.concurrent('an undecryptable Secret is saved and deleted by its exact key, only with --etcd', async () => {
  const { name, key, value } = await undecryptableSecret(plane);
  const [, neighbour] = await createAll(plane, namespace(`${name}-prod`), secret(`${name}-prod`, 'sealed'));
  const unstick = withEtcd({ endpoints: [`https://127.0.0.1:${await freePort()}`, ...plane.etcd.endpoints] });
  const refused = await unstick.apply(`ns ${name}`, ['delete', 'force']);
  expect(stepsOf(refused.plan)).toContain('[etcd] save and delete the etcd key of Secret sealed');
  expect(said(refused.plan.inventory.etcd)).toContain(key);
  expect([refused.attempt.outcome, await stored(key)]).toEqual(['blocked', value]);

  const result = await unstick.apply(`ns ${name}`, ['etcd']);
  await expectGone(plane, name, result);
  await expectUntouched(plane, neighbour);
  const [, putBack] = /^# +(printf.*)$/m.exec(await unstick.using((cluster) => backupYaml(cluster, result.record.id)));
  await shell(putBack);
  expect(await stored(key)).toBe(value);
  await plane.etcdctl(['del', key]);
});

test.concurrent('without etcd, or with the wrong one, a person gets the commands, backup first', async () => {
  const [{ name, key, value }, other] = await Promise.all([undecryptableSecret(plane), startControlPlane()]);
  const wrong = await engine(plane, { etcd: other.etcd }).plan(`ns ${name}`).finally(other.stop);
  expect(said(wrong.inventory.etcd)).toContain('does not hold this cluster');
  const { plan, attempt } = await plane.unstick.apply(`ns ${name}`, ['etcd']);
  expect(said([wrong.steps, plan.steps])).not.toContain('etcd');
  expect(attempt.outcome).toBe('blocked');
  const [{ text, commands }] = plan.inventory.etcd;
  expect(said(text)).toContain('only the provider can run them');
  await shell(commands[0]);
  expect((await shell(`cat *${name}*.json`)).stdout).toContain(btoa(value));
  expect(await plane.etcdKeys()).not.toContain(key);
});

test.concurrent("etcd's certificate is checked for the address that was configured", async () => {
  const elsewhere = createServer((socket) =>
    socket
      .pipe(connect(new URL(plane.etcd.endpoints[0]).port, '127.0.0.1'))
      .on('error', () => socket.destroy())
      .pipe(socket)
      .on('error', () => socket.destroy()),
  );
  await once(elsewhere.listen(0, '127.0.0.2'), 'listening');
  const etcd = await withEtcd({ endpoints: [`https://127.0.0.2:${elsewhere.address().port}`] }).using((cluster) =>
    cluster.etcd(),
  );
  elsewhere.close();
  expect(etcd.message).toContain('does not match');
});

test.concurrent('a key that changed after approval stays', async () => {
  const { name, group, one } = await kettleNamespace(plane);
  const key = `/registry/${group}/kettles/${name}/one`;
  await corrupt(key, one);
  const words = `kettles.${group} one -n ${name}`;
  const plan = await withEtcd().plan(words);
  expect(stepsOf(plan)).toEqual(['[delete,etcd] save and delete the etcd key of Kettle one']);
  await plane.etcdctl(['put', key, 'other garbage']);
  expect((await withEtcd().run(approvalOf(plan, ['delete', 'etcd']))).attempt.outcome).toBe('blocked');
  expect(await stored(key)).toBe('other garbage');
  expect((await withEtcd().apply(words, ['delete', 'etcd'])).attempt.outcome).toBe('done');
});

test.concurrent('instances of a force-deleted CRD are found in etcd, and cleared through the API', async () => {
  const { name, group, bystander } = await kettleNamespace(plane);
  await plane.admin.delete(crd(group));
  await until(async () => (await plane.admin.get(bystander)).metadata.deletionTimestamp);
  await plane.admin.patch(crd(group), { metadata: { finalizers: null } });
  await until(async () => !(await plane.kubectl(['get', '--raw', '/apis'])).stdout.includes(group));
  const unstick = withEtcd();
  expect((await unstick.using(scan)).findings.map(({ cause }) => cause.key)).toContain(
    `stranded customresourcedefinitions.apiextensions.k8s.io/kettles.${group}`,
  );
  expect(said((await unstick.plan(`ns ${name}`)).causes)).toContain(`etcd holds 2 objects of kettles.${group}`);

  const { plan, attempt, record } = await unstick.apply(`crd kettles.${group}`, ['force']);
  expect(stepsOf(plan)).toEqual([
    `[force] recreate CustomResourceDefinition kettles.${group} and delete it properly`,
    `remove ${group}/drain from Kettle ${name}-prod/other, ${name}/one, ${name}/two`,
  ]);
  expect([attempt.outcome, record.backedUp >= 3]).toEqual(['done', true]);
  expect((await plane.etcdKeys()).filter((key) => key.includes(group))).toEqual([]);
});

test.concurrent('after a server error that nothing explains, the follow-up plan offers the key', async () => {
  const name = uniqueName();
  const [, held] = await createAll(
    plane,
    namespace(name),
    configMap(name, 'held', { finalizers: ['example.test/hold'] }),
  );
  await plane.admin.delete(held);
  const proxy = await startFaultProxy(
    plane,
    ({ method, path }) => method === 'PATCH' && path.endsWith('/held') && { status: 500 },
  );
  const unstick = withEtcd({}, { kubeconfig: proxy.kubeconfig });
  const first = await unstick.apply(`cm held -n ${name}`, ['etcd']);
  expect(said(first.plan.inventory.etcd)).toContain('None is needed');
  expect(stepsOf(first.followUp)).toEqual([
    'remove example.test/hold from ConfigMap held',
    '[etcd] save and delete the etcd key of ConfigMap held',
  ]);
  expect((await unstick.run(approvalOf(first.followUp, ['etcd']))).attempt.outcome).toBe('done');
  expect(await plane.admin.get(held)).toBeUndefined();
  proxy.stop();
});

const since = (milliseconds, fault) => {
  let first;
  return () => {
    first ??= Date.now();
    return Date.now() - first < milliseconds && fault;
  };
};

test.concurrent.each([
  ['that passes after a few seconds', since(4000, { status: 500 }), 'done'],
  ['that says the server is unavailable', () => ({ status: 503 }), 'blocked'],
  ['that is an election in etcd', () => ({ status: 500, message: 'etcdserver: leader changed' }), 'blocked'],
  ['of a server that is not well', () => ({ status: 500 }), 'blocked', '/livez'],
])('a server error %s never leads to etcd', async (_, fault, outcome, alsoFailing) => {
  const [name, held] = await inNamespace(plane, (home) =>
    configMap(home, 'held', { finalizers: ['example.test/hold'] }),
  );
  await plane.admin.delete(held);
  const proxy = await startFaultProxy(
    plane,
    ({ isWrite, path }) => ((isWrite && path.endsWith('/held')) || path === alsoFailing) && fault(),
  );
  const unstick = withEtcd({}, { kubeconfig: proxy.kubeconfig });
  const { attempt, followUp } = await unstick.apply(`cm held -n ${name}`, ['etcd']).finally(proxy.stop);
  expect([attempt.outcome, followUp && stepsOf(followUp)]).toEqual(
    outcome === 'done' ? ['done', undefined] : ['blocked', ['remove example.test/hold from ConfigMap held']],
  );
});

test("an undecodable CRD's key goes after its instances", async () => {
  const name = uniqueName();
  const group = `${name}.example.test`;
  const [, definition] = await createAll(plane, namespace(name), crd(group), kettle(group, name, 'one', []));
  await corrupt(`/registry/apiextensions.k8s.io/customresourcedefinitions/kettles.${group}`, definition);
  const { plan, attempt } = await withEtcd().apply(`crd kettles.${group}`, ['delete', 'force', 'etcd']);
  expect(stepsOf(plan)).toEqual([
    '[delete,force,etcd] delete its content: 1 Kettle',
    `[delete,force,etcd] save and delete the etcd key of CustomResourceDefinition kettles.${group}`,
  ]);
  expect(attempt.outcome, said(attempt)).toBe('done');
  expect(
    (await plane.etcdKeys()).filter((key) => key.includes(`kettles.${group}`) || key.includes(`${group}/`)),
  ).toEqual([]);
});

test("an undecodable Namespace's key goes last, once nothing is left under it", async () => {
  const name = uniqueName();
  const [own, , , neighbour] = await createAll(
    plane,
    namespace(name),
    configMap(name, 'plain'),
    namespace(`${name}-prod`),
    configMap(`${name}-prod`, 'plain'),
  );
  await until(() => plane.admin.get(configMap(name, 'kube-root-ca.crt')));
  await plane.stopControllers();
  await corrupt(`/registry/namespaces/${name}`, own);
  const plan = await withEtcd().plan(`ns ${name}`);
  expect(stepsOf(plan).at(-1)).toBe(`[delete,etcd] save and delete the etcd key of Namespace ${name}`);
  await withEtcd().run(approvalOf(plan, ['delete', 'etcd'], { skip: [1] }), untilItWaits());
  expect(await keysOf(plane, name)).toContain(`/registry/namespaces/${name}`);
  await expectGone(plane, name, await withEtcd().run(approvalOf(plan, ['delete', 'etcd'])));
  await expectUntouched(plane, neighbour);
});

test('a real EncryptionConfiguration whose key was lost, under another prefix', async () => {
  const file = join(plane.dir, 'encryption.json');
  const encryptWith = (name) => {
    const providers = [{ aesgcm: { keys: [{ name, secret: randomBytes(32).toString('base64') }] } }];
    writeFileSync(
      file,
      JSON.stringify({
        apiVersion: 'apiserver.config.k8s.io/v1',
        kind: 'EncryptionConfiguration',
        resources: [{ resources: ['secrets'], providers }],
      }),
    );
  };
  encryptWith('old');
  const own = await startControlPlane({
    apiServerFlags: [`--encryption-provider-config=${file}`, '--etcd-prefix=/other'],
  });
  try {
    await createAll(own, namespace('vault'), secret('vault', 'one'), secret('vault', 'two'));
    encryptWith('new');
    await own.restartApiServer(undefined, '/livez');
    const [readable] = await createAll(own, secret('vault', 'readable'));
    await terminate(own, 'vault');
    const { plan, attempt } = await engine(own, { etcd: { ...own.etcd, prefix: '/other/' } }).apply('ns vault', [
      'etcd',
    ]);
    expect(stepsOf(plan)).toContain('[etcd] save and delete the etcd key of Secret one, two');
    expect([attempt.outcome, await own.admin.get(readable), await keysOf(own, 'vault')]).toEqual([
      'done',
      undefined,
      [],
    ]);
  } finally {
    await own.stop();
  }
});
