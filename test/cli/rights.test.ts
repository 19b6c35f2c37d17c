import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Pool } from 'undici';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { rbacManifests } from '../../src/cli/rbac.ts';
import { chart, exampleWith, helm, install } from '../support/chart.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { helmRelease, hookJob, plain } from '../support/helm.ts';
import { runUnstick, scratch } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import * as make from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectUntouched, guard, sharedPlane } from '../support/scenario.ts';
import { bind, boundVolume, operator, snapshotOf, terminate } from '../support/states.ts';

// The levels replace each other, as they do for a user, so the blocks of this file run in turn.
const plane = sharedPlane();
const { configMap, kettle, manifest, namespace, secret, uniqueName } = make;

const GROUP = 'kettles.example.test';
const RBAC = 'rbac.authorization.k8s.io';
const USER = 'system:serviceaccount:unstick-system:unstick';
const LIMITED = ['--namespaces', 'shop-pr-*'];

const unstick = (line, KUBECONFIG = plane.kubeconfig) => runUnstick(line.split(' '), { KUBECONFIG });
const manifestsOf = async (flags) => (await unstick(`init --rbac ${flags.join(' ')}`, plane.adminKubeconfig)).stdout;
const fixes = ({ stdout }) => stdout.split('\n').filter((line) => /^\s*FIX/.test(line) && !/is gone\./.test(line));

async function may(verb, resource, more = {}, user = USER) {
  const spec = { user, resourceAttributes: { verb, resource, ...more } };
  return (await plane.admin.send('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status
    .allowed;
}

async function apply(manifests) {
  const { code, stderr } = await plane.kubectl(['apply', '-f', '-'], manifests);
  expect(code, stderr).toBe(0);
}

/** kubectl with unstick's token. A string is split into words, and an object is created. */
function thief(what, input = what) {
  const args = typeof what === 'string' ? what.split(' ') : ['create', '-f', '-'];
  return plane.kubectl(['--kubeconfig', plane.kubeconfig, ...args], JSON.stringify(input));
}

const forceAway = (name) =>
  thief(`replace --raw /api/v1/namespaces/${name}/finalize -f -`, { ...namespace(name), spec: { finalizers: [] } });

/** Each attempt has to be refused for the given reason, and not for a mistake in it. */
async function expectRefused(reason, attempts) {
  const passed = [];
  for (const attempt of attempts) {
    const { code, stderr } = await thief(attempt);
    if (!code || !reason.test(stderr)) passed.push([attempt, stderr]);
  }
  expect(passed).toEqual([]);
}
const BY_RBAC = /forbidden.* cannot \w+ resource/i;
const BY_POLICY = /denied request: unstick is limited to/;

/** Sends every method to every subresource that the server has, and gives those that RBAC let through. */
async function openSubresources() {
  const { groups } = await plane.admin.send('GET', '/apis');
  const bases = ['/api/v1', ...groups.flatMap(({ versions }) => versions.map((one) => `/apis/${one.groupVersion}`))];
  const pool = new Pool(plane.server, { connect: { ca: plane.tls.ca } });
  const [tried, open] = [new Set(), new Set()];
  for (const base of bases) {
    for (const { name, namespaced } of (await plane.admin.send('GET', base)).resources) {
      const [resource, subresource] = name.split('/');
      if (!subresource) continue;
      tried.add(name);
      const path = `${base}${namespaced ? '/namespaces/prod' : ''}/${resource}/absent/${subresource}`;
      for (const method of ['GET', 'POST', 'PUT', 'PATCH', 'DELETE']) {
        const headers = { authorization: `Bearer ${plane.user.token}` };
        const { statusCode, body } = await pool.request({ method, path: `${path}?watch=true`, headers });
        await body.dump();
        if (statusCode !== 403) open.add(`${method} ${name}`);
      }
    }
  }
  await pool.destroy();
  const dangerous =
    'pods/exec pods/attach pods/portforward pods/proxy nodes/proxy services/proxy serviceaccounts/token';
  expect([...tried]).toEqual(expect.arrayContaining(dangerous.split(' ')));
  return [...open];
}

const toConnect = [
  '-n prod exec web -- id',
  '-n prod attach web',
  '-n prod port-forward web :80',
  'get --raw /api/v1/namespaces/prod/pods/web/exec?command=id&stdout=true',
  'get --raw /api/v1/nodes/worker/proxy/pods',
  '-n prod create token default',
  '--as admin get namespaces',
];
const toChange = ['-n prod delete cm settings', '-n prod annotate cm settings a=b', configMap('prod', 'new')];

let prod;
beforeAll(async () => {
  const [, , settings] = await createAll(
    plane,
    make.crd(GROUP),
    namespace('prod'),
    configMap('prod', 'settings'),
    secret('prod', 'database'),
  );
  const web = await plane.admin.create(make.pod('prod', 'web'));
  await plane.admin.patch(web, { status: { phase: 'Running' } }, '/status');
  const [{ volume }] = await Promise.all([boundVolume(plane, 'prod'), snapshotOf(plane, 'prod', 'Delete')]);
  prod = { settings, volume: await plane.admin.get(volume) };
});

/** A new namespace that the limit covers, with a Secret and a Kettle whose operator is gone. */
async function preview(name = uniqueName('shop-pr')) {
  const [, , held] = await createAll(plane, namespace(name), secret(name, 'database'), kettle(GROUP, name, 'one'));
  return { name, held };
}

async function stuckPreview() {
  const state = await preview();
  await terminate(plane, state.name, state.held);
  return state;
}

function check(...removed) {
  const [before, after] = ['before', 'after'].map((name) => join(scratch(), name));
  writeFileSync(before, removed.map((object) => JSON.stringify(object)).join('\n---\n'));
  writeFileSync(after, '');
  return unstick(`check --before ${before} --after ${after}`);
}

let stuck;

describe('--read-only', () => {
  test('doctor reports the old role, to its holder and to an administrator', async () => {
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }];
    await plane.admin.patch(manifest(`${RBAC}/v1`, 'ClusterRole', { name: 'unstick' }), { rules });
    await until(async () => !(await may('patch', 'pods')));
    for (const kubeconfig of [plane.kubeconfig, plane.adminKubeconfig]) {
      expect(fixes(await unstick('doctor --read-only', kubeconfig))).toEqual([
        expect.stringMatching(/old read-only role.*pods\/exec.*unstick init --rbac --read-only \| kubectl apply/),
      ]);
    }
    await apply(await manifestsOf(['--read-only']));
    await until(async () => !(await may('get', 'pods')));
    expect(fixes(await unstick('doctor --read-only'))).toEqual([]);
  });

  test('its token opens no subresource but the log, and changes nothing', async () => {
    expect(await openSubresources()).toEqual(['GET pods/log']);
    await expectRefused(BY_RBAC, [...toConnect, ...toChange]);
  });

  test('it scans, plans and checks', async () => {
    stuck = await stuckPreview();
    const plan = await plane.unstick.plan(`ns ${stuck.name}`);
    expect([plan.provisional, plan.refusals, stepsOf(plan)]).toEqual([undefined, [], [expect.stringMatching(/drain/)]]);
    expect((await unstick('scan --stuck-after 0s')).stdout).toMatch(/drain, and its controller is gone/);
    expect(await check(secret('prod', 'database'))).toMatchObject({ code: 0 });
  });
});

describe('--read-only --no-secrets', () => {
  const flags = ['--read-only', '--no-secrets'];
  beforeAll(async () => {
    await apply(await manifestsOf(flags));
    await until(async () => !(await may('list', 'secrets')));
  });

  test('its token reads no Secret, opens no subresource but the log, and changes nothing', async () => {
    expect(await openSubresources()).toEqual(['GET pods/log']);
    const toRead = ['get secrets -A', '-n prod get secret database', 'get --raw /api/v1/watch/secrets'];
    await expectRefused(BY_RBAC, [...toRead, ...toConnect, ...toChange]);
  });

  test('scans, plans and leftovers find the rest, and say that Secrets were not seen', async () => {
    const subject = { kind: 'ServiceAccount', name: 'robot', namespace: 'departed' };
    const binding = await bind(plane, { role: 'view', subject });
    const scan = published('scan', await unstick('scan --stuck-after 0s -o json'));
    expect(scan.findings.map(({ cause }) => cause.key)).toEqual([`finalizer ${GROUP}/drain`]);
    expect(scan.unread).toEqual([{ type: 'secrets', reason: 'forbidden' }]);
    const plan = published('plan', await unstick(`plan ns ${stuck.name} --stuck-after 0s -o json`));
    expect(plan).toMatchObject({ provisional: true, runnable: false, effects: { complete: false } });
    expect(plan.steps[0].summary).toContain(`${GROUP}/drain`);
    expect(new Set(plan.unread.map(({ type }) => type))).toEqual(new Set(['secrets']));
    const { stdout } = await unstick('leftovers');
    expect(stdout).toMatch(new RegExp(`Not checked.*secrets.*${binding.metadata.name}`, 's'));
    await plane.admin.delete(binding);
  });

  test('a check names the loss that it sees, and never passes what it cannot see', async () => {
    const [seen, unseen] = await Promise.all([check(prod.settings), check(secret('prod', 'database'))]);
    expect([seen.code, unseen.code]).toEqual([3, 3]);
    expect(seen.stdout).toMatch(/There may be more, since secrets could not be read.*ConfigMap prod\/settings/s);
    expect(seen.stdout).not.toContain('will hang');
    expect(unseen.stdout).toMatch(/cannot tell what merging deletes.*may remove secrets/s);
  });

  test('the chart grants the same, and a comment gets a provisional plan that cannot be approved', async (context) => {
    const clusters = { staging: { readOnly: true, stuckAfter: '0s' } };
    const app = await install(plane, context, { values: { rbac: { noSecrets: true }, config: { clusters } } });
    expect(app.notes).toContain('can read no Secret');
    const user = await expectSameRules(app, flags);
    await until(() => may('list', 'pods', {}, user));
    const reply = await (await app.serve()).say('alice', `/unstick ns ${stuck.name}`);
    expect(reply).toMatch(/read-only for unstick.*provisional.*Likely steps.*drain.*Not seen.*secrets/s);
    expect(reply).not.toContain('/unstick approve');
    await app.release('uninstall', 'unstick');
  });

  test('doctor names a new API group, until the command that it gives is run', async () => {
    expect(fixes(await unstick('doctor --read-only'))).toEqual([]);
    await plane.admin.create(make.crd('urns.example.test', 'Urn'));
    const [fix, ...others] = await until(async () => {
      const found = fixes(await unstick('doctor --read-only'));
      return found.length && found;
    });
    expect([fix, others]).toEqual([expect.stringMatching(/lacks urns.example.test.*--read-only --no-secrets \|/), []]);
    await apply(await manifestsOf(flags));
    await until(async () => !fixes(await unstick('doctor --read-only')).length);
  });
});

/** Gives the release's user. */
async function expectSameRules(app, flags) {
  const [ours, charts] = [await manifestsOf(flags), await app.release('get', 'manifest', 'unstick')].map((yaml) => {
    expect(yaml).not.toMatch(/\$[A-Z]/);
    const objects = parseAllDocuments(yaml).map((document) => document.toJS());
    const find = (kind) => objects.find((object) => object?.kind === kind);
    const policy = find('ValidatingAdmissionPolicy');
    return { rules: find('ClusterRole').rules, policy: policy && { ...policy.spec, matchConditions: undefined } };
  });
  expect(charts).toEqual(ours);
  return `system:serviceaccount:${app.home}:unstick-server`;
}

describe("--namespaces 'shop-pr-*'", () => {
  const isLimited = async () => BY_POLICY.test((await thief('-n prod delete cm settings --dry-run=server')).stderr);
  const refusalOf = async (words) => {
    const plan = await plane.unstick.plan(words);
    expect(plan.steps).toEqual([]);
    return said(plan.refusals);
  };
  beforeAll(async () => {
    await apply(await manifestsOf(LIMITED));
    await until(isLimited);
  });

  describe.concurrent('side by side', () => {
    test('it finishes a stuck preview, and the backup can be printed and deleted', async () => {
      const result = await plane.unstick.apply(`ns ${stuck.name}`);
      await expectGone(plane, stuck.name, result);
      expect(said(result.plan.notes)).not.toContain('not probed');
      expect((await unstick(`backup ${result.record.id}`)).stdout).toContain(`${GROUP}/drain`);
      expect(await refusalOf(`restore ${result.record.id}`)).toMatch(/needs more rights.*full rights/);
      const { items } = await plane.admin.send('GET', '/api/v1/namespaces/unstick-system/secrets');
      const part = items.find(({ metadata }) => metadata.name.includes(result.record.id));
      expect(await thief(`-n unstick-system delete secret ${part.metadata.name}`)).toMatchObject({ code: 0 });
    });

    test('it deletes a live preview, keeps its data, and releases that later', async () => {
      const { name } = await preview();
      const { volume } = await boundVolume(plane, name, 'Delete');
      const policy = async () => (await plane.admin.get(volume)).spec.persistentVolumeReclaimPolicy;
      await expectGone(plane, name, await engine(plane, { keepData: 1 }).finish(`ns ${name}`, ['delete']));
      expect(await policy()).toBe('Retain');
      await until(async () => (await plane.admin.get(volume)).status.phase === 'Released');
      await plane.unstick.apply('leftovers kept', ['delete'], untilItWaits());
      expect(await policy()).toBe('Delete');
    });

    test('it clears what a forced namespace has stranded', async () => {
      const { name } = await stuckPreview();
      expect(await forceAway(name)).toMatchObject({ code: 0 });
      await expectGone(plane, name, await plane.unstick.finish(`ns ${name}`, ['delete']));
    });

    test('it uninstalls a release, and says that a hook needs more', async () => {
      const release = await helmRelease(plane, 3, uniqueName('shop-pr'));
      await release.install([plain('settings'), hookJob('farewell', 'pre-delete', 'succeed')]);
      expect(await refusalOf(release.words)).toMatch(/needs more rights.*--no-hooks/);
      const { attempt } = await plane.unstick.apply(`${release.words} --no-hooks`, ['delete', 'force']);
      expect([attempt.outcome, await release.left()]).toEqual(['done', []]);
    });

    test('a plan that reaches outside says so, and has no steps', async () => {
      for (const words of ['ns prod', 'cm settings -n prod', `pv ${prod.volume.metadata.name}`]) {
        expect(await refusalOf(words)).toMatch(/needs more rights.*limited to shop-pr-\*.*is outside that/);
      }
      const { name, held } = await preview();
      const gate = await guard(plane, make.webhook(name, { namespaces: [name], rule: { apiGroups: [GROUP] } }), held);
      await plane.admin.delete(held);
      expect(await refusalOf(`kettles.${GROUP} one -n ${name}`)).toMatch(/step to exempt.*needs more rights/);
      await plane.admin.delete(gate);
    });

    test('its token changes nothing outside', async () => {
      const { name } = await preview();
      const moved = JSON.stringify({ spec: { claimRef: { namespace: name } } });
      await createAll(plane, namespace('shop-pr'), namespace('my-shop-pr-1'));
      await expectRefused(BY_POLICY, [
        ...toChange,
        'delete ns prod',
        'delete ns shop-pr',
        'delete ns my-shop-pr-1',
        'create ns other',
        `delete pv ${prod.volume.metadata.name}`,
        `patch pv ${prod.volume.metadata.name} -p ${moved}`,
        'delete volumesnapshotcontent prod-nightly',
        'delete clusterrolebinding unstick',
        'annotate clusterrole unstick unstick/nudged=now',
        'annotate ns prod unstick/nudged=now',
      ]);
      await expectRefused(BY_RBAC, [
        'delete validatingadmissionpolicy unstick',
        'delete validatingadmissionpolicybinding unstick',
        'patch validatingadmissionpolicy unstick -p {"spec":{"failurePolicy":"Ignore"}}',
        'patch validatingadmissionpolicybinding unstick -p {"spec":{"validationActions":["Warn"]}}',
        make.webhook('mine', { type: 'Mutating' }),
        make.apiService('mine.example.test'),
        `delete crd kettles.${GROUP}`,
        'delete --raw /api/v1/namespaces/prod/configmaps',
        'create clusterrolebinding mine --clusterrole cluster-admin --user thief',
        manifest('v1', 'PersistentVolume', { name: 'root' }, { spec: { claimRef: { namespace: name } } }),
        ...toConnect,
      ]);
      expect((await forceAway('prod')).stderr).toMatch(BY_POLICY);
      await expectUntouched(plane, prod.settings);
      const open = (await openSubresources()).filter((one) => !/\/(status|scale)$/.test(one));
      expect(open.sort()).toEqual(['GET pods/log', 'PATCH namespaces/finalize', 'PUT namespaces/finalize']);
    });

    test('its token gets nothing to run, and no other identity, from inside', async () => {
      const { name, held } = await preview();
      const { volume } = await boundVolume(plane, name);
      await createAll(plane, make.pod(name, 'web'), make.deployment(name, 'web', 0), configMap(name, 'script'));
      const here = (line) => `-n ${name} ${line}`;
      const patch = (what, change) => here(`patch ${what} --type merge -p ${JSON.stringify(change)}`);
      const token = (home, metadata = {}) => ({
        ...secret(home, 'mine', { annotations: { 'kubernetes.io/service-account.name': 'default' }, ...metadata }),
        type: 'kubernetes.io/service-account-token',
      });
      const own = (kind) => ({ labels: { 'unstick/kind': kind } });
      await expectRefused(BY_POLICY, [
        make.pod(name, 'mine'),
        make.pod('unstick-system', 'mine'),
        token(name),
        token('unstick-system', own('backup')),
        configMap(name, 'mine'),
        configMap('unstick-system', 'mine'),
        configMap('unstick-system', 'mine', own('loan')),
        configMap('unstick-system', 'mine', { labels: { 'unstick/kind': 'record', owner: 'helm' } }),
        configMap('unstick-system', 'operators', own('record')),
        namespace('shop-pr-mine', { labels: { 'pod-security.kubernetes.io/enforce': 'privileged' } }),
        'delete ns unstick-system',
        '-n unstick-system delete sa unstick',
        '-n unstick-system label cm kube-root-ca.crt unstick/kind=record',
        `label ns ${name} pod-security.kubernetes.io/enforce=privileged`,
        here('set image pod/web main=mine'),
        here('set serviceaccount deployment/web admin'),
        here('scale deployment web --replicas 1'),
        here('annotate sa default example.test/role=admin'),
        here('label secret database owner=helm'),
        patch('cm script', { data: { colour: 'blue' } }),
        patch('cm script', { data: null }),
        patch(`kettles.${GROUP} one`, { spec: { run: 'mine' } }),
        patch(`kettles.${GROUP} one`, { spec: { run: 'mine' }, metadata: { finalizers: null } }),
        patch('cm script', { metadata: { finalizers: ['example.test/prune'] } }),
        patch('cm script', { metadata: { ownerReferences: make.ownedBy(prod.settings) } }),
        patch(`pv ${volume.metadata.name}`, { spec: { claimRef: { namespace: 'prod' } } }),
        patch(`pv ${volume.metadata.name}`, { spec: { mountOptions: ['mine'] } }),
      ]);
      await expectRefused(BY_RBAC, [
        make.job(name, 'mine'),
        kettle(GROUP, name, 'mine'),
        here('create token default'),
        here('create rolebinding mine --clusterrole admin --user thief'),
        here('debug web --image mine --profile general'),
        here(`--as system:serviceaccount:${name}:default get pods`),
        `get --raw /api/v1/namespaces/${name}/pods/web/exec?command=id&stdout=true`,
      ]);
      // A spec can be mended only in the write that ends its object.
      await plane.admin.delete(held);
      await expectRefused(BY_POLICY, [patch(`kettles.${GROUP} one`, { spec: { run: 'mine' } })]);
      await thief(patch(`kettles.${GROUP} one`, { spec: { run: 'mine' }, metadata: { finalizers: null } }));
      expect(await plane.admin.get(held)).toBeUndefined();
    });
  });

  test('a plan and doctor name a new API group, and only a controller inside is then restarted', async () => {
    const { name, held } = await preview();
    await plane.admin.create(make.crd('pots.example.test', 'Pot'));
    const pot = await plane.admin.create({ ...kettle('pots.example.test', name, 'one'), kind: 'Pot' });
    expect(await until(() => refusalOf(`ns ${name}`))).toMatch(/needs more rights.*API group is missing/);
    expect(fixes(await unstick('doctor'))).toEqual([expect.stringMatching(/lacks pots.example.test.*'shop-pr-\*' \|/)]);
    await apply(await manifestsOf(LIMITED));
    await until(() => may('patch', 'pots', { group: 'pots.example.test' }));
    expect(fixes(await unstick('doctor'))).toEqual([]);

    await operator(plane, { group: 'pots.example.test', namespace: name, name: 'pot-operator' });
    const outside = await operator(plane, { group: GROUP, namespace: 'prod', name: 'kettle-operator' });
    const [pod] = await plane.admin.list('v1', 'Pod', name);
    await Promise.all([plane.admin.delete(pot), plane.admin.delete(held)]);
    const planFor = (type) => plane.unstick.plan(`${type} one -n ${name}`);
    const plan = await until(async () => {
      const found = await planFor('pots');
      return stepsOf(found)[0]?.startsWith('[repair] restart') && found;
    });
    await plane.unstick.run(approvalOf(plan, ['repair']), untilItWaits());
    expect(await plane.admin.get(pod)).toBeUndefined();

    const other = await planFor(`kettles.${GROUP}`);
    expect(stepsOf(other)).toEqual([expect.stringMatching(/^\[force\] remove/)]);
    expect(said(other.causes)).toMatch(/step to restart Deployment prod\/kettle-operator.*needs more rights/);
    await plane.admin.delete(outside);
    await until(async () => (await plane.admin.list('v1', 'Pod', 'prod')).length === 1);
  });

  test('a webhook that answers before the policy does not hide the limit', async () => {
    const { name, held } = await preview();
    const everywhere = make.webhook(name, { type: 'Mutating', rule: { operations: ['*'] } });
    const gate = await guard(plane, everywhere, held);
    const refusal = await refusalOf(`ns ${name}`).finally(() => plane.admin.delete(gate));
    expect(refusal).toMatch(/step to exempt.*needs more rights/);
    await until(isLimited);
  });

  test('the limit holds for a user in place of the account, and for the group unstick', async () => {
    const subject = { kind: 'User', name: 'github:repo:acme/platform:environment:"unstick"' };
    await apply(rbacManifests({ readOnly: false, noSecrets: false, namespaces: ['shop-pr-*'] }, { subject }));
    const binding = await bind(plane, { role: 'unstick', subject: { kind: 'Group', name: 'unstick' } });
    for (const who of [`--as ${subject.name}`, '--as role --as-group unstick --as-group system:authenticated']) {
      const deletion = `${who} -n prod delete cm settings --dry-run=server`.split(' ');
      await until(async () => BY_POLICY.test((await plane.kubectl(deletion)).stderr));
    }
    await plane.admin.delete(binding);
    await apply(await manifestsOf(LIMITED));
    await until(isLimited);
  });

  test('the chart grants the same, and runs an approved plan', async (context) => {
    const values = { rbac: { namespaces: [' Shop-PR-* '] }, config: { clusters: { staging: { stuckAfter: '0s' } } } };
    const [app, { name }] = await Promise.all([install(plane, context, { major: 3, values }), stuckPreview()]);
    expect(app.notes).toContain('can change only shop-pr-*');
    const user = await expectSameRules(app, LIMITED);
    const deletion = `--as ${user} -n ${app.home} delete deployment unstick-server --dry-run=server`.split(' ');
    await until(async () => BY_POLICY.test((await plane.kubectl(deletion)).stderr));
    const server = await app.serve();
    expect(await server.say('alice', '/unstick ns prod')).toMatch(/needs more rights/);
    const [approval] = /\/unstick approve \w+/.exec(await server.say('alice', `/unstick ns ${name}`));
    expect(await server.say('bob', approval)).toContain('Done in');
    await app.release('uninstall', 'unstick');
  });

  test('doctor reports each way in which the limit can be undone', async () => {
    const token = secret('prod', 'robot', { annotations: { 'kubernetes.io/service-account.name': 'default' } });
    await plane.admin.create({ ...token, type: 'kubernetes.io/service-account-token' });
    expect(fixes(await unstick('doctor'))).toEqual([expect.stringMatching(/token in prod\/robot.*outside the limit/)]);
    await plane.admin.delete(token);

    const limited = await manifestsOf(LIMITED);
    await plane.kubectl(['delete', 'validatingadmissionpolicybinding', 'unstick']);
    await until(async () => !(await isLimited()));
    expect(fixes(await unstick('doctor'))).toEqual([expect.stringMatching(/change every namespace.*policy is gone/)]);

    await apply(limited);
    await apply(rbacManifests({ readOnly: false, noSecrets: false, namespaces: [] }));
    await until(async () => (await may('create', 'nodes')) && isLimited());
    const [fix] = fixes(await unstick('doctor'));
    await plane.kubectl(/To lift it: kubectl (.*)\.$/.exec(fix)[1].split(' '));
    await until(async () => !fixes(await unstick('doctor')).length);
  });
});

// Last, since it holds every namespace.
test("an extension server's group is named for reading, and never for changing", async () => {
  await plane.admin.create(make.apiService('gauges.example.test'));
  const rendered = async (values) =>
    (await helm(plane, 4, ['template', 'unstick', chart, '--dry-run=server', ...exampleWith(values)])).stdout;
  const trial = { rbac: { noSecrets: true }, config: { clusters: { staging: { readOnly: true } } } };
  const all = await Promise.all([
    manifestsOf(['--read-only', '--no-secrets']),
    rendered(trial),
    manifestsOf(LIMITED),
    rendered({ rbac: { namespaces: ['shop-pr-*'], apiGroups: ['gauges.example.test'] } }),
  ]);
  expect(all.map((yaml) => yaml.includes(GROUP))).toEqual([true, true, true, true]);
  expect(all.map((yaml) => yaml.includes('gauges.example.test'))).toEqual([true, true, false, false]);
});
