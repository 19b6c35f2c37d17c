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
import { finishJob, helmRelease, plain, tillerRecord } from '../support/helm.ts';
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
import { boundVolume, forceFinalize, makeReady } from '../support/states.ts';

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
    expect(restored).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`restore '${file}' -n ${one}\` is complete, verified`),
    });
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

describe.concurrent('a restore that works', () => {
  const served = (home, name) => [deployment(home, name), service(home, name, { selector: { app: name } })];
  const exist = (...objects) => Promise.all(objects.map(async (one) => !!(await get(one))));
  const onPods = { apiGroups: [''], resources: ['pods'], operations: ['CREATE'] };

  /** Restores, and runs `meanwhile` once the run is waiting for a pod. */
  async function restoreAround(id, meanwhile) {
    let waited;
    const onProgress = ({ activity }) => {
      if (said(activity).startsWith('waiting for a ready pod')) waited ??= meanwhile();
    };
    const result = await plane.unstick.apply(`restore ${id}`, [], { onProgress });
    expect([result.attempt.outcome, !!waited], said(result)).toEqual(['done', true]);
    await waited;
    return result;
  }

  test('brings a webhook back once its server is ready, and says which pods it has missed', async () => {
    const home = await fresh();
    const clientConfig = { service: { namespace: home, name: 'injector' } };
    const injector = webhook(home, { type: 'Mutating', namespaces: [home], rule: onPods, clientConfig });
    await createAll(plane, served(home, 'injector'), deployment(home, 'web'), injector);
    const id = await remove(`deploy/injector deploy/web svc/injector -n ${home}`);
    let early;
    const { plan, attempt } = await restoreAround(id, async () => {
      await makeReady(plane, home, 'web');
      early = await exist(injector);
      await makeReady(plane, home, 'injector');
    });
    expect([early, await exist(injector)]).toEqual([[false], [true]]);
    expect(stepsOf(plan).slice(2)).toEqual([
      `wait for a ready pod behind Service ${home}/injector`,
      `create MutatingWebhookConfiguration ${home}`,
    ]);
    expect(attempt.leftovers.flatMap(({ commands }) => commands)).toEqual([
      `kubectl rollout restart deployment/web -n ${home}`,
    ]);
  });

  test.each(['converts', 'admits'])('creates a custom resource once the server that %s it is ready', async (job) => {
    const home = await fresh();
    const group = `${home}.example.test`;
    const clientConfig = { service: { namespace: home, name: 'operator' } };
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
    const [, parent] = await createAll(
      plane,
      crd(group, 'Kettle', job === 'converts' ? { conversion } : {}),
      kettle(group, home, 'one', []),
    );
    await createAll(plane, served(home, 'operator'), secret(home, 'password', { ownerReferences: ownedBy(parent) }));
    const id = await remove(`kettles.${group}/one deploy/operator svc/operator -n ${home}`);
    const gate = webhook(home, { rule: { apiGroups: [group], operations: ['CREATE'] }, clientConfig });
    if (job === 'admits') await plane.admin.create(gate);
    const plan = await plane.unstick.plan(`restore ${id}`);
    expect(stepsOf(plan).slice(2)).toEqual([
      'create Deployment operator',
      `wait for a ready pod behind Service ${home}/operator`,
      'create Kettle one',
      'tie Secret password to its owners',
    ]);
    expect(said(plan.cautions)).not.toContain('may refuse');
    // Nothing here can answer behind a Service.
    if (job === 'admits') return;
    await restoreAround(id, () => makeReady(plane, home, 'operator'));
    expect((await get(secret(home, 'password'))).metadata.ownerReferences).toEqual(ownedBy(await get(parent)));
  });

  test('holds back a webhook without its Service, and a binding without its parameters', async () => {
    const home = await fresh('limits', 'settings');
    const admission = (kind, spec) => manifest('admissionregistration.k8s.io/v1', kind, { name: home }, { spec });
    const resourceRules = [{ apiGroups: [`${home}.test`], apiVersions: ['*'], resources: ['*'], operations: ['*'] }];
    const [gate, , binding] = await createAll(
      plane,
      webhook(home, { namespaces: [home], rule: onPods }),
      admission('ValidatingAdmissionPolicy', {
        paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
        matchConstraints: { resourceRules },
        validations: [{ expression: 'true' }],
      }),
      admission('ValidatingAdmissionPolicyBinding', {
        policyName: home,
        paramRef: { namespace: home, name: 'limits', parameterNotFoundAction: 'Deny' },
        validationActions: ['Deny'],
      }),
    );
    const bindingWords = `validatingadmissionpolicybinding/${home}`;
    const id = await remove(`validatingwebhookconfiguration/${home} ${bindingWords} cm/settings -n ${home}`);
    const limits = await remove(`cm limits -n ${home}`);
    const { plan, attempt } = await plane.unstick.apply(`restore ${id}`);
    expect([attempt.outcome, stepsOf(plan)]).toEqual(['blocked', ['create ConfigMap settings']]);
    expect(said(plan.causes)).toContain(`${home} is not restored: without Service absent/gate`);
    expect(said(plan.causes)).toContain(`without its parameters, ConfigMap ${home}/limits`);
    await restore(limits);
    await plane.unstick.apply(`restore ${id}`);
    expect(await exist(gate, binding)).toEqual([false, true]);

    const both = await plane.unstick.plan(`restore ${await remove(`${bindingWords} cm/limits -n ${home}`)}`);
    expect(both.steps.map(({ after }) => after)).toEqual([[], [1]]);
  });

  test('resumes the rollout of a Deployment, and says what differs for a StatefulSet', async () => {
    const home = await fresh();
    const [web, paused, steady, db] = await createAll(
      plane,
      ['web', 'paused', 'steady'].map((name) => deployment(home, name)),
      { ...deployment(home, 'db'), kind: 'StatefulSet' },
    );
    const pods = async () =>
      (await plane.admin.list('v1', 'Pod', home))
        .map((pod) => `${pod.metadata.labels.app} ${pod.spec.containers[0].image}`)
        .sort();
    const next = { spec: { containers: [{ name: 'main', image: 'none.invalid/next' }] } };
    await until(async () => (await pods()).length === 4);
    await plane.admin.patch(web, { spec: { template: next } });
    await plane.admin.patch(paused, { spec: { template: next, paused: true } });
    await plane.admin.patch(db, {
      spec: { template: next, updateStrategy: { type: 'OnDelete', rollingUpdate: null } },
    });
    const isSeen = async (one) => (await get(one)).status.observedGeneration === 2;
    await until(async () => (await pods()).length === 5 && (await isSeen(web)) && isSeen(db));
    const before = await pods();
    const id = await remove(`deploy/web deploy/paused deploy/${steady.metadata.name} sts/db -n ${home}`);

    const { plan } = await restore(id);
    expect(stepsOf(plan)).toEqual([
      expect.stringMatching(/^create ReplicaSet /),
      expect.stringContaining('3 Deployments'),
    ]);
    expect(plan.steps[0].changes).toHaveLength(3);
    expect(said(plan.cautions)).toContain(
      `StatefulSet ${home}/db was in the middle of a rollout. All its pods start from its latest template, and none runs none.invalid/idle any more.`,
    );
    const sets = () => plane.admin.list('apps/v1', 'ReplicaSet', home);
    await until(async () => (await pods()).length === 5 && (await sets()).every((set) => set.metadata.ownerReferences));
    expect(await pods()).toEqual(['db none.invalid/next', ...before.slice(1)]);
  });

  test('creates a deployer after what it deployed, even where two deploy each other', async () => {
    const home = await fresh('settings');
    const group = 'argoproj.io';
    const listed = (name) => (name === 'settings' ? { kind: 'ConfigMap' } : { group, kind: 'Application' });
    const app = (name, ...deployed) =>
      manifest(
        `${group}/v1`,
        'Application',
        { namespace: home, name },
        {
          spec: { destination: { server: 'https://elsewhere.invalid' } },
          status: { resources: deployed.map((name) => ({ ...listed(name), namespace: home, name })) },
        },
      );
    await createAll(
      plane,
      crd(group, 'Application'),
      app('a', 'a', 'b'),
      app('b', 'c'),
      app('c', 'b', 'settings'),
      deployment(home, 'web'),
    );
    const id = await remove(
      `${[...'abc'].map((name) => `applications.${group}/${name}`).join(' ')} cm/settings deploy/web -n ${home}`,
    );
    const created = [];
    const proxy = await startFaultProxy(plane, ({ method, path }) => {
      if (method === 'POST' && path.includes(home)) created.push(/\w+(?=\?|$)/.exec(path)[0]);
    });
    const { plan } = await engine(plane, { kubeconfig: proxy.kubeconfig }).apply(`restore ${id}`).finally(proxy.stop);
    expect(created).toEqual(['configmaps', 'deployments', ...Array(3).fill('applications')]);
    expect(plan.steps.at(-1).after).toEqual([1]);
    const [a, b] = await Promise.all([get(app('a')), get(app('b'))]);
    expect(Number(a.metadata.resourceVersion)).toBeGreaterThan(Number(b.metadata.resourceVersion));
  });

  test('of a Helm 2 release has its record in kube-system', async () => {
    const home = await fresh('app');
    const [record] = await createAll(
      plane,
      tillerRecord('kube-system', { name: home, namespace: home, objects: [plain('app')] }),
    );
    const { plan } = await restore(`${await remove(`helm ${home} -n ${home}`)} -n ${home}`);
    expect(said(plan.notes)).not.toContain('kube-system');
    expect(await get(record)).toMatchObject({ data: record.data, metadata: { labels: record.metadata.labels } });
    expect(await exist(configMap(home, 'app'))).toEqual([true]);
  });

  test("puts a release's own objects back into kube-system, and others only with the flag that it names", async () => {
    const release = await helmRelease(plane, 4);
    const home = release.name;
    const [own, other] = [home, `${home}-other`].map((name) => configMap('kube-system', name));
    await Promise.all([release.install([own]), plane.admin.create(other)]);
    const uninstall = await remove(release.words);
    expect(await exist(own)).toEqual([false]);
    await restore(`${uninstall} -n ${home}`);
    expect(await exist(own)).toEqual([true]);

    const flags = ['--allow-kube-system', '--yes'];
    const deleted = await terminal('apply', 'cm', `${home}-other`, '-n', 'kube-system', '--delete', ...flags);
    const [, id] = /unstick restore (\w{8}) --allow-kube-system/.exec(deleted.stdout);
    expect(said((await plane.unstick.plan(`restore ${id}`)).refusals)).toContain('--allow-kube-system');
    expect([(await terminal('restore', id, ...flags)).code, await exist(other)]).toEqual([0, [true]]);
  });

  test.for(['status', 'scan'])('in a terminal is noted in the incident by the next %s', async (command, context) => {
    const [{ say, incidents }, home] = await Promise.all([conversation(plane, context), fresh('settings')]);
    const words = ['cm', 'settings', '-n', home];
    const plan = await say('alice', `/unstick ${words.join(' ')}`);
    // A deletion that a terminal has finished has no entry in its incident.
    const report =
      command === 'scan'
        ? await say('bob', offered(plan))
        : (await terminal('apply', ...words, '--delete', '--yes')).stdout;
    expect((await terminal('restore', /restore (\w{8})/.exec(report)[1], '--yes')).code).toBe(0);
    for (const _ of [1, 2]) await say('alice', `/unstick ${command}`);
    expect(shown(incidents()[0].body).match(/Restore · Done.*?in a terminal, to undo/gs)).toHaveLength(1);
  });
});

test('an APIService is not created while its server has no ready pod', async () => {
  const home = await fresh();
  const api = apiService(`${home}.example.test`, home);
  await createAll(plane, deployment(home, 'gauges'), service(home, 'gauges', { selector: { app: 'gauges' } }), api);
  const id = await remove(`deploy/gauges svc/gauges -n ${home}`);
  const stop = new AbortController();
  const onProgress = ({ activity }) => said(activity).startsWith('waiting for a ready pod') && stop.abort();
  const { attempt } = await plane.unstick.apply(`restore ${id}`, [], { signal: stop.signal, onProgress });
  expect(attempt.steps.map(({ status }) => status)).toEqual(['done', 'done', 'pending', 'pending']);
  expect([attempt.outcome, await get(api)]).toEqual(['interrupted', undefined]);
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
