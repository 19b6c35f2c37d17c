import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sealLine } from '../../src/backup/file.ts';
import { backupYaml } from '../../src/backup/print.ts';
import { Target } from '../../src/syntax/target.ts';
import { propose } from '../../src/targets/propose.ts';
import { conversation, idOf, offered, shown } from '../support/conversation.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { finishJob, helmRelease } from '../support/helm.ts';
import { runUnstick } from '../support/hosts.ts';
import {
  apiService,
  configMap,
  crd,
  deployment,
  job,
  kettle,
  manifest,
  namespace,
  ownedBy,
  secret,
  uniqueName,
  webhook,
} from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { boundVolume, forceFinalize } from '../support/states.ts';

const plane = sharedPlane();
const get = (object) => plane.admin.get(object);
const terminal = (...args) => runUnstick(args, { KUBECONFIG: plane.kubeconfig });
const service = (home, name, spec = {}) =>
  manifest('v1', 'Service', { namespace: home, name }, { spec: { ports: [{ port: 80 }], ...spec } });

async function fresh(...contents) {
  const home = uniqueName();
  await createAll(
    plane,
    namespace(home),
    contents.map((name) => configMap(home, name)),
  );
  return home;
}
async function remove(words) {
  const { attempt, record } = await plane.unstick.finish(words, ['delete', 'force']);
  expect(attempt.outcome, said(attempt)).toBe('done');
  return record.id;
}
async function restore(words) {
  const result = await plane.unstick.apply(`restore ${words}`);
  expect(result.attempt.outcome, said(result)).toBe('done');
  return result;
}

describe.concurrent('a restore', () => {
  test('brings back an application that Helm can upgrade, and a second one changes nothing', async () => {
    const release = await helmRelease(plane, 4);
    const home = release.name;
    const group = `${home}.example.test`;
    await release.install([deployment(home, 'web')]);
    const [, parent, pinned, migration] = await createAll(
      plane,
      crd(group),
      kettle(group, home, 'parent', []),
      service(home, 'pinned', { type: 'NodePort' }),
      job(home, 'migrate'),
    );
    const [password] = await createAll(plane, secret(home, 'password', { ownerReferences: ownedBy(parent) }));
    const account = manifest('v1', 'ServiceAccount', { namespace: home, name: 'default' });
    await until(() => plane.admin.patch(account, { imagePullSecrets: [{ name: 'registry' }] }));
    const [{ claim, volume }] = await Promise.all([boundVolume(plane, home), finishJob(plane, migration, 'succeed')]);
    await until(async () => (await get(migration)).status.conditions);
    const id = await remove(`ns/${home} crd/kettles.${group}`);

    const { plan } = await restore(id);
    expect(stepsOf(plan)).toEqual([
      `create Namespace ${home}`,
      `create CustomResourceDefinition kettles.${group}`,
      'create ServiceAccount default',
      expect.stringMatching(/^create Secret .*password/),
      `free the retained PersistentVolume ${home}-disk for its claim`,
      'create PersistentVolumeClaim data',
      'create Service pinned',
      'create Kettle parent',
      'create Deployment web',
      'tie Secret password to its owners',
    ]);
    expect(said(plan.cautions)).toContain('This starts running Deployment web');
    expect(said(plan.notes)).toMatch(/do not run again.*Job migrate/);
    expect(await get(migration)).toBeUndefined();
    expect((await get(pinned)).spec).toEqual(pinned.spec);
    expect((await get(account)).imagePullSecrets).toEqual([{ name: 'registry' }]);
    const { metadata, data } = await get(password);
    expect([data, metadata.annotations, metadata.ownerReferences]).toEqual([
      password.data,
      undefined,
      ownedBy(await get(parent)),
    ]);
    await until(async () => (await get(volume)).spec.claimRef.uid === (await get(claim)).metadata.uid);
    const upgraded = await release.helm(['upgrade', home, release.chart([deployment(home, 'web', 2)])]);
    expect(upgraded.code, upgraded.stderr).toBe(0);

    const again = await plane.unstick.plan(`restore ${id}`);
    expect([again.steps, again.targets[0].state]).toEqual([[], 'restored']);
    expect(said(again.leftovers)).toContain('Left alone');
  });

  test('of a release whose uninstall had begun says how to make it deployed, and that works', async () => {
    const release = await helmRelease(plane, 4);
    await release.install([configMap(release.name, 'settings')]);
    await release.edit((stored) => Object.assign(stored.info, { status: 'uninstalling' }));
    await plane.admin.patch(release.record(), { metadata: { labels: { status: 'uninstalling' } } });
    const { attempt } = await restore(await remove(release.words));
    const [, ...rollback] = attempt.leftovers[0].commands[0].split(' ');
    for (const args of [rollback, ['upgrade', release.name, release.chart([configMap(release.name, 'other')])]]) {
      const { code, stderr } = await release.helm(args);
      expect(code, stderr).toBe(0);
    }
    expect(await release.left(['v1 ConfigMap'])).toEqual(['other']);
  });

  test('never binds a destroyed or taken volume, and gives up a taken address', async () => {
    const home = await fresh();
    const dataSource = { apiGroup: 'snapshot.storage.k8s.io', kind: 'VolumeSnapshot', name: 'nightly' };
    const [lost, taken] = await Promise.all([
      boundVolume(plane, home, 'Delete', '-lost', { dataSource }),
      boundVolume(plane, home, 'Retain', '-taken'),
    ]);
    const [web] = await createAll(plane, service(home, 'web'));
    const id = await remove(`pvc/data-lost pvc/data-taken svc/web -n ${home}`);
    await plane.admin.patch(taken.volume, { spec: { claimRef: { name: 'other', uid: null } } });
    await until(() => plane.admin.create(service(home, 'squatter', { clusterIP: web.spec.clusterIP })));

    const cautions = said((await restore(id)).plan.cautions);
    expect(cautions).toMatch(/No data comes back with PersistentVolumeClaim data-lost/);
    expect(cautions).toMatch(/data-taken: another claim has the old volume/);
    expect(cautions).toContain(web.spec.clusterIP);
    for (const { claim } of [lost, taken]) expect((await get(claim)).spec.volumeName).toBeUndefined();
    expect(JSON.stringify(lost.claim.spec)).toContain('nightly');
    expect(JSON.stringify((await get(lost.claim)).spec)).not.toContain('nightly');
    expect((await get(taken.volume)).spec.claimRef.name).toBe('other');
  });

  test('brings back a claim that is older than the LimitRange which would refuse it', async () => {
    const home = await fresh();
    const { claim } = await boundVolume(plane, home);
    const limits = [{ type: 'PersistentVolumeClaim', max: { storage: '1Ki' } }];
    await createAll(plane, manifest('v1', 'LimitRange', { namespace: home, name: 'small' }, { spec: { limits } }));
    const { plan } = await restore(await remove(`limitrange/small pvc/data -n ${home}`));
    expect(said(plan.steps.map(({ summary }) => summary))).toMatch(/create PersistentVolumeClaim.*create LimitRange/s);
    expect((await get(claim)).spec.volumeName).toBe(`${home}-disk`);
  });

  test('sees what a namespace that was forced away still holds, and takes no volume from it', async () => {
    const home = await fresh();
    const { volume, claim } = await boundVolume(plane, home);
    await plane.admin.patch(claim, { metadata: { finalizers: [`${home}.test/hold`] } });
    const { record } = await plane.unstick.apply(`ns ${home}`, ['delete']);
    await until(async () => (await get(claim)).metadata.deletionTimestamp);
    await forceFinalize(plane, home);
    await until(async () => !(await get(namespace(home))));
    const plan = await plane.unstick.plan(`restore ${record.id}`);
    expect([plan.steps, said(plan.refusals)]).toEqual([[], expect.stringContaining('data is still Terminating')]);
    expect((await get(volume)).spec.claimRef.uid).toBe(claim.metadata.uid);
  });

  test('leaves alone a default ServiceAccount that somebody has given a Secret', async () => {
    const home = await fresh();
    const account = manifest('v1', 'ServiceAccount', { namespace: home, name: 'default' });
    await until(() => get(account));
    await plane.admin.patch(account, { imagePullSecrets: [{ name: 'old' }] });
    const id = await remove(`sa default -n ${home}`);
    await until(() => get(account));
    await plane.admin.patch(account, { secrets: [{ name: 'mine' }] });
    expect((await plane.unstick.plan(`restore ${id}`)).steps).toEqual([]);
  });

  test('gathers the runs of one deletion and no other, with the finalizers that they took off', async () => {
    const home = await fresh('earlier');
    const unrelated = await remove(`ns ${home}`);
    const finalizers = ['second', 'first'].map((name) => `${home}.example.test/${name}`);
    const [, plain, held] = await createAll(
      plane,
      namespace(home),
      configMap(home, 'plain'),
      configMap(home, 'held', { finalizers }),
    );
    const plan = await plane.unstick.plan(`ns ${home}`);
    const skip = plan.steps.filter(({ summary }) => said(summary).includes(finalizers[0])).map(({ number }) => number);
    const first = await plane.unstick.run(approvalOf(plan, ['delete'], { skip }), untilItWaits());
    await plane.admin.delete(namespace(home));
    await until(async () => !(await get(plain)));
    expect(said((await plane.unstick.plan(`restore ${first.record.id}`)).refusals)).toContain(
      `Namespace ${home} is still Terminating`,
    );
    const second = await remove(`ns ${home}`);

    const byFirst = await plane.unstick.plan(`restore ${first.record.id}`);
    expect(stepsOf(await plane.unstick.plan(`restore ${unrelated}`))[1]).toBe('create ConfigMap earlier');
    const { plan: bySecond, record } = await restore(second);
    expect(bySecond.steps).toEqual(byFirst.steps);
    expect([(await get(held)).metadata.finalizers, (await get(plain)).data]).toEqual([finalizers, plain.data]);
    expect(await get(configMap(home, 'earlier'))).toBeUndefined();
    await expect(plane.unstick.plan(`restore ${record.id}`)).rejects.toThrow('was a restore');
  });

  test('leaves an obstacle away, and brings back last a webhook that went with its Service', async () => {
    const home = await fresh();
    const gate = (name) => webhook(`${home}-${name}`, { namespaces: [home], rule: { resources: ['secrets'] } });
    const [obstacle, held] = await createAll(
      plane,
      gate('obstacle'),
      secret(home, 'held', { finalizers: [`${home}.example.test/hold`] }),
    );
    const clientConfig = { service: { namespace: home, name: 'gate' } };
    const calling = webhook(`${home}-own`, { namespaces: [home], rule: { resources: ['pods'] }, clientConfig });
    const [, own] = await createAll(plane, service(home, 'gate'), calling);
    const id = await remove(`ns ${home}`);
    expect(await get(own)).toBeUndefined();
    await plane.admin.delete(obstacle);
    const yaml = await plane.unstick.using((cluster) => backupYaml(cluster, id));
    expect(yaml).toMatch(new RegExp(`^# +name: ${home}-obstacle`, 'm'));
    const { plan } = await restore(id);
    expect(stepsOf(plan)).toEqual([
      `create Namespace ${home}`,
      'create Secret held',
      'create Service gate',
      `create ValidatingWebhookConfiguration ${home}-own`,
    ]);
    expect(await Promise.all([obstacle, held, own].map(async (one) => !!(await get(one))))).toEqual([
      false,
      true,
      true,
    ]);
  });

  test('finishes what a failed one began, and leaves alone what somebody else has made', async () => {
    const home = await fresh('other');
    const [owner] = await createAll(plane, configMap(home, 'owner'));
    const [child] = await createAll(plane, configMap(home, 'child', { ownerReferences: ownedBy(owner) }));
    const id = await remove(`cm owner other -n ${home}`);
    const [theirs] = await createAll(plane, { ...configMap(home, 'other'), data: { colour: 'blue' } });
    const proxy = await startFaultProxy(plane, ({ method }) => (method === 'PATCH' ? { status: 400 } : undefined));
    const failed = await engine(plane, { kubeconfig: proxy.kubeconfig }).apply(`restore ${id}`).finally(proxy.stop);
    expect(failed.attempt).toMatchObject({ outcome: 'blocked', targets: [{ outcome: 'incomplete' }] });
    expect(said(failed.attempt.leftovers)).toMatch(/Left alone.*ConfigMap other\./);
    const { uid } = (await get(child)).metadata;
    await restore(id);
    expect((await get(child)).metadata).toMatchObject({ uid, ownerReferences: ownedBy(await get(owner)) });
    await expectUntouched(plane, theirs);
  });

  test('refuses a protected namespace, a type that is not served, and a backup that is not whole', async () => {
    const home = await fresh('settings');
    const group = `${home}.example.test`;
    await createAll(plane, crd(group), kettle(group, home, 'one', []));
    const id = await remove(`cm/settings kettles.${group}/one -n ${home}`);
    const refusal = async (unstick) => {
      const { steps, refusals } = await unstick.plan(`restore ${id}`);
      expect(steps).toEqual([]);
      return said(refusals);
    };
    expect(await refusal(engine(plane, { protected: [home] }))).toContain('is protected');
    await plane.admin.patch(namespace(home), { metadata: { annotations: { 'unstick/protected': 'true' } } });
    expect(await refusal(plane.unstick)).toContain('its namespace is annotated');
    await plane.admin.delete(crd(group));
    await until(async () => (await refusal(plane.unstick)).includes(`does not serve Kettle ${group}/v1`));

    await expect(plane.unstick.plan(`restore ${id} -n elsewhere`)).rejects.toThrow(`It holds objects of ${home}`);
    const part = secret('unstick-system', `backup-${id}-0-0`);
    await plane.admin.patch(part, { metadata: { annotations: { 'unstick/parts': '2' } } });
    await expect(plane.unstick.plan(`restore ${id}`)).rejects.toThrow(`backup-${id}-0-1`);
    await plane.admin.delete(part);
    await expect(plane.unstick.plan(`restore ${id}`)).rejects.toThrow(`Backup ${id} has expired`);
    await expect(plane.unstick.plan('restore 00000000')).rejects.toThrow('has no backup 00000000');
  });

  test('reads a backup of format version 1, which records no reasons and no field managers', async () => {
    const [record, part] = JSON.parse(readFileSync(new URL('../engine/format-v1.json', import.meta.url), 'utf8'));
    await plane.admin.create(namespace('unstick-system')).catch(() => 'another test was first');
    await createAll(plane, record, part);
    const { plan } = await restore('7f3a9c21');
    expect(said(plan.cautions)).toContain('Raw etcd values are not written back');
    expect((await get(configMap('payments', 'held'))).data).toEqual({ colour: 'red' });
    expect([await get(apiService('gauges.example.test')), await get(webhook('gate', {}))]).toEqual([
      undefined,
      undefined,
    ]);
    const changed = JSON.stringify({ ...configMap('payments', 'held'), data: { colour: 'blue' } });
    expect(await plane.kubectl(['apply', '--server-side', '-f', '-'], changed)).toMatchObject({ code: 0 });
  });

  test('in a terminal takes one namespace out of a file, and an approval covers only the content that was planned', async () => {
    const [one, two] = await Promise.all([fresh('settings'), fresh('settings')]);
    const file = join(plane.dir, 'two namespaces');
    const deleted = await terminal('apply', 'ns', one, two, '--delete', '--yes', '--backup-to', file);
    expect(deleted.stdout).toContain(`unstick restore '${file}'`);
    const asked = await terminal('restore', file, '-n', one);
    expect([asked.code, await get(namespace(one))]).toEqual([3, undefined]);
    expect(asked.stdout).toContain(`unstick restore '${file}' -n ${one} --yes`);
    const restored = await terminal('restore', file, '-n', one, '--yes');
    expect(restored).toMatchObject({ code: 0, stdout: expect.stringContaining('is complete, verified') });
    expect([(await get(configMap(one, 'settings'))).data, await get(namespace(two))]).toEqual([
      { colour: 'red' },
      undefined,
    ]);

    const target = { kind: 'restore', name: file, namespace: two, file: true };
    const plan = await plane.unstick.using((cluster) => propose(cluster, [target]));
    const lines = readFileSync(file, 'utf8').replaceAll('"red"', '"blue"').trim().split('\n');
    writeFileSync(file, lines.join('\n'));
    expect(await terminal('restore', file, '--yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is damaged'),
    });
    const batch = `${lines
      .slice(
        0,
        lines.findIndex((line) => line.startsWith('{"sha256"')),
      )
      .join('\n')}\n`;
    writeFileSync(file, batch + sealLine(createHash('sha256').update(batch).digest('hex')));
    const { attempt, followUp } = await plane.unstick.run(approvalOf(plan));
    expect([attempt.outcome, stepsOf(followUp)]).toEqual(['blocked', ['create ConfigMap settings']]);
    expect(Target.parse(target).file).toBeUndefined();
  });

  test('on GitHub needs a second person and no flag, shows no value, and is noted in the incident', async (context) => {
    const [{ say, incidents }, home] = await Promise.all([conversation(plane, context), fresh()]);
    const [password] = await createAll(plane, secret(home, 'password'));
    const deletion = await say('alice', `/unstick secret password -n ${home}`);
    const id = idOf(deletion);
    expect(await say('bob', offered(deletion))).toContain(`/unstick restore ${id}`);
    expect(shown(await say('alice', '/unstick restore saved.backup'))).toMatch(/plan's id|no Restore/);

    const plan = await say('alice', `/unstick Restore ${id.toUpperCase()}`);
    expect(offered(plan)).toBe(`/unstick approve ${idOf(plan)}`);
    await say('alice', offered(plan));
    expect(await get(password)).toBeUndefined();
    const report = await say('bob', offered(plan));
    expect(shown(report)).toContain(`restore ${id} is complete, verified`);
    expect((await get(password)).data).toEqual(password.data);
    const [incident, ...others] = incidents();
    expect([others, incident.state]).toEqual([[], 'closed']);
    expect(shown(incident.body)).toMatch(new RegExp(`Restore · Done[^]*bob approved plan ${idOf(plan)}`));
    for (const text of [plan, report, incident.body])
      expect(text).not.toMatch(new RegExp(`made-up-value|${password.data.password}`));
  });
});

test("Velero's type keeps its name", async () => {
  const home = await fresh();
  const named = (name) => manifest('velero.io/v1', 'Restore', { namespace: home, name });
  await createAll(plane, crd('velero.io', 'Restore'), named('my-restore'), named('20270102'));
  for (const name of ['my-restore', '20270102']) {
    expect(stepsOf(await plane.unstick.plan(`restore ${name} -n ${home}`))).toEqual([
      `[delete] delete Restore ${name}`,
    ]);
  }
  expect((await terminal('plan', 'restore', 'my-restore', '-n', home)).stdout).toContain('Restore my-restore');
  expect((await terminal('restore', '20270102', '-n', home, '--yes')).stderr).toContain('has no backup 20270102');
});
