import { describe, expect, test } from 'vitest';
import { prune } from '../../src/engine/run/prune.ts';
import { refuseStaleRequest } from '../../src/github/commands/plan.ts';
import { hasOutsideToDo } from '../../src/leftovers/sighting.ts';
import { listLeftovers, surveyLeftovers } from '../../src/leftovers/survey.ts';
import { amendRecord, readRecord } from '../../src/records/records.ts';
import { conversation, idOf, offered, shown } from '../support/conversation.ts';
import { approvalOf, said } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease } from '../support/helm.ts';
import { runUnstick } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import { configMap, manifest, namespace, webhook } from '../support/manifests.ts';
import { freePort, until } from '../support/processes.ts';
import { createAll, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { boundVolume, snapshotOf } from '../support/states.ts';

const plane = sharedPlane();
const rbac = 'rbac.authorization.k8s.io';
const DAY = 86_400_000;

const terminal = (...args) => runUnstick(args, { KUBECONFIG: plane.kubeconfig });
const boxes = ({ body }) => shown(body).match(/^- \[.\] .*/gm);
const gone = (object) => until(async () => !(await plane.admin.get(object)));

/** The entries that have a name in their identifier. The tests share a cluster. */
async function listed(name) {
  const { leftovers } = listLeftovers(await plane.unstick.using(surveyLeftovers));
  return leftovers.filter(({ identifier }) => identifier.includes(name));
}
const statesOf = async (name) => (await listed(name)).map(({ kind, state }) => `${kind} ${state}`).sort();

/** A namespace with a claim on a volume that is to be retained. */
async function claimed() {
  const [name] = await inNamespace(plane);
  await boundVolume(plane, name);
  return { name, volume: manifest('v1', 'PersistentVolume', { name: `${name}-disk` }), claim: `pvc data -n ${name}` };
}

/** The same after a run has deleted the claim. */
async function released() {
  const state = await claimed();
  const { record } = await plane.unstick.apply(state.claim, ['delete']);
  await untilPhase(state.volume, 'Released');
  return { ...state, record };
}

const untilPhase = (volume, phase) => until(async () => (await plane.admin.get(volume)).status.phase === phase);

async function bindAgain({ name, volume }) {
  const spec = {
    storageClassName: '',
    accessModes: ['ReadWriteOnce'],
    volumeName: volume.metadata.name,
    resources: { requests: { storage: '1Mi' } },
  };
  const claim = await plane.admin.create(
    manifest('v1', 'PersistentVolumeClaim', { name: 'next', namespace: name }, { spec }),
  );
  await plane.admin.patch(volume, {
    spec: { claimRef: { name: 'next', uid: claim.metadata.uid, resourceVersion: null } },
  });
  await untilPhase(volume, 'Bound');
  return claim;
}

/** Makes a record as the first release wrote it. */
const withoutDetails = ({ id }) =>
  plane.unstick.using(({ kube }) =>
    amendRecord(kube, id, ({ attempts }) => ({
      incident: undefined,
      attempts: attempts.map((attempt) => ({
        ...attempt,
        leftovers: attempt.leftovers.map(({ key, text, commands, followUp }) => ({ key, text, commands, followUp })),
      })),
    })),
  );

async function approved({ say }, words) {
  const plan = await say('alice', `/unstick ${words}`);
  expect(await say('bob', offered(plan))).toMatch(/^### Done/);
  return plan;
}

async function tickBoxes({ repo, github }, incident, login = 'carol') {
  await repo.editIssue(login, incident.number, { body: incident.body.replaceAll('- [ ]', '- [x]') });
  await github.settled();
}

describe.concurrent('a retained volume', () => {
  test('is followed from a teardown to a closed incident', async (context) => {
    const [chat, { name, volume }] = await Promise.all([conversation(plane, context), claimed()]);
    const teardown = idOf(await approved(chat, `ns ${name}`));
    const [incident] = chat.incidents();
    expect(boxes(incident)).toEqual([expect.stringContaining(`[ ] PersistentVolume ${name}-disk is retained`)]);

    const { stdout } = await terminal('leftovers', '--since', '1h', '-o', 'json');
    const entry = JSON.parse(stdout).leftovers.find(({ identifier }) => identifier === `${name}-disk`);
    const origin = { size: '1Mi', handle: `vol-${name}`, run: teardown, incident: { number: incident.number } };
    expect(entry).toMatchObject({ kind: 'volume', state: 'unused', ageSeconds: expect.any(Number), ...origin });
    expect(shown(await chat.say('bob', '/unstick leftovers'))).toMatch(
      new RegExp(
        `volume \\| ${name}-disk \\| 1Mi \\| .* \\| ${teardown} \\| #${incident.number} [^]*/unstick leftovers volume`,
      ),
    );

    const plan = await approved(chat, /To remove it: \/unstick (.*)/.exec(shown(incident.body))[1]);
    expect(shown(plan)).toContain(`The disk vol-${name} of volume ${name}-disk outlives that object`);
    expect(shown(plan)).toContain(`This is a to-do of: #${incident.number}`);
    expect(await plane.admin.get(volume)).toBeUndefined();
    expect(chat.incidents()).toEqual([incident]);
    expect(shown(incident.body)).toContain(`bob approved plan ${idOf(plan)}`);
    expect(boxes(incident)).toEqual([
      expect.stringContaining('[x] PersistentVolume'),
      expect.stringContaining(`[ ] The disk vol-${name}`),
    ]);
    expect(incident).toMatchObject({ state: 'open', labels: expect.arrayContaining(['unstick:resolved']) });
    expect(await listed(name)).toMatchObject([
      { kind: 'disk', state: 'outside', identifier: `vol-${name}`, ...origin },
    ]);

    await tickBoxes(chat, incident);
    expect(incident).toMatchObject({ state: 'closed', state_reason: 'completed' });
    expect(await listed(name)).toEqual([]);
    const record = await plane.unstick.using((cluster) => readRecord(cluster, teardown));
    expect(record.ticked).toMatchObject([{ kind: 'disk', by: 'carol' }]);
  });

  test("deleted by hand becomes a disk, which the volume's own box does not tick", async (context) => {
    const [chat, { name, volume, claim }] = await Promise.all([conversation(plane, context), claimed()]);
    await withoutDetails({ id: idOf(await approved(chat, claim)) });
    const [incident] = chat.incidents();
    await plane.admin.delete(volume);
    await gone(volume);
    await tickBoxes(chat, incident);
    expect([incident.state, boxes(incident)[1]]).toEqual(['open', expect.stringContaining(`[ ] The disk vol-${name}`)]);

    const [disk] = await listed(name);
    expect(disk).toMatchObject({ kind: 'disk', identifier: `vol-${name}`, incident: { number: incident.number } });
    expect(await terminal('leftovers', '--tick', `${disk.id},00000000`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('No leftover has the id 00000000'),
    });
    expect(await listed(name)).toHaveLength(1);
    const ticked = await terminal('leftovers', '--tick', ` ${disk.id.toUpperCase()}`);
    expect([ticked.code, ticked.stdout.includes(name)]).toEqual([0, false]);
    await chat.say('bob', '/unstick scan');
    expect(shown(incident.body)).toContain(
      `disk vol-${name} was ticked by system:serviceaccount:unstick-system:unstick`,
    );
    expect(incident.state).toBe('closed');
  });

  test("reopens its closed incident when the to-do's command leaves the disk", async (context) => {
    const [chat, { name, claim }] = await Promise.all([conversation(plane, context), claimed()]);
    await approved(chat, claim);
    const [incident] = chat.incidents();
    await tickBoxes(chat, incident);
    expect([incident.state, await statesOf(name)]).toEqual(['closed', ['volume unused']]);
    await approved(chat, `pv ${name}-disk`);
    expect([chat.incidents().length, incident.state]).toEqual([1, 'open']);
    const [{ id }] = await listed(name);
    expect(await chat.say('bob', `/unstick leftovers --tick ${id}`)).toContain(`Closed: #${incident.number}`);
  });

  test('that cannot be read stays listed, and its box stays empty', async (context) => {
    let isDown = false;
    const proxy = await startFaultProxy(
      plane,
      ({ path }) => isDown && path.includes('/persistentvolumes') && { status: 403 },
    );
    context.onTestFinished(proxy.stop);
    const cluster = { kubeconfig: { file: proxy.kubeconfig } };
    const [chat, state] = await Promise.all([conversation(plane, context, { cluster }), claimed()]);
    await approved(chat, state.claim);
    const [incident] = chat.incidents();
    const before = incident.body;
    await bindAgain(state);
    isDown = true;
    expect(shown(await chat.say('bob', '/unstick leftovers'))).toMatch(new RegExp(`${state.name}-disk .* not checked`));
    expect(shown(await chat.say('bob', '/unstick leftovers volume'))).toContain('It could not be checked');
    expect(incident).toMatchObject({ state: 'open', body: before });

    isDown = false;
    expect(shown(await chat.say('bob', '/unstick status'))).toContain(`Incident #${incident.number} is closed`);
    expect(shown(incident.body)).toContain(`volume ${state.name}-disk is in use again`);
  });

  test('that no run has listed leaves its disk on the list, with a warning while another volume has it', async (context) => {
    const { name, volume } = await claimed();
    await plane.admin.delete(manifest('v1', 'PersistentVolumeClaim', { name: 'data', namespace: name }));
    await untilPhase(volume, 'Released');
    await plane.unstick.apply(`pv ${name}-disk`, ['delete', 'force']);
    expect(await listed(name)).toMatchObject([{ kind: 'disk', state: 'outside', size: '1Mi', note: undefined }]);
    await boundVolume(plane, name, 'Retain', '-again', {}, { volumeHandle: `vol-${name}` });
    expect(said((await listed(name))[0].note)).toContain(`Volume ${name}-disk-again has this disk now`);
    expect(await statesOf(name)).toEqual(['disk shared']);

    const proxy = await startFaultProxy(plane, ({ path }) => path.includes('/persistentvolumes') && { status: 403 });
    context.onTestFinished(proxy.stop);
    const { stdout } = await runUnstick(['leftovers'], { KUBECONFIG: proxy.kubeconfig });
    expect(stdout).toMatch(new RegExp(`vol-${name} .* not checked`));
  });

  test.for([
    [
      'reclaim policy destroys its data',
      ({ volume }) => plane.admin.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } }),
    ],
    [
      'It is protected: it is annotated',
      ({ volume }) => plane.admin.patch(volume, { metadata: { annotations: { 'unstick/protected': 'true' } } }),
    ],
    [
      '-again has this disk now',
      ({ name }) => boundVolume(plane, name, 'Retain', '-again', {}, { volumeHandle: `vol-${name}` }),
    ],
  ])('is not offered for clearing when the list says "%s"', async ([note, change]) => {
    const state = await released();
    await change(state);
    const [entry] = await listed(state.name);
    expect([entry.state, said(entry.note)]).toEqual(['shared', expect.stringContaining(note)]);
  });

  test("that is reserved for a claim says so in the plan of its to-do's command", async () => {
    const { name, volume } = await released();
    await plane.admin.patch(volume, { spec: { claimRef: { name: 'soon', uid: null } } });
    expect(said((await plane.unstick.plan(`pv ${name}-disk`)).cautions)).toContain(
      `reserved for the claim ${name}/soon`,
    );
  });
});

test.concurrent('a volume that is deleted before its provisioner got to the disk leaves that on the list', async () => {
  const [name] = await inNamespace(plane);
  const { volume, claim } = await boundVolume(plane, name, 'Delete');
  await plane.admin.delete(claim);
  await untilPhase(volume, 'Released');
  await plane.unstick.apply(`pv ${name}-disk`, ['delete', 'force']);
  expect(await listed(name)).toMatchObject([{ kind: 'disk', identifier: `vol-${name}` }]);
});

test.concurrent.for([
  ['its claim', (name) => `pvc data -n ${name}`],
  ['its namespace', (name) => `ns ${name}`],
])('a volume that outlives %s is listed until its provisioner deletes it', async ([, target], context) => {
  const [chat, [name]] = await Promise.all([conversation(plane, context), inNamespace(plane)]);
  const { volume } = await boundVolume(plane, name, 'Delete');
  const plan = await chat.say('alice', `/unstick ${target(name)}`);
  const report = await chat.say('bob', offered(plan));
  const [incident] = chat.incidents();
  const history = await terminal('history', ...target(name).split(' '), '-o', 'json');
  // With a provisioner that works, it would be gone in a moment.
  expect([plan, report, incident.body].map(shown).join()).not.toMatch(/left behind|left to its provisioner/i);
  expect([incident.state, JSON.parse(history.stdout)[0].attempts[0].leftovers]).toEqual(['closed', []]);

  await untilPhase(volume, 'Released');
  const entries = await listed(name);
  expect(entries).toMatchObject([{ kind: 'volume', state: 'shared', handle: `vol-${name}`, run: idOf(plan) }]);
  expect(said(entries[0].note)).toContain('the provisioner disks.example.test has not done that yet');
  await plane.admin.delete(volume);
  await gone(volume);
  expect(await listed(name)).toEqual([]);
  expect(hasOutsideToDo(await plane.unstick.using((cluster) => readRecord(cluster, idOf(plan))))).toBe(false);
});

test.concurrent('a retained snapshot is listed with its handle', async () => {
  const [name] = await inNamespace(plane);
  const { content } = await snapshotOf(plane, name, 'Retain');
  await plane.admin.patch(content, { spec: { source: { snapshotHandle: 'snap-1' } } });
  await plane.unstick.apply(`volumesnapshot nightly -n ${name}`, ['delete']);
  expect(said(await listed(name))).toContain(`${name}-nightly is retained with its data (handle snap-1)`);
  expect(await listed(name)).toMatchObject([{ kind: 'snapshot', identifier: `${name}-nightly`, handle: 'snap-1' }]);
});

test.concurrent("a to-do's kubectl command goes to the cluster that was asked", async () => {
  const [name] = await inNamespace(plane, (home) => configMap(home, 'settings'));
  const { record } = await plane.unstick.apply(`cm settings -n ${name}`, ['delete']);
  const leftover = { key: `kubelet ${name}`, text: [], commands: [`kubectl describe node/${name}`], followUp: true };
  await plane.unstick.using(({ kube }) =>
    amendRecord(kube, record.id, ({ attempts: [only] }) => ({ attempts: [{ ...only, leftovers: [leftover] }] })),
  );
  for (const output of ['text', 'json']) {
    const { stdout } = await terminal('leftovers', '--kubeconfig', plane.kubeconfig, '-o', output);
    expect(stdout).toContain(`kubectl --kubeconfig ${plane.kubeconfig} describe node/${name}`);
  }
});

test.concurrent('a binding, a webhook and a release are listed until they go or are needed again', async () => {
  const release = await helmRelease(plane, 4);
  const { name } = release;
  const account = (namespace) => ({ kind: 'ServiceAccount', name: 'agent', namespace });
  const roleRef = { apiGroup: rbac, kind: 'ClusterRole', name: 'view' };
  const binding = (suffix, ...subjects) =>
    manifest(`${rbac}/v1`, 'ClusterRoleBinding', { name: name + suffix }, { roleRef, subjects });
  const role = manifest(`${rbac}/v1`, 'ClusterRole', { name });
  await release.install([role]);
  const [own, shared, gate] = await createAll(
    plane,
    binding('-own', account(name)),
    binding('-shared', account(name), { kind: 'User', name: 'ops' }),
    webhook(name, {
      rule: { apiGroups: [`${name}.test`] },
      clientConfig: { service: { namespace: name, name: 'gate' } },
    }),
  );
  const { record } = await plane.unstick.apply(`ns ${name}`, ['delete']);
  const left = ['binding shared', 'binding unused', 'release unused', 'webhook unused'];
  expect(await statesOf(name)).toEqual(left);
  await withoutDetails(record);
  expect(await statesOf(name)).toEqual(left);

  const late = await plane.unstick.plan('leftovers bindings');
  expect(late.targets.map(({ target }) => target.name)).toEqual([`${name}-own`]);
  const cleared = await plane.unstick.apply('leftovers webhook release', ['delete', 'force']);
  expect(cleared.attempt.outcome).toBe('done');
  expect([await plane.admin.get(gate), await plane.admin.get(role)]).toEqual([undefined, undefined]);

  await createAll(plane, namespace(name));
  expect(await statesOf(name)).toEqual(['binding shared', 'binding shared']);
  const { followUp } = await plane.unstick.run(approvalOf(late, ['delete', 'force']));
  expect(said(followUp.refusals)).toContain(`Namespace ${name} exists, and may need it`);
  await expectUntouched(plane, own, shared);
  await createAll(plane, manifest('v1', 'ServiceAccount', { name: 'agent', namespace: name }));
  expect(await statesOf(name)).toEqual([]);
});

test('an APIService that is created again, and still dead, stays listed and is not cleared', async () => {
  const [name] = await inNamespace(plane, (home) => configMap(home, 'settings'));
  const spec = { group: `${name}.test`, version: 'v1', groupPriorityMinimum: 1, versionPriority: 1 };
  const api = manifest(
    'apiregistration.k8s.io/v1',
    'APIService',
    { name: `v1.${name}.test` },
    { spec: { ...spec, service: { namespace: name, name: 'api' } } },
  );
  const leftover = {
    key: `apiservices.apiregistration.k8s.io//v1.${name}.test`,
    text: [],
    commands: [],
    followUp: true,
  };
  const { record } = await plane.unstick.apply(`cm settings -n ${name}`, ['delete']);
  const details = { uid: (await plane.admin.create(api)).metadata.uid };
  await plane.unstick.using(({ kube }) =>
    amendRecord(kube, record.id, ({ attempts: [only] }) => ({
      attempts: [{ ...only, leftovers: [{ ...leftover, details }] }],
    })),
  );
  expect(await statesOf(name)).toEqual(['apiservice unused']);
  await plane.admin.delete(api);
  await plane.admin.create(api);
  expect(await statesOf(name)).toEqual(['apiservice shared']);
  await plane.admin.delete(api);
  expect(await statesOf(name)).toEqual([]);
});

test('one approval clears the volumes of several incidents, and takes none that was reused', async (context) => {
  const chat = await conversation(plane, context);
  const [first, second, bound, usedSince, replaced, boundLate] = await Promise.all([
    ...[claimed(), claimed()],
    ...[released(), released(), released(), released()],
  ]);
  await approved(chat, first.claim);
  await approved(chat, second.claim);
  await bindAgain(bound);
  await plane.admin.delete(await bindAgain(usedSince));
  await untilPhase(usedSince.volume, 'Released');
  const { spec } = await plane.admin.get(replaced.volume);
  await withoutDetails(replaced.record);
  await plane.admin.delete(replaced.volume);
  await gone(replaced.volume);
  await plane.admin.create({ ...replaced.volume, spec: { ...spec, csi: { ...spec.csi, volumeHandle: 'another' } } });

  const text = (await terminal('leftovers')).stdout;
  expect(text).toMatch(/3 unused volumes.*: `unstick apply leftovers volume --delete --force/);
  const plan = await chat.say('alice', '/unstick leftovers volume');
  await plane.admin.patch(boundLate.volume, { spec: { claimRef: null } });
  const replies = await chat.answers(() => chat.repo.comment('bob', chat.pull, offered(plan)));
  expect(shown(replies.join())).toContain(`${boundLate.name}-disk stays. Somebody has freed it`);

  const all = [first, second, bound, usedSince, replaced, boundLate];
  const exists = await Promise.all(all.map(async ({ volume }) => !!(await plane.admin.get(volume))));
  expect(exists).toEqual([false, false, true, true, true, true]);
  expect((await Promise.all(all.map(({ name }) => statesOf(name)))).map(String)).toEqual([
    ...['disk outside', 'disk outside', ''],
    ...['volume shared', 'disk outside', 'volume shared'],
  ]);
  expect(chat.incidents().map(boxes)).toEqual(
    [first, second].map(({ name }) => [
      expect.stringContaining(`[x] PersistentVolume ${name}-disk`),
      expect.stringContaining(`[ ] The disk vol-${name}`),
    ]),
  );
});

test('a comment lists every cluster, and one that is down hides nothing', async (context) => {
  const dead = plane.kubeconfigFor(plane.user, { server: `https://127.0.0.1:${await freePort()}` });
  const clusters = { production: { kubeconfig: { file: dead } } };
  const [{ say }, { name }] = await Promise.all([conversation(plane, context, { clusters }), released()]);
  const reply = shown(await say('bob', '/unstick leftovers'));
  expect(reply).toMatch(new RegExp(`Nothing is known about production[^]*leftovers? on staging[^]*${name}-disk`));
  expect(reply).toContain('/unstick leftovers volume --cluster staging');
});

test('a record that cannot be parsed is named, and hides nothing else', async (context) => {
  const [{ say }, { name, record }] = await Promise.all([conversation(plane, context), released()]);
  const undated = JSON.stringify({ ...record, attempts: [{ ...record.attempts[0], endedAt: 'yesterday' }] });
  const labels = { 'unstick/kind': 'record' };
  const damaged = await createAll(
    plane,
    ['{"version":1,', undated].map((text, at) => ({
      ...configMap('unstick-system', `run-0000000${at}`, { labels }),
      data: { 'record.json': text },
    })),
  );
  context.onTestFinished(() => Promise.all(damaged.map((one) => plane.admin.delete(one))));
  const unreadable = damaged.map(({ metadata }) => ({ name: metadata.name }));

  const [json, none, history, runs, fleet] = await Promise.all([
    terminal('leftovers', '-o', 'json'),
    terminal('leftovers', '--since', '2999-01-01'),
    terminal('history'),
    terminal('history', '-o', 'json'),
    terminal('history', '--all-contexts', '-o', 'json'),
  ]);
  for (const result of [json, none, history, runs, fleet]) {
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/run-00000000.*run-00000001/) });
  }
  expect(published('leftovers', json)).toMatchObject({
    leftovers: expect.arrayContaining([expect.objectContaining({ run: record.id })]),
    unreadable,
  });
  expect(none.stdout).toMatch(/^No leftovers are known on .*2 run records could not be read/);
  expect(history.stdout).toMatch(new RegExp(`run-00000000[^]*run-00000001[^]*${record.id}`));
  expect(published('history', runs)[0].id).toBe(record.id);
  expect(published('history', fleet).clusters).toMatchObject([{ unreadable }]);
  expect(shown(await say('bob', '/unstick leftovers'))).toMatch(new RegExp(`run-00000000[^]*${name}-disk`));

  expect(said((await plane.unstick.plan('leftovers volume')).targets)).toContain(`${name}-disk`);
  await expect(plane.unstick.plan('leftovers apiservice')).rejects.toThrow('run-00000000');
  expect(said(await plane.unstick.plan(`restore ${record.id}`))).toContain(
    'Part of this deletion may be missing. The run record run-00000000',
  );
  await expect(plane.unstick.plan('restore 00000001')).rejects.toThrow('run-00000001');

  const askedAgain = (at) =>
    plane.unstick.using((cluster) => refuseStaleRequest({ at, repeated: true, thread: {}, cluster }, []));
  const [first, last] = damaged.map(({ metadata }) => metadata.creationTimestamp);
  await expect(askedAgain(first)).rejects.toThrow('A plan may have been run since this request');
  await expect(askedAgain(new Date(Date.parse(last) + 1000).toISOString())).resolves.toBeUndefined();
});

test('a record outlives its 400 days until its disk is ticked', async () => {
  const { name, volume, record } = await released();
  await plane.admin.delete(volume);
  await gone(volume);
  const pruneLater = () =>
    plane.unstick.using(async (cluster) => {
      await prune({ ...cluster, kube: { ...cluster.kube, now: () => Date.now() + 401 * DAY } });
      return readRecord(cluster, record.id);
    });
  expect(await pruneLater()).toBeDefined();
  const [{ id }] = await listed(name);
  await terminal('leftovers', '--tick', id);
  expect(await pruneLater()).toBeUndefined();
});
