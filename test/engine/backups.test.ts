import { randomBytes } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { readBackupFile } from '../../src/backup/file.ts';
import { lackOfRoom } from '../../src/backup/size.ts';
import { engine, said } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { runUnstick } from '../support/hosts.ts';
import { configMap, manifest, namespace, uniqueName } from '../support/manifests.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';

const MiB = 2 ** 20;
const plane = sharedPlane({ etcdFlags: [`--quota-backend-bytes=${40 * MiB}`] });
const unstick = (...args) => runUnstick(args.flat(), { KUBECONFIG: plane.kubeconfig });
const applyTo = (file, ...target) => unstick('apply', target, '--delete', '--force', '--yes', '--backup-to', file);
const documents = (yaml) => parseAllDocuments(yaml).map((document) => document.toJS());
const blob = (home, name, bytes) =>
  manifest('v1', 'Secret', { namespace: home, name }, { data: { value: randomBytes(bytes).toString('base64') } });
const parts = async (id) => (await plane.etcdKeys()).filter((key) => key.includes(`/backup-${id}`));

async function throughProxy(decide, work) {
  const proxy = await startFaultProxy(plane, decide);
  return work(engine(plane, { kubeconfig: proxy.kubeconfig }), proxy).finally(proxy.stop);
}

describe('18 MiB of Secrets, in an etcd that has about as much left', () => {
  const home = uniqueName();
  let secrets;
  beforeAll(async () => {
    const blobs = Array.from({ length: 20 }, (_, at) => blob(home, `s${at}`, 0.9 * MiB));
    [, ...secrets] = await createAll(plane, namespace(home), blobs);
  });

  test.each([
    ['with etcd', () => ({ etcd: plane.etcd }), /etcd has \d+ MiB of its quota left/],
    ['without it', () => ({}), /quota is not known.* at most 8 MiB/],
    ['over the limit', () => ({ backupLimit: MiB }), /backupLimit allows 1 MiB/],
  ])('%s, the plan gives the size, and the run stores and changes nothing', async (_, settings, reason) => {
    const { plan, attempt, record } = await engine(plane, settings()).apply(
      `secret ${secrets.map(({ metadata }) => metadata.name).join(' ')} -n ${home}`,
      ['delete'],
    );
    expect(said(plan.notes[0])).toContain('The backup will be about 18 MiB');
    for (const text of [said(plan.notes[0]), said(attempt.error)]) {
      expect(text).toMatch(reason);
      expect(text).toContain('--backup-to FILE');
    }
    expect(await parts(record.id)).toEqual([]);
    expect((await plane.etcdctl(['alarm', 'list'])).stdout).toBe('');
    await expectUntouched(plane, ...secrets);
  });

  test("the API server's metrics tell the size under the shipped RBAC, and without them the cautious limit holds", async () => {
    const vouched = engine(plane, { backupLimit: 2 ** 31, cautiousBackupLimit: 2 ** 31 });
    expect(said(await vouched.using((cluster) => lackOfRoom(cluster, 2 ** 30)))).toContain('its likely quota');
    await throughProxy(
      ({ path }) => (path === '/metrics' ? { status: 403 } : undefined),
      async ({ using }) => {
        expect(await using((cluster) => lackOfRoom(cluster, 7 * MiB))).toBeUndefined();
        expect(said(await using((cluster) => lackOfRoom(cluster, 9 * MiB)))).toContain('at most 8 MiB');
      },
    );
  });

  test('a write that fails halfway leaves no part', async () => {
    const isThirdPart = ({ method, body }) => method === 'POST' && /"backup-\w+-0-3"/.test(body);
    const full = { status: 500, message: 'etcdserver: mvcc: database space exceeded' };
    await throughProxy(
      (call) => (isThirdPart(call) ? full : undefined),
      async ({ apply }, proxy) => {
        const { attempt, record } = await apply(`secret s0 s1 s2 s3 -n ${home}`, ['delete']);
        expect(proxy.writes().some(({ body }) => body.includes(`backup-${record.id}-0-1`))).toBe(true);
        expect(said(attempt.error)).toMatch(/No part of it is left.*etcdctl alarm disarm/);
        expect(await parts(record.id)).toEqual([]);
      },
    );
    await expectUntouched(plane, ...secrets);
  });

  test('with --backup-to it finishes, and the file prints without a cluster', async () => {
    const refused = await unstick('apply', 'ns', home, '--delete', '--yes');
    expect(refused.stdout).toMatch(/unstick apply ns \S+ --backup-to unstick-\w{8}\.backup --yes --delete/);
    const file = join(plane.dir, 'my – backup');
    const { code, stdout } = await applyTo(file, 'ns', home);
    expect([code, statSync(file).mode & 0o777]).toEqual([0, 0o600]);
    expect(stdout).toContain(`unstick backup '${file}'`);
    expect(stdout).not.toContain('would be refused');
    const [{ plan, cluster }] = (await readBackupFile(file)).batches;
    expect(cluster.uid).toBe((await plane.admin.get(namespace('kube-system'))).metadata.uid);
    expect(await parts(plan)).toEqual([]);
    expect((await unstick('backup', plan)).stderr).toContain(file);
    const printed = await runUnstick(['backup', file], { KUBECONFIG: join(plane.dir, 'none') });
    expect(secrets.filter(({ data }) => !printed.stdout.includes(data.value)).length).toBe(0);
  });
});

describe('small backups', () => {
  const home = uniqueName();
  const create = (name, data = {}) => plane.admin.create({ ...configMap(home, name), data });
  beforeAll(() => createAll(plane, namespace(home)));

  test('cost the plan no whole object and the run no metrics, and the run removes the parts that a crash left', async () => {
    await createAll(plane, configMap(home, 'earlier'), configMap(home, 'small'));
    const earlier = (await plane.unstick.apply(`cm earlier -n ${home}`, ['delete'])).record.id;
    const marks = { labels: { 'unstick/kind': 'backup' }, annotations: { 'unstick/sha256': 'dead' } };
    const stray = (name) =>
      manifest('v1', 'Secret', { namespace: 'unstick-system', name, ...marks }, { type: 'unstick/backup' });
    await createAll(plane, ['backup-0badc0de-0-1', `backup-${earlier}-0-5`, `backup-${earlier}-1-1`].map(stray));
    await throughProxy(undefined, async ({ plan, apply }, { seen }) => {
      await plan(`cm small -n ${home}`);
      const reads = seen.filter(({ method, path }) => method === 'GET' && path.endsWith('/small'));
      expect(reads.filter(({ headers }) => !headers.accept.includes('Metadata'))).toEqual([]);
      await apply(`cm small -n ${home}`, ['delete']);
      expect(seen.map(({ path }) => path)).not.toContain('/metrics');
    });
    expect(await parts('0badc0de')).toEqual([]);
    expect(await parts(earlier)).toEqual([`/registry/secrets/unstick-system/backup-${earlier}-0-0`]);
  });

  test('a file only grows, survives a crash in the middle of a line, and shows damage', async () => {
    const file = join(plane.dir, 'grows');
    writeFileSync(file, '', { mode: 0o644 });
    await createAll(plane, { ...configMap(home, 'one'), data: { is: 'old\u2028' } }, configMap(home, 'two'));
    expect((await applyTo(file, 'cm', 'one', 'two', '-n', home)).code).toBe(0);
    const first = readFileSync(file, 'utf8');
    appendFileSync(file, `\n${first.slice(0, 300)}`);
    await create('one', { is: 'new' });
    expect((await applyTo(file, 'cm', 'one', '-n', home)).code).toBe(0);
    expect([readFileSync(file, 'utf8').startsWith(first), statSync(file).mode & 0o777]).toEqual([true, 0o600]);

    const { stdout, stderr } = await unstick('backup', file);
    expect(Object.fromEntries(documents(stdout).map(({ metadata, data }) => [metadata.name, data?.is]))).toEqual({
      one: 'new',
      two: undefined,
    });
    expect(stdout).toMatch(/# An earlier copy.*old/s);
    expect(stderr).toContain('1 unfinished batch');

    const reading = (text) => {
      writeFileSync(`${file}.copy`, text);
      return readBackupFile(`${file}.copy`);
    };
    expect((await reading(`\ufeff${first.replaceAll('\n', '\r\n')}`)).batches[0].entries).toHaveLength(2);
    await expect(reading(first.replace('old', 'odd'))).rejects.toThrow('does not match its checksum');
    await expect(reading(first.slice(0, -30))).rejects.toThrow('cut short');
    await expect(reading(first.replace(':1,', ':2,'))).rejects.toThrow('newer unstick');
    await expect(reading('apiVersion: v1\n')).rejects.toThrow('is not a backup');
  });

  test('a file that cannot take the backup stops the command before any change', async () => {
    const kept = await create('kept');
    const foreign = JSON.stringify({
      unstickBackup: 1,
      cluster: { name: 'prod', uid: 'other' },
      plan: '7f3a9c21',
      at: '',
    });
    const cases = [
      ['notes', 'my notes\n', 'overwrites nothing'],
      ['foreign', `${foreign}\n`, 'another cluster, prod'],
      ['missing/file', undefined, 'no such file or directory'],
    ];
    for (const [name, content, reason] of cases) {
      const file = join(plane.dir, name);
      if (content) writeFileSync(file, content);
      expect(await applyTo(file, 'cm', 'kept', '-n', home)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(reason),
      });
      expect(existsSync(file) ? readFileSync(file, 'utf8') : undefined).toBe(content);
    }
    await expectUntouched(plane, kept);
  });

  test('a name with a comma is one role, and two names of any other type', async () => {
    const role = (name) => manifest('rbac.authorization.k8s.io/v1', 'Role', { namespace: home, name });
    const lease = (name) => manifest('coordination.k8s.io/v1', 'Lease', { namespace: home, name });
    const odd = ['a,b', 'a b', 'a ', "-a's? #1"];
    const [a, b] = await createAll(plane, ['a', 'b', ...odd].map(role), ['a', 'b'].map(lease));
    const file = join(plane.dir, 'names');
    expect((await applyTo(file, '-n', home, ...odd.map((name) => `role/${name}`), 'lease/a,b')).code).toBe(0);
    const saved = documents((await unstick('backup', file)).stdout).map(({ metadata }) => metadata.name);
    expect(saved.sort()).toEqual([...odd, 'a', 'b'].sort());
    await expectUntouched(plane, a, b);
  });
});
