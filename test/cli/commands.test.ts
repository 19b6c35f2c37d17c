import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startControlPlane } from '../support/control-plane.ts';
import { root, runUnstick } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import { configMap, namespace, uniqueName, webhook } from '../support/manifests.ts';
import { exec, freePort, until } from '../support/processes.ts';
import { keysOf, operatorGone } from '../support/states.ts';

let plane;
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());

const bin = join(root, 'dist/unstick.js');
const unstick = (line, env = {}) => runUnstick(line.split(' '), { KUBECONFIG: plane.kubeconfig, ...env });
const shellEnv = (env = {}) => ({
  KUBECONFIG: plane.kubeconfig,
  TERM: 'xterm',
  NO_COLOR: '',
  SHELL: '/bin/sh',
  ...env,
});

/** A ConfigMap that is being deleted, and whose finalizer has no controller. */
async function held(finalizer = `${uniqueName()}.example.test/hold`) {
  const home = uniqueName();
  await plane.admin.create(namespace(home));
  const object = await plane.admin.create(configMap(home, 'settings', { finalizers: [finalizer] }));
  await plane.admin.delete(object);
  return { home, object, target: `cm settings -n ${home} --stuck-after 0s` };
}

function watch(child) {
  const seen = { text: '' };
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (seen.text += text));
  return { child, seen, ended: once(child, 'close').then(([code]) => ({ code, text: seen.text })) };
}

/** Runs the command in a real pseudo-terminal, and answers its question. A function answers once it is asked. */
async function inTerminal(line, answer, env) {
  const command = [process.execPath, bin, ...line.split(' ')];
  const args =
    process.platform === 'darwin'
      ? ['-q', '/dev/null', 'sh', '-c', `exec ${command.join(' ')}`]
      : ['-qec', command.join(' '), '/dev/null'];
  const { child, seen, ended } = watch(spawn('script', args, { env: { PATH: process.env.PATH, ...shellEnv(env) } }));
  await until(() => seen.text.includes('[y/N]') || child.exitCode !== null);
  child.stdin.write(typeof answer === 'function' ? await answer() : answer);
  return ended;
}

test.concurrent('once the target has gone, the command for what remains names its dependents', async () => {
  const home = uniqueName();
  await plane.admin.create(namespace(home));
  const owner = await plane.admin.create(configMap(home, 'owner'));
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: owner.metadata.uid }];
  await plane.admin.create(configMap(home, 'child', { ownerReferences, finalizers: [`${home}.example.test/hold`] }));
  const first = await unstick(`apply cm owner -n ${home} --delete --yes --timeout 60s`);
  const [, command] = /unstick (apply .*)\n(?![\s\S]*unstick apply)/.exec(first.stdout);
  expect([first.code, command]).toEqual([3, `apply configmaps child -n ${home} --yes --force`]);
  expect((await unstick(command)).code).toBe(0);
});

describe.concurrent('a stuck namespace', () => {
  test('whose operator is gone is found, planned, finished, recorded and restorable', async () => {
    const { name, group, one, bystander, neighbour } = await operatorGone(plane);
    const target = `ns ${name} --stuck-after 0s`;
    const [scan, text, json, markdown, unattended] = await Promise.all(
      [
        'scan --stuck-after 0s',
        `plan ${target}`,
        `plan ${target} -o json`,
        `plan ${target} -o markdown`,
        `apply ${target}`,
      ].map((line) => unstick(line)),
    );
    expect(scan.stdout).toContain(`unstick plan ns ${name}`);
    expect(text).toMatchObject({ code: 0, stderr: '' });
    expect(text.stdout).toMatch(/Why it is stuck[\s\S]*\/drain[\s\S]*Steps[\s\S]*Left behind[\s\S]*Next/);
    expect(text.stdout).toContain(`  unstick apply ${target}\n`);
    expect(text.stdout).not.toContain('\x1b');
    expect(JSON.parse(json.stdout).steps[0]).toMatchObject({
      summary: expect.stringContaining(`${group}/drain`),
      needs: [],
    });
    expect(json.stdout).not.toContain('"code"');
    expect(markdown.stdout).toContain('<details>');
    expect(unattended.code).toBe(3);
    expect(unattended.stdout).toContain(`unstick apply ${target} --yes\n`);
    expect((await plane.admin.get(one)).metadata.finalizers).toHaveLength(1);

    const applied = await unstick(`apply ${target} --yes`);
    expect(applied.code, applied.stdout + applied.stderr).toBe(0);
    expect(applied.stderr).toMatch(/^\[[\d.]+ s] /m);
    expect(await keysOf(plane, name)).toEqual([]);
    expect(await plane.admin.get(bystander)).toEqual(bystander);

    const [, id] = /unstick backup (\w{8})/.exec(applied.stdout);
    const ids = async (words) =>
      JSON.parse((await unstick(`history ${words} -o json`)).stdout).map((record) => record.id);
    expect(
      await Promise.all(
        [`namespace/${name} --since 1h`, `ns ${neighbour}`, `cm ${name}`, '--since 2999-01-01'].map(ids),
      ),
    ).toEqual([[id], [], [], []]);
    expect(await Promise.all([`-n ${name}`, 'ns --all'].map(ids))).toEqual([[id], expect.arrayContaining([id])]);
    const people = ['@System:ServiceAccount:unstick-system:unstick', 'alice'];
    expect(await Promise.all(people.map((login) => ids(`-n ${name} --by ${login}`)))).toEqual([[id], []]);
    expect((await unstick(`history ns ${name}`)).stdout).toMatch(
      new RegExp(`${id} +ns ${name} +Done .*serviceaccount`),
    );

    const restored = await plane.kubectl(['apply', '-f', '-'], (await unstick(`backup ${id}`)).stdout);
    expect(restored.code, restored.stderr).toBe(0);
    expect((await plane.admin.get(one)).metadata.deletionTimestamp).toBeUndefined();
  });

  test("with a third party's entry in spec.finalizers is finished", async () => {
    const name = uniqueName();
    await plane.admin.create({ ...namespace(name), spec: { finalizers: [`${name}.example.test/tenant`] } });
    await plane.admin.create(configMap(name, 'plain'));
    await plane.admin.delete(namespace(name));
    const { code, stdout, stderr } = await unstick(`apply ns ${name} --stuck-after 0s --force --yes`);
    expect(code, stdout + stderr).toBe(0);
    expect(await keysOf(plane, name)).toEqual([]);
  });
});

describe.concurrent('apply', () => {
  test('begins a deletion only with --delete, which a pasted --force is not', async () => {
    const home = uniqueName();
    await plane.admin.create(namespace(home));
    const object = await plane.admin.create(configMap(home, 'live'));
    const refused = await unstick(`apply kubectl delete cm live -n ${home} --force --yes --context staging`);
    expect(refused.code).toBe(3);
    expect(await plane.admin.get(object)).toEqual(object);
    const [, offered] = /^ +unstick (apply .*)/m.exec(refused.stdout);
    expect(offered).toBe(`apply cm live -n ${home} --context staging --yes --delete`);
    expect((await unstick(offered)).code).toBe(0);
    expect(await plane.admin.get(object)).toBeUndefined();
  });

  test('leaves out a skipped step, and refuses to skip one that does not exist', async () => {
    const { object, target } = await held();
    expect(await unstick(`apply ${target} --yes --skip 7`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('step 7'),
    });
    expect((await unstick(`apply ${target} --yes --skip 1`)).code).toBe(3);
    expect(await plane.admin.get(object)).toBeDefined();
  });

  test('after finishing some of its targets, offers a command for the rest', async () => {
    const { home, object } = await held();
    const live = await plane.admin.create(configMap(home, 'live'));
    const partial = await unstick(`apply cm settings live -n ${home} --stuck-after 0s --yes`);
    expect(partial.code).toBe(3);
    expect([await plane.admin.get(object), await plane.admin.get(live)]).toEqual([undefined, live]);
    expect((await unstick(/^ +unstick (apply .*)/m.exec(partial.stdout)[1])).code).toBe(0);
  });

  test('with --yes goes through a follow-up plan', async () => {
    const home = uniqueName();
    await plane.admin.create(namespace(home));
    const object = await plane.admin.create(configMap(home, 'later', { finalizers: [`${home}.example.test/hold`] }));
    const { code, stdout } = await unstick(`apply cm later -n ${home} --stuck-after 0s --delete --yes`);
    expect(code, stdout).toBe(0);
    expect(stdout.match(/^Plan \w{8} for/gm)).toHaveLength(2);
    expect(await plane.admin.get(object)).toBeUndefined();
  });

  test('asks in a terminal, and only yes is yes', async () => {
    const { object, target } = await held();
    const declined = await inTerminal(`apply ${target}`, '\n', { NO_COLOR: '1' });
    expect(declined).toMatchObject({ code: 3, text: expect.stringContaining('Nothing was changed') });
    expect(declined.text).not.toContain('\x1b[1m');
    expect((await inTerminal(`apply ${target}`, '\x04')).code).toBe(3);
    expect(await plane.admin.get(object)).toBeDefined();
    expect(await inTerminal(`apply ${target}`, 'y\n')).toMatchObject({
      code: 0,
      text: expect.stringContaining('\x1b[1mDone'),
    });
    expect(await plane.admin.get(object)).toBeUndefined();
  });

  test('spares what became protected while its question stood, however quick the yes', async () => {
    const home = uniqueName();
    await plane.admin.create(namespace(home));
    const object = await plane.admin.create(configMap(home, 'precious'));
    const { code, text } = await inTerminal(`apply ns ${home} --delete`, async () => {
      await plane.admin.patch(object, { metadata: { annotations: { 'unstick/protected': 'true' } } });
      return 'yes\n';
    });
    expect([code, text]).toEqual([3, expect.stringMatching(/\[y\/N].*precious.*protected/s)]);
    expect((await plane.admin.get(namespace(home))).status.phase).toBe('Active');
    expect(await plane.admin.get(object)).toBeDefined();
  });

  test('asks on standard error while a script takes the JSON', async () => {
    const { target } = await held();
    const file = join(plane.dir, 'asked.json');
    const { code, text } = await inTerminal(`apply ${target} -o json > ${file}`, 'y\n');
    expect([code, text]).toEqual([0, expect.stringMatching(/Plan.*\[y\/N]/s)]);
    expect(published('apply', { stdout: readFileSync(file, 'utf8') }).outcome).toBe('done');
  });

  test('finishes although its reader has gone', async () => {
    const { object, target } = await held();
    const child = spawn(process.execPath, [bin, ...`apply ${target} --yes`.split(' ')], { env: shellEnv() });
    child.stdout.destroy();
    child.stderr.destroy();
    expect(await once(child, 'exit')).toEqual([0, null]);
    expect(await plane.admin.get(object)).toBeUndefined();
  });

  /** A run that borrows an exemption, and then waits for a finalizer that is not stuck yet. */
  async function slow() {
    const name = uniqueName();
    const rule = { apiGroups: [''], resources: ['configmaps'], operations: ['DELETE'] };
    await plane.admin.create(namespace(name));
    const object = await plane.admin.create(
      configMap(name, 'slow', { finalizers: ['service.kubernetes.io/load-balancer-cleanup'] }),
    );
    const gate = await plane.admin.create(webhook(name, { namespaces: [name], rule }));
    await until(() =>
      plane.admin.delete(object, { dryRun: ['All'] }).then(
        () => false,
        () => true,
      ),
    );
    return { object, gate, line: `apply cm slow -n ${name} --yes --delete` };
  }

  test.each(['SIGINT', 'SIGTERM'])(
    'on %s stops, puts back what it borrowed, and says how to continue',
    async (signal) => {
      const { object, gate, line } = await slow();
      const { child, ended } = watch(spawn(process.execPath, [bin, ...line.split(' ')], { env: shellEnv() }));
      await until(async () => child.exitCode !== null || (await plane.admin.get(object)).metadata.deletionTimestamp);
      child.kill(signal);
      const { code, text } = await ended;
      expect(code, text).toBe(3);
      expect(text).toMatch(/Stopped after[\s\S]*To continue/);
      expect(text).toContain(`unstick ${line}\n`);
      expect((await plane.admin.get(gate)).webhooks).toEqual(gate.webhooks);
    },
  );

  test('gives up at --timeout, and shows what remains', async () => {
    const { code, stdout } = await unstick(`${(await slow()).line} --timeout 24s`);
    expect(code, stdout).toBe(3);
    expect(stdout).toMatch(/Timed out after[\s\S]*what remains/);
  });
});

describe.concurrent('bad input gets one line that names the cause', () => {
  async function refused(line, code, cause, env?) {
    const result = await unstick(line, env);
    expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(cause) });
    expect(result.stderr).toMatch(/^unstick: .*\n$/);
  }

  test('an unknown command', () => refused('aply ns a', 2, /unstick apply ns a/));
  test('an unknown flag', () => refused('apply ns a --froce', 2, /--force/));
  test('an unknown type', () => refused('plan teapots a', 1, /teapots/));
  test('an unknown context', () => refused('plan ns a --context prod', 2, /no context named prod/));
  test('an unknown backup', () => refused('backup 00000000', 1, /00000000/));
  test('a missing kubeconfig', () => refused('scan --kubeconfig absent.yaml', 1, /absent\.yaml/));
  test('a missing etcd certificate', () =>
    refused('scan', 1, /ETCDCTL_CERT/, { ...plane.etcdEnv, ETCDCTL_CERT: 'absent.pem' }));

  test('a namespace that does not exist, with near names', async () => {
    await plane.admin.create(namespace('payments'));
    await refused('apply ns paymnets --yes', 1, /paymnets.*payments/);
  });

  test('an unreachable cluster', async () => {
    const server = `https://127.0.0.1:${await freePort()}`;
    await refused('plan ns a', 1, /127\.0\.0\.1/, { KUBECONFIG: plane.kubeconfigFor(plane.user, { server }) });
  });

  test('credentials that the cluster does not accept', () =>
    refused('plan ns a', 1, /credentials/, { KUBECONFIG: plane.kubeconfigFor({ token: 'expired' }) }));

  test('a missing permission', async () =>
    refused('plan ns a', 1, /permission|may not|forbidden/i, {
      KUBECONFIG: plane.kubeconfigFor(await plane.certificateUser('CN=nobody')),
    }));
});

test('help lists examples, and a full disk is not a success', async () => {
  expect(await unstick('apply --help')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('unstick apply ns payments'),
  });
  const full = await exec('sh', ['-c', '"$0" "$1" --help > /dev/full', process.execPath, bin]);
  expect(full.code).toBe(1);
});
