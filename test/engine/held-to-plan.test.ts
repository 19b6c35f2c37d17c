import { describe, expect, test } from 'vitest';
import { backupYaml } from '../../src/backup/print.ts';
import { listLeftovers, surveyLeftovers } from '../../src/leftovers/survey.ts';
import { plainText } from '../../src/render/plain-text.ts';
import { resultView } from '../../src/render/run.ts';
import { approvalOf, engine, said, untilItWaits } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease, hookJob, plain } from '../support/helm.ts';
import { configMap, crd, kettle, manifest, namespace, ownedBy, secret, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, guard, inNamespace, sharedPlane } from '../support/scenario.ts';
import { boundVolume, operator } from '../support/states.ts';

const plane = sharedPlane();
const get = (object) => plane.admin.get(object);
const isLive = async (object) => (await get(object))?.metadata.uid && !(await get(object)).metadata.deletionTimestamp;
const protect = (object) => plane.admin.patch(object, { metadata: { annotations: { 'unstick/protected': 'true' } } });
const rotate = (object, password) => plane.admin.patch(object, { stringData: { password } });
const passwordOf = async (object) => atob((await get(object)).data.password);
const letGo = (object) => plane.admin.patch(object, { metadata: { finalizers: null } });
const untilMarked = (object) => until(async () => (await get(object)).metadata.deletionTimestamp);

const moments = {
  backup: ({ method, path }) => method === 'POST' && path.endsWith('/unstick-system/secrets'),
  deletion: ({ method, path }) => method === 'DELETE' && !path.includes('/unstick-system/'),
};

/** Plans and runs, and makes a change just before the run's first write of one kind reaches the API server. */
async function changing(moment, change, words, times = 1) {
  const approval = approvalOf(await plane.unstick.plan(words), ['delete']);
  let made = 0;
  const proxy = await startFaultProxy(plane, async (call) => {
    if (call.isWrite && moments[moment](call) && made < times) await change(made++);
  });
  const result = await engine(plane, { kubeconfig: proxy.kubeconfig }).run(approval).finally(proxy.stop);
  expect(made).toBeGreaterThan(0);
  return result;
}

async function restore({ record }) {
  const result = await plane.unstick.apply(`restore ${record.id}`);
  expect(result.attempt.outcome, said(result.attempt)).toBe('done');
  return result;
}

/** A live namespace with a Kettle, whose operator runs elsewhere and is not in the catalogue. */
async function tenant() {
  const name = uniqueName();
  const group = `${name}.example.test`;
  await createAll(plane, namespace(name), namespace(`${name}-system`), crd(group));
  await operator(plane, { group, namespace: `${name}-system`, name: 'kettle-operator' });
  const [held, keys] = await createAll(plane, kettle(group, name, 'orders'), secret(name, 'keys'));
  const binding = (bound) =>
    manifest(
      'rbac.authorization.k8s.io/v1',
      'RoleBinding',
      { namespace: name, name: bound },
      { roleRef: { kind: 'ClusterRole', name: 'admin' }, subjects: [{ kind: 'User', name: 'contractor' }] },
    );
  return { name, group, held, keys, binding, unstick: engine(plane, { stuckAfter: 300_000 }) };
}

describe.concurrent('promise 11: protection is checked on the object as it is when it goes', () => {
  async function owner() {
    const [name, parent] = await inNamespace(plane, (home) => configMap(home, 'parent'));
    const [child] = await createAll(plane, secret(name, 'child', { ownerReferences: ownedBy(parent) }));
    const { volume, claim } = await boundVolume(plane, name, 'Delete');
    return { name, home: namespace(name), parent, child, volume, claim };
  }
  const targets = {
    namespace: ({ name }) => `ns ${name}`,
    owner: ({ name }) => `cm parent -n ${name}`,
    claim: ({ name }) => `pvc data -n ${name}`,
  };

  test.each([
    ['namespace', 'home', 'backup'],
    ['namespace', 'home', 'deletion'],
    ['namespace', 'child', 'backup'],
    ['namespace', 'volume', 'backup'],
    ['owner', 'parent', 'backup'],
    ['owner', 'parent', 'deletion'],
    ['owner', 'child', 'backup'],
    ['owner', 'home', 'backup'],
    ['claim', 'volume', 'backup'],
  ])('a target %s whose %s is protected during the %s', async (target, which, moment) => {
    const state = await owner();
    const { attempt, followUp } = await changing(moment, () => protect(state[which]), targets[target](state));
    expect([attempt.outcome, said(followUp.refusals)]).toEqual(['blocked', expect.stringContaining('is protected')]);
    for (const object of [state.home, state.parent, state.child, state.claim]) expect(await isLive(object)).toBe(true);
  });

  test.each(['object', 'namespace'])("a release's %s is protected during the backup", async (which) => {
    const release = await helmRelease(plane, 4);
    await release.install([plain('one'), plain('two')]);
    const object = which === 'object' ? configMap(release.name, 'two') : namespace(release.name);
    const { attempt } = await changing('backup', () => protect(object), release.words);
    expect([attempt.outcome, (await get(release.record())).metadata.labels.status]).toEqual(['blocked', 'deployed']);
    expect(await isLive(configMap(release.name, 'one'))).toBe(true);
  });
});

describe.concurrent('promise 11: an approval covers each loss by the object that causes it', () => {
  test('a second object of a controller that may delete things outside this cluster, made after the plan', async () => {
    const { name, group, held, unstick } = await tenant();
    const approval = approvalOf(await unstick.plan(`ns ${name}`), ['delete']);
    const [second] = await createAll(plane, kettle(group, name, 'customers'));
    const { attempt, followUp } = await unstick.run(approval);
    expect([attempt.outcome, said(followUp.cautions)]).toEqual(['blocked', expect.stringContaining('customers')]);
    for (const object of [held, second, namespace(name)]) expect(await isLive(object)).toBe(true);
  });

  test('the first object of its type, made during the backup', async () => {
    const { name, group, held } = await tenant();
    await letGo(held).then(() => plane.admin.delete(held));
    const late = kettle(group, name, 'customers');
    const { attempt } = await changing('backup', () => plane.admin.create(late), `ns ${name}`);
    expect([attempt.outcome, await isLive(late)]).toEqual(['blocked', true]);
  });

  test("a volume's policy that is switched to Delete during the backup", async () => {
    const [name] = await inNamespace(plane);
    const { volume, claim } = await boundVolume(plane, name, 'Retain');
    const change = () => plane.admin.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
    const { attempt } = await changing('backup', change, `pvc data -n ${name}`);
    expect([attempt.outcome, await isLive(claim)]).toEqual(['blocked', true]);
  });
});

describe.concurrent('promise 11: the backup holds each object as it was when it went', () => {
  test.each([
    ['backup', 'ns'],
    ['backup', 'secret keys -n'],
    ['deletion', 'secret keys -n'],
  ])('a Secret is rotated during the %s of %s NAME', async (moment, words) => {
    const [name, keys] = await inNamespace(plane, (home) => secret(home, 'keys'));
    const result = await changing(moment, () => rotate(keys, 'rotated'), `${words} ${name}`);
    expect([result.attempt.outcome, result.attempt.steps[0].status]).toEqual(['done', 'done']);
    await restore(result);
    expect(await passwordOf(keys)).toBe('rotated');
  });

  test('an object that changes before every write is deleted all the same', async () => {
    const [name, keys] = await inNamespace(plane, (home) => secret(home, 'keys'));
    const { attempt } = await changing('backup', (n) => rotate(keys, `${n}`), `secret keys -n ${name}`, Infinity);
    expect([attempt.outcome, await get(keys)]).toEqual(['done', undefined]);
  });

  test('during a teardown a key is rotated, access is revoked, and the cleanup deletes what it does not own', async () => {
    const { name, held, keys, binding, unstick } = await tenant();
    const [revoked, users] = await createAll(plane, binding('orders-admin'), secret(name, 'orders-users'));
    const running = unstick.apply(`ns ${name}`, ['delete']);
    await untilMarked(held);
    await Promise.all([rotate(keys, 'rotated'), plane.admin.delete(revoked), plane.admin.delete(users)]);
    await letGo(held);
    const { plan } = await restore(await running);
    expect([await passwordOf(keys), await get(revoked), await isLive(users)]).toEqual(['rotated', undefined, true]);
    expect((await get(held)).metadata.finalizers).toEqual(held.metadata.finalizers);
    expect(said(plan.cautions)).toMatch(/Not restored, since something else removed .*: RoleBinding orders-admin/);
  });

  test.each(['a new plan', 'the same plan'])('a first attempt stops, and %s finishes later', async (which) => {
    const { name, held, keys, binding, unstick } = await tenant();
    const [revoked, replaced] = await createAll(plane, binding('contractor'), secret(name, 'replaced'));
    const [owned] = await createAll(plane, secret(name, 'owned', { ownerReferences: ownedBy(held) }));
    const approval = approvalOf(await unstick.plan(`ns ${name}`), ['delete']);
    expect((await unstick.run(approval, untilItWaits())).attempt.outcome).toBe('interrupted');

    await Promise.all([
      letGo(held),
      rotate(keys, 'rotated'),
      ...[revoked, replaced, owned].map((one) => plane.admin.delete(one).catch(() => 'collected')),
    ]);
    await plane.admin.create({ ...secret(name, 'replaced'), stringData: { password: 'anew' } });
    const second =
      which === 'a new plan'
        ? await unstick.apply(`ns ${name}`, ['delete'])
        : await unstick.run({ ...approval, id: 'again' });
    await restore(second);
    expect([await passwordOf(keys), await passwordOf(replaced), await get(revoked)]).toEqual([
      'rotated',
      'anew',
      undefined,
    ]);
    expect([await isLive(held), await isLive(owned)]).toEqual([true, true]);
  });

  test('what kubectl went on to delete after a first attempt comes back too', async () => {
    const { name, held, keys, unstick } = await tenant();
    await unstick.apply(`ns ${name}`, ['delete'], untilItWaits());
    await plane.admin.delete(namespace(name));
    await until(async () => !(await get(keys)));
    await restore(await plane.unstick.finish(`ns ${name}`, ['force']));
    expect([await isLive(keys), (await get(held)).metadata.finalizers]).toEqual([true, held.metadata.finalizers]);
  });

  test('an object changes between the runs that each remove one of its finalizers', async () => {
    const finalizers = ['example.test/one', 'example.test/two'];
    const [name, keys] = await inNamespace(plane, (home) => secret(home, 'keys', { finalizers }));
    await plane.admin.delete(keys);
    const words = `secret keys -n ${name}`;
    await plane.unstick.run(approvalOf(await plane.unstick.plan(words), [], { skip: [2] }));
    expect((await rotate(keys, 'rotated')).metadata.finalizers).toHaveLength(1);
    await restore(await plane.unstick.apply(words, ['force']));
    expect([await passwordOf(keys), (await get(keys)).metadata.finalizers]).toEqual(['rotated', finalizers]);
  });

  test('a release that took two runs comes back deployed', async () => {
    const { group, unstick } = await tenant();
    const release = await helmRelease(plane, 4);
    await release.install([plain('app'), kettle(group, undefined, 'orders')]);
    await unstick.apply(release.words, ['delete'], untilItWaits());
    expect((await get(release.record())).metadata.labels.status).toBe('uninstalling');
    await letGo(kettle(group, release.name, 'orders'));
    await restore(await unstick.apply(release.words));
    expect((await get(release.record())).metadata.labels.status).toBe('deployed');
  });

  test('integers above 2^53 are planned, saved and restored as they are', async () => {
    const { name, group, held, unstick } = await tenant();
    const time = '1799090580123456789';
    const args = ['patch', `kettles.${group}`, 'orders', '-n', name, '--type=merge'];
    await plane.kubectl([...args, '-p', `{"spec":{"size":${time}},"status":{"creationTime":${time},"id":${time}}}`]);
    const running = unstick.apply(`ns ${name}`, ['delete']);
    await untilMarked(held).then(() => letGo(held));
    const result = await running;
    expect(await plane.unstick.using((cluster) => backupYaml(cluster, result.record.id))).toContain(`size: ${time}`);
    await restore(result);
    const { stdout } = await plane.kubectl(['get', `kettles.${group}`, 'orders', '-n', name, '-o', 'json']);
    expect(stdout.split(time)).toHaveLength(4);
  });
});

describe.concurrent('promise 11: a step whose only point is a later step does not run without it', () => {
  async function expectUnbegun(release, approval) {
    const { attempt } = await plane.unstick.run(approval);
    expect([attempt.outcome, attempt.steps.filter(({ changed }) => changed)]).toEqual(['blocked', []]);
    expect((await get(release.record())).metadata.labels.status).toBe('deployed');
  }

  test('a policy denies the deletion of one object of a release, and there is no --force', async () => {
    const release = await helmRelease(plane, 4);
    await release.install([plain('app'), secret(undefined, 'keys'), hookJob('drain', 'pre-delete', 'never')]);
    const { name } = release;
    const rule = { apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['DELETE'] };
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': name } };
    const admission = (kind, spec) => manifest('admissionregistration.k8s.io/v1', kind, { name }, { spec });
    await plane.admin.create(
      admission('ValidatingAdmissionPolicy', {
        matchConstraints: { resourceRules: [rule], namespaceSelector },
        validations: [{ expression: 'false' }],
      }),
    );
    const binding = admission('ValidatingAdmissionPolicyBinding', { policyName: name, validationActions: ['Deny'] });
    await guard(plane, binding, configMap(name, 'app'), 'DELETE');
    await expectUnbegun(release, approvalOf(await plane.unstick.plan(release.words), ['delete']));
  });

  test("the step that deletes a release's objects is skipped", async () => {
    const release = await helmRelease(plane, 4);
    await release.install([plain('app')]);
    const plan = await plane.unstick.plan(release.words);
    const skip = plan.steps
      .filter(({ summary }) => said(summary).includes('ConfigMap app'))
      .map(({ number }) => number);
    await expectUnbegun(release, approvalOf(plan, ['delete'], { skip }));
  });
});

describe.concurrent('promise 11: what the plan said would go is looked for', () => {
  const listed = async (name) =>
    (await plane.unstick.using(async (cluster) => listLeftovers(await surveyLeftovers(cluster)))).leftovers.filter(
      ({ identifier }) => identifier.includes(name),
    );

  test('a cleanup lets go of a dependent, which becomes a leftover until it has gone', async () => {
    const { name, group, held, unstick } = await tenant();
    const [owned] = await createAll(plane, secret(name, 'owned', { ownerReferences: ownedBy(held) }));
    const running = unstick.apply(`kettles.${group} orders -n ${name}`, ['delete']);
    await untilMarked(held);
    await plane.admin.patch(owned, { metadata: { ownerReferences: null } }).then(() => letGo(held));
    const result = await running;
    expect(result.attempt).toMatchObject({ outcome: 'done', targets: [{ outcome: 'gone', hasSurvivors: true }] });
    const report = plainText(resultView(result), {}).replace(/\s+/g, ' ');
    expect(report).toContain(`Still there: Secret ${name}/owned.`);
    expect(report).toContain(`unstick plan secrets owned -n ${name}`);
    expect(report).not.toContain('verified');

    expect(await listed(name)).toMatchObject([{ kind: 'object', state: 'shared' }]);
    await plane.admin.delete(owned);
    expect(await listed(name)).toEqual([]);
  });

  test.each([
    ['Delete', 'Still on the way out'],
    ['Retain', 'Still there'],
  ])('a volume stays, and its policy is %s by the time of the approval', async (policy, words) => {
    const [name] = await inNamespace(plane);
    const { volume } = await boundVolume(plane, name, 'Delete');
    const approval = approvalOf(await plane.unstick.plan(`pvc data -n ${name}`), ['delete']);
    await plane.admin.patch(volume, { spec: { persistentVolumeReclaimPolicy: policy } });
    const { attempt } = await plane.unstick.run(approval);
    expect(said(attempt.targets[0].detail)).toBe(`${words}: PersistentVolume ${volume.metadata.name}.`);
    expect(await listed(name)).toMatchObject([{ kind: 'volume' }]);
  });

  test('with nothing left, the target is gone, verified', async () => {
    const [name, parent] = await inNamespace(plane, (home) => configMap(home, 'parent'));
    await createAll(plane, secret(name, 'child', { ownerReferences: ownedBy(parent) }));
    const result = await plane.unstick.apply(`cm parent -n ${name}`, ['delete']);
    expect(plainText(resultView(result), {})).toContain('is gone, verified.');
    expect(result.attempt.leftovers).toEqual([]);
  });
});

describe.concurrent('promise 11: what appears during the backup is seen, whichever step comes first', () => {
  test("a release's object gets a protected dependent", async () => {
    const release = await helmRelease(plane, 4);
    await release.install([plain('app')]);
    const [owner] = (await plane.admin.list('v1', 'ConfigMap', release.name)).filter(
      ({ metadata }) => metadata.name === 'app',
    );
    const ownerReferences = ownedBy({ ...owner, apiVersion: 'v1', kind: 'ConfigMap' });
    const late = secret(release.name, 'late', { ownerReferences, annotations: { 'unstick/protected': 'true' } });
    const { attempt } = await changing('backup', () => plane.admin.create(late), release.words);
    expect([attempt.outcome, ...attempt.steps.map(({ changed }) => changed)].join('')).toMatch(/^blocked0+$/);
    expect(await isLive(late)).toBe(true);
  });

  test('the volume of an object that goes ahead of its namespace is switched to Delete', async () => {
    const { name, held } = await tenant();
    const { claim, volume } = await boundVolume(plane, name, 'Retain');
    await plane.admin.patch(claim, { metadata: { ownerReferences: ownedBy(held) } });
    const flip = () => plane.admin.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
    const { attempt } = await changing('backup', flip, `ns ${name}`);
    expect([attempt.outcome, await isLive(held)]).toEqual(['blocked', true]);
  });
});
