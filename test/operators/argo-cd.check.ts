import { beforeEach, describe, expect, test } from 'vitest';
import { listAll, surveyAll } from '../../src/leftovers/list.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { startLogServer } from '../support/log-server.ts';
import {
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
} from '../support/manifests.ts';
import { exec, until } from '../support/processes.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { cleanUp, makeReady, selfOperated } from '../support/states.ts';
import { sharedArgo } from './support/argo-cd.ts';
import { CONTROLLER, controller, HOME, IN_CLUSTER, PRUNE, project } from './support/argo-manifests.ts';
import { census, doomedBy } from './support/census.ts';

const plane = sharedPlane();
const argo = sharedArgo(plane);

/** It gives Argo CD all the time it needs. `plane.unstick` takes every deletion for stuck. */
const patient = () => engine(plane, { stuckAfter: 300_000 });
const wordsFor = (name) => `application ${name} -n ${HOME}`;
const withOptions = (options) => ({ annotations: { 'argocd.argoproj.io/sync-options': options } });
const clusterRole = (name) => manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', { name });
const shop = (name) => [configMap(name, 'settings'), deployment(name, 'web')];

/** Deletes an Application through unstick, and checks that exactly what the plan named has gone. */
async function deleteAsPlanned(name, more) {
  const before = await census(plane, name, more);
  const { plan, attempt } = await patient().apply(wordsFor(name), ['delete']);
  expect(attempt.outcome, said(attempt)).toBe('done');
  await before.expectAsPlanned(plan);
  expect(said(plan.cautions)).not.toContain('may stay');
  expect(said(attempt.leftovers)).toBe(said(plan.leftovers));
  return { plan, doomed: doomedBy(plan), left: said(attempt.leftovers) };
}

describe.concurrent('the plan for an Application names exactly what Argo CD prunes', () => {
  test('what it deployed, with its dependents and the content of its namespaces', async () => {
    const name = uniqueName();
    const other = `${name}-other`;
    await argo.deploy(name, [...shop(name), namespace(other), secret(other, 'kept', withOptions('Delete=false'))]);
    const { plan, doomed, left } = await deleteAsPlanned(name);
    expect(doomed).toEqual(expect.arrayContaining([`Deployment ${name}/web`, `Secret ${other}/kept`]));
    expect([plan.impact.pods.length, left]).toEqual([1, '']);
  });

  test('never a CRD, nor what opts out or has an owner', async () => {
    const name = uniqueName();
    const group = `${name}.example.test`;
    await argo.deploy(name, [
      crd(group),
      configMap(name, 'goes'),
      configMap(name, 'never-pruned', withOptions('Prune=false')),
      configMap(name, 'option', withOptions('Replace=true,Delete=false')),
      configMap(name, 'policy', { annotations: { 'helm.sh/resource-policy': 'keep' } }),
      configMap(name, 'adopted'),
    ]);
    const [owner] = await createAll(plane, secret(name, 'owner'), kettle(group, name, 'theirs', []));
    await plane.admin.patch(configMap(name, 'adopted'), { metadata: { ownerReferences: ownedBy(owner) } });
    const { doomed, left } = await deleteAsPlanned(name, [[`${group}/v1`, 'Kettle']]);
    expect(doomed).toEqual([`Application ${HOME}/${name}`, `ConfigMap ${name}/goes`, `ConfigMap ${name}/never-pruned`]);
    for (const stays of [`kettles.${group}`, 'option', 'policy', 'adopted']) expect(left).toContain(stays);
  });

  test('nothing with Delete=false in its own sync options, unless an object has another value', async () => {
    const name = uniqueName();
    const objects = [...shop(name), configMap(name, 'overrides', withOptions('Delete=true'))];
    await argo.deploy(name, objects, { syncOptions: ['Delete=false'] });
    const { doomed, left } = await deleteAsPlanned(name);
    expect(doomed).toEqual([`Application ${HOME}/${name}`, `ConfigMap ${name}/overrides`]);
    expect(left).toContain(`Deployment ${name}/web in place: its sync options have Delete=false`);
  });

  test('nothing without the finalizer', async () => {
    const name = uniqueName();
    await argo.deploy(name, shop(name), { finalizers: [] });
    expect((await deleteAsPlanned(name)).left).toContain(`Deployment ${name}/web in place: it has no finalizer`);
  });

  test.each([
    ['another namespace', { destinations: [{ server: IN_CLUSTER, namespace: 'other-*' }] }, ['ClusterRole']],
    ['another cluster', { destinations: [{ server: 'https://prod.invalid', namespace: '*' }] }, ['ClusterRole']],
    ['nothing cluster-scoped', { clusterResourceWhitelist: null }, ['ConfigMap', 'Secret']],
    ['no Secrets', { namespaceResourceBlacklist: [{ group: '', kind: 'Secret' }] }, ['ClusterRole', 'ConfigMap']],
    ['only Secrets', { namespaceResourceWhitelist: [{ group: '*', kind: 'Sec*' }] }, ['ClusterRole', 'Secret']],
    [
      'all but one namespace',
      { destinations: [{ server: '*', namespace: '!kube-system' }] },
      ['ClusterRole', 'ConfigMap', 'Secret'],
    ],
  ])('what a project still permits, once that is %s', async (_, spec, kinds) => {
    const name = uniqueName();
    await plane.admin.create(project(name));
    const objects = [configMap(name, 'settings'), secret(name, 'password'), clusterRole(name)];
    const app = await argo.deploy(name, objects, { project: name });
    await plane.admin.patch(project(name), { spec });
    await argo.refresh(app);
    const { doomed, left } = await deleteAsPlanned(name);
    expect(doomed.map((label) => label.split(' ')[0])).toEqual(['Application', ...kinds]);
    expect(left.includes(`AppProject ${name} does not permit`)).toBe(kinds.length < objects.length);
  });

  test.each([
    ['name', { name: 'retired', server: null }],
    ['address', { server: 'https://retired.invalid' }],
  ])('nothing once Argo CD knows no cluster of that %s', async (_, destination) => {
    const name = uniqueName();
    const app = await argo.deploy(name, shop(name));
    await plane.admin.patch(app, { spec: { destination } });
    await argo.when(app, ({ status }) => status.conditions.some(({ type }) => type === 'InvalidSpecError'));
    const { plan, doomed, left } = await deleteAsPlanned(name);
    expect([doomed, plan.impact.elsewhere]).toEqual([[`Application ${HOME}/${name}`], []]);
    expect(left).toContain(`Deployment ${name}/web in place: Argo CD does not know its destination cluster`);
  });

  test('not what another Application has taken over', async () => {
    const name = uniqueName();
    const app = await argo.deploy(name, [configMap(name, 'stays'), configMap(name, 'goes')]);
    await argo.deploy(`${name}-next`, [configMap(name, 'stays')], { into: name });
    await argo.refresh(app);
    const { doomed, left } = await deleteAsPlanned(name);
    expect(doomed).toEqual([`Application ${HOME}/${name}`, `ConfigMap ${name}/goes`]);
    expect(left).toContain(`ConfigMap ${name}/stays in place: Application ${name}-next has taken over`);
  });

  test.each([0, 1])(
    'promise 10: an operator with its object, which is safe only from a later sync wave: %i',
    async (wave) => {
      const { name, group, workload } = await selfOperated(plane);
      await plane.admin.patch(kettle(group, name, 'one'), { metadata: { finalizers: null } });
      const held = kettle(group, name, 'synced');
      held.metadata.annotations = { 'argocd.argoproj.io/sync-wave': String(wave) };
      const asInGit = deployment(name, 'kettle-operator', 1, { serviceAccountName: 'kettle-operator' });
      await argo.deploy(name, [asInGit, held]);
      await makeReady(plane, name, 'kettle-operator');
      const plan = await patient().plan(wordsFor(name));
      expect(stepsOf(plan)).toEqual([`[${wave ? 'delete' : 'delete,force'}] delete Application ${name}`]);
      expect(said(plan.cautions).includes(`pruned before it has cleaned up after Kettle ${name}/synced`)).toBe(!wave);

      const running = patient().run(approvalOf(plan, ['delete', 'force']));
      if (!wave) await until(async () => !(await plane.admin.get(workload)));
      expect(await cleanUp(plane, held, [workload])).toEqual(wave ? ['Deployment'] : []);
      expect((await running).attempt.outcome).toBe('done');
    },
  );

  test('the hooks that a sync left, and it says that delete hooks run', async () => {
    const name = uniqueName();
    const hook = (own, when) => job(name, own, { annotations: { 'argocd.argoproj.io/hook': when } });
    const app = await argo.deploy(name, [
      configMap(name, 'settings'),
      hook('migrate', 'PreSync'),
      hook('bye', 'PostDelete'),
    ]);
    await argo.when(app, ({ metadata }) => metadata.finalizers.length > 1);
    const { plan, doomed } = await deleteAsPlanned(name);
    expect(doomed).toContain(`Job ${name}/migrate`);
    expect(said(plan.notes)).toContain('has PostDelete hooks');
  });

  test('what the Applications that it deployed prune in turn', async () => {
    const name = uniqueName();
    const child = await argo.manifestOf(`${name}-child`, shop(`${name}-child`));
    await argo.deploy(name, [child], { into: HOME });
    await argo.synced(child);
    expect((await deleteAsPlanned(name)).doomed).toContain(`Deployment ${name}-child/web`);
  });
});

describe.concurrent('where unstick cannot tell', () => {
  test('a project rule that it cannot evaluate lowers no risk, and the report names what survived', async () => {
    const name = uniqueName();
    await plane.admin.create(project(name));
    const app = await argo.deploy(name, [configMap(name, 'settings')], { project: name });
    await plane.admin.patch(project(name), { spec: { destinations: [{ server: '*', namespace: '{prod,stage}' }] } });
    await argo.refresh(app);
    const protect = (value) =>
      plane.admin.patch(configMap(name, 'settings'), { metadata: { annotations: { 'unstick/protected': value } } });
    await protect('true');
    expect(said((await patient().plan(wordsFor(name))).refusals)).toContain('settings is protected');
    const settings = await protect(null);

    const { plan, attempt } = await patient().apply(wordsFor(name), ['delete']);
    expect(said(plan.cautions)).toMatch(/destroys up to 2 objects.*may stay: ConfigMap/s);
    expect(said(attempt.leftovers)).toMatch(/ConfigMap settings .* is still there/);
    await expectUntouched(plane, settings);
  });
});

describe.concurrent('a deletion that needs confirming', () => {
  test.each([
    ['an object', withOptions('Delete=confirm'), []],
    ['the Application', {}, ['Delete=confirm']],
    ['Prune=confirm', withOptions('Prune=confirm'), []],
  ])('by %s waits for a person, whose command the plan gives', async (_, metadata, syncOptions) => {
    const name = uniqueName();
    const app = await argo.deploy(name, [configMap(name, 'ledger', metadata), deployment(name, 'web')], {
      syncOptions,
    });
    const before = await census(plane, name);
    const first = await patient().plan(wordsFor(name));
    expect(said(first.cautions)).toContain(`until a person confirms the deletion of ConfigMap ${name}/ledger`);
    const { attempt, followUp } = await patient().run(approvalOf(first, ['delete']));
    expect(attempt.outcome).toBe('blocked');
    expect((await plane.admin.get(app)).metadata.annotations ?? {}).not.toHaveProperty([
      'argocd.argoproj.io/deletion-approved',
    ]);

    // It is being deleted already, and has still to prune everything.
    expect(doomedBy(followUp)).toEqual(doomedBy(first));
    expect(said(followUp.cautions)).toContain('It stops 1 running pod');
    expect(stepsOf(followUp).filter((step) => !step.startsWith('[force]'))).toEqual([]);

    const [command] = followUp.causes.flatMap(({ advice }) => advice?.commands ?? []);
    const env = {
      KUBECONFIG: plane.adminKubeconfig,
      KUBECACHEDIR: plane.dir,
      PATH: `${plane.bin}:${process.env.PATH}`,
    };
    expect(await exec('sh', ['-c', command], { env })).toMatchObject({ code: 0 });
    await until(async () => !(await plane.admin.get(app)));
    await before.expectAsPlanned(first);
  });
});

describe.concurrent('what comes back', () => {
  const claim = (name) => `will be created again by Argo CD Application ${HOME}/${name}`;
  const isBack = async (object) => {
    const live = await plane.admin.get(object);
    return !!live && live.metadata.uid !== object.metadata.uid;
  };

  test('a namespace that a self-healing Application made, although it has no mark', async () => {
    const name = uniqueName();
    await argo.deploy(name, [configMap(name, 'settings')], { selfHeal: true });
    const first = await plane.admin.get(namespace(name));
    expect(JSON.stringify([first.metadata.annotations, first.metadata.labels])).not.toMatch(/tracking-id|instance/);
    const plan = await patient().plan(`ns ${name}`);
    expect(said(plan.causes)).toContain(claim(name));
    await patient().run(approvalOf(plan, ['delete']), untilItWaits());
    await until(() => isBack(first));
  });

  test('the same namespace once it is stuck, and has nothing with a mark left in it', async () => {
    const name = uniqueName();
    await argo.deploy(name, [configMap(name, 'settings')], { selfHeal: true });
    await plane.admin.create(secret(name, 'held', { finalizers: ['gone.example.test/hold'] }));
    await plane.admin.delete(namespace(name));
    await until(async () => !(await plane.admin.get(configMap(name, 'settings'))));
    expect(said((await patient().plan(`ns ${name}`)).causes)).toContain(claim(name));
  });

  test.each([true, false])('an object, only with selfHeal: %s', async (selfHeal) => {
    const name = uniqueName();
    const app = await argo.deploy(name, [configMap(name, 'settings')], { selfHeal });
    const settings = await plane.admin.get(configMap(name, 'settings'));
    const { plan } = await patient().apply(`cm settings -n ${name}`, ['delete']);
    expect(said(plan.causes).includes(claim(name))).toBe(selfHeal);
    expect(said(plan.notes).includes('its next sync')).toBe(!selfHeal);
    if (selfHeal) return void (await until(() => isBack(settings)));
    await argo.when(app, ({ status }) => status.sync.status === 'OutOfSync');
    const { operation, status } = await argo.refresh(app);
    expect([operation, status.sync.status, await isBack(settings)]).toEqual([undefined, 'OutOfSync', false]);
  });

  test('not what merely has the label, nor a namespace that the Application does not create', async () => {
    const name = uniqueName();
    await plane.admin.create(namespace(name));
    const app = await argo.deploy(name, [configMap(name, 'settings')], { selfHeal: true });
    await plane.admin.patch(app, { spec: { syncPolicy: { syncOptions: null } } });
    await plane.admin.create(configMap(name, 'labelled', { labels: { 'app.kubernetes.io/instance': name } }));
    for (const words of [`cm labelled -n ${name}`, `ns ${name}`]) {
      const { plan } = await patient().apply(words, ['delete']);
      expect(said([plan.causes, plan.notes])).not.toContain('Argo CD');
    }
    await argo.when(app, ({ status }) => /namespaces .* not found/.test(status.operationState.message));
    expect(await plane.admin.get(namespace(name))).toBeUndefined();
  });
});

test.concurrent('nothing that Argo CD deploys is a leftover, until its Application has gone without it', async () => {
  const name = uniqueName();
  async function found() {
    const { found } = listAll(await plane.unstick.using(surveyAll));
    return found.filter(({ objects }) => JSON.stringify(objects).includes(name));
  }
  const app = await argo.deploy(name, [...shop(name), clusterRole(name)], { finalizers: [] });
  expect(await found()).toEqual([]);
  await plane.admin.delete(app);
  const [left, ...others] = await found();
  expect([left.kind, left.state, others]).toEqual(['object', 'shared', []]);
  expect(left.objects.map(({ kind }) => kind).sort()).toEqual(['ClusterRole', 'ConfigMap', 'Deployment']);
});

test.concurrent('a restored Application finds all that it deployed, and runs no hook', async () => {
  const name = uniqueName();
  const migration = job(name, 'migrate', { annotations: { 'argocd.argoproj.io/hook': 'PreSync' } });
  const app = await argo.deploy(name, [...shop(name), migration], { selfHeal: true });
  const { record } = await patient().apply(wordsFor(name), ['delete']);
  expect(await plane.admin.get(migration)).toBeUndefined();

  const { plan, attempt } = await patient().apply(`restore ${record.id}`);
  expect(attempt.outcome, said(attempt)).toBe('done');
  expect(stepsOf(plan).at(-1)).toContain(`create Application ${name}`);
  expect(said(plan.notes)).toMatch(/do not run again.*Job migrate/);
  // While Argo CD's own cache lags it may heal single objects, which runs no hook. A hook's Job would stay.
  await argo.refresh(app);
  await argo.synced(app);
  expect(await plane.admin.get(migration)).toBeUndefined();
});

test.concurrent('Argo CD is not the controller of a finalizer that it only applied', async () => {
  const name = uniqueName();
  const finalizers = [`${name}.example.test/cleanup`];
  // Its field manager owns nothing but metadata of the account.
  const held = [
    configMap(name, 'settings', { finalizers }),
    manifest('v1', 'ServiceAccount', { namespace: name, name, finalizers }),
  ];
  await argo.deploy(name, held);
  for (const object of held) {
    await plane.admin.delete(object);
    const { plan, attempt } = await plane.unstick.apply(`${object.kind} ${object.metadata.name} -n ${name}`);
    expect(plan.causes.flatMap(({ controller }) => controller ?? [])).toMatchObject([
      { verdict: 'gone', workloads: [] },
    ]);
    expect(attempt.outcome).toBe('done');
  }
});

// These stop Argo CD, so they come last and one at a time.
describe('without Argo CD', () => {
  beforeEach(() => argo.install());

  test('promise 12: without its project it says so in its log, and finishes once that is back', async ({
    onTestFinished,
  }) => {
    const name = uniqueName();
    const [own] = await createAll(plane, project(name));
    const app = await argo.deploy(name, shop(name), { project: name });
    const logs = await startLogServer(plane, () => argo.kubelet.logOf(CONTROLLER));
    const pod = await logs.adopt(HOME, CONTROLLER);
    onTestFinished(async () => {
      logs.stop();
      await plane.admin.delete(pod, { gracePeriodSeconds: 0 });
    });
    await plane.admin.delete(own);
    await argo.refresh(app);
    await plane.admin.delete(app);
    await argo.when(app, ({ status }) => status.conditions.some(({ type }) => type === 'DeletionError'));
    await until(() =>
      argo.kubelet
        .logOf(CONTROLLER)
        .split('\n')
        .some((line) => line.includes(name) && /appproject.* not found/.test(line)),
    );

    const [cause] = (await engine(plane, { quoteLogs: true }).plan(wordsFor(name))).causes;
    expect(said(cause.advice)).toContain(`argocd proj create ${name} --dest ${IN_CLUSTER},${name}`);
    expect(cause.advice.commands.at(-1)).toMatch(new RegExp(`^kubectl logs .*${CONTROLLER}`));
    expect(said(cause.evidence)).toMatch(/log says: .*appproject\S* "[^"]+" not found/);
    expect(said(await plane.unstick.plan(wordsFor(name)))).not.toContain('log says');

    // All that the advised command permits.
    await createAll(plane, { ...project(name), spec: { destinations: [{ server: IN_CLUSTER, namespace: name }] } });
    await until(
      async () =>
        !(await plane.admin.patch(app, { metadata: { labels: { woken: `${Date.now()}` } } }).catch(() => undefined)),
    );
    expect(await plane.admin.get(deployment(name, 'web'))).toBeUndefined();
  });

  test('promise 12: a controller that is scaled to zero is lent a replica, and prunes as the plan said', async ({
    onTestFinished,
  }) => {
    const name = uniqueName();
    const app = await argo.deploy(name, shop(name));
    await plane.admin.patch(controller, { spec: { replicas: 0 } });
    onTestFinished(() => plane.admin.patch(controller, { spec: { replicas: 1 } }));
    await until(() => argo.kubelet.running() === 2);
    await plane.admin.delete(app);
    const before = await census(plane, name);
    const { plan, attempt } = await patient().apply(wordsFor(name), ['delete', 'repair']);
    expect([attempt.outcome, (await plane.admin.get(controller)).spec.replicas]).toEqual(['done', 0]);
    expect(doomedBy(plan)).toContain(`Deployment ${name}/web`);
    await before.expectAsPlanned(plan);
  });

  test('an Application that prunes the controller is warned of, and stops partway', async () => {
    const name = uniqueName();
    const earlier = configMap(name, 'first', { annotations: { 'argocd.argoproj.io/sync-wave': '-1' } });
    // Without something slow in its wave, the controller can get to the end in the moment before it is stopped.
    const slow = configMap(name, 'slow', { finalizers: ['slow.example.test/hold'] });
    const app = await argo.deploy(name, [earlier, slow, controller]);
    const plan = await patient().plan(wordsFor(name));
    expect(said(plan.cautions)).toContain(`prunes its own controller: Deployment ${HOME}/${CONTROLLER}`);
    // Other Applications may still need the controller.
    await patient().run(approvalOf(plan, ['delete', 'force']), untilItWaits());
    await until(async () => !(await plane.admin.get(controller)) && argo.kubelet.running() === 2);
    await plane.admin.patch(slow, { metadata: { finalizers: null } });
    const { plan: stuck, attempt } = await plane.unstick.apply(wordsFor(name), ['force']);
    expect(stepsOf(stuck)).toEqual([`[force] remove ${PRUNE} from Application ${name}`]);
    expect(said(attempt.leftovers)).toContain(`ConfigMap first in ${name} is not pruned`);
    expect([await plane.admin.get(app), (await plane.admin.get(earlier)).kind]).toEqual([undefined, 'ConfigMap']);
  });

  test('a forced Application lists what it leaves running, with requests that delete it', async () => {
    const name = uniqueName();
    const app = await argo.deploy(name, [...shop(name), configMap(name, 'kept', withOptions('Delete=false'))]);
    await plane.admin.delete(controller);
    await until(() => argo.kubelet.running() === 2);
    await plane.admin.delete(app);
    const before = await census(plane, name);
    const { plan, attempt } = await plane.unstick.apply(wordsFor(name), ['force']);
    expect(attempt.outcome).toBe('done');
    await before.expectAsPlanned(plan);

    const requests = attempt.leftovers.flatMap(({ text }) => text.flatMap(({ request }) => request?.join(' ') ?? []));
    for (const words of requests) await plane.unstick.apply(words, ['delete']);
    const gone = await before.gone();
    expect(gone).toEqual(expect.arrayContaining([`ConfigMap ${name}/settings`, `Deployment ${name}/web`]));
    expect(gone).not.toContain(`ConfigMap ${name}/kept`);
  });

  test("an Application that prunes Argo CD's namespace is said not to finish, and does not", async () => {
    const name = uniqueName();
    const app = await argo.deploy(name, [namespace(HOME)], { into: HOME });
    expect(said((await patient().plan(wordsFor(name))).cautions)).toContain('prunes its own controller');
    await plane.admin.delete(app);
    await until(() => argo.kubelet.running() === 0);
    expect((await plane.admin.get(app)).metadata.finalizers).toEqual([PRUNE]);
  });
});
