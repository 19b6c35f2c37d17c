import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { plainText } from '../../src/render/plain-text.ts';
import { planView } from '../../src/render/plan.ts';
import { Consent } from '../../src/syntax/consent.ts';
import { conversation, shown } from '../support/conversation.ts';
import { buildRunner, expire, startRun } from '../support/crash.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { runUnstick } from '../support/hosts.ts';
import { startLogServer } from '../support/log-server.ts';
import {
  configMap,
  crd,
  kettle,
  manifest,
  namespace,
  ownedBy,
  pod,
  uniqueName,
  webhook,
} from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { bind, boundVolume, makeReady, operator, snapshotOf } from '../support/states.ts';

const plane = sharedPlane();
beforeAll(buildRunner);

const PROTECTED = { annotations: { 'unstick/protected': 'true' } };
const OPERATOR = 'kettle-operator';

/** A Kettle that is being deleted, and its operator in another namespace. `edit` changes the Kettle first. */
async function stuck({ replicas = 1, edit = (one) => one, before, called = OPERATOR } = {}) {
  const name = uniqueName();
  const [home, group] = [`${name}-system`, `${name}.example.test`];
  await createAll(plane, namespace(name), namespace(home), crd(group));
  const workload = await operator(plane, { group, namespace: home, name: called, replicas });
  const state = { name, home, group, workload, drain: `${group}/drain`, words: `kettles.${group} one -n ${name}` };
  await before?.(state);
  const [held] = await createAll(plane, edit(kettle(group, name, 'one'), state));
  await plane.admin.delete(held);
  return { ...state, held };
}

const letGo = (object) => plane.admin.patch(object, { metadata: { finalizers: null } });
const podsIn = (home) => plane.admin.list('v1', 'Pod', home);
const replicasOf = async (workload) => (await plane.admin.get(workload)).spec.replicas;
const finalizersOf = async (object) => (await plane.admin.get(object))?.metadata.finalizers;
const reporting = (message, more) => (one) => ({
  ...one,
  status: { conditions: [{ type: 'Ready', status: 'False', message, ...more }] },
});
const offered = (plan) =>
  plainText(planView(plan, { next: { command: 'RUN', allow: Consent.options, lead: ['Run'] } })).match(/RUN.*/g);

describe.concurrent('promise 12: a repair comes before force', () => {
  test.for([['repair'], ['repair', 'force']])(
    'a start with %s lets the cleanup run, and is put back',
    async (consent) => {
      const { home, held, words, workload } = await stuck({ replicas: 0 });
      const plan = await plane.unstick.plan(words);
      expect(offered(plan)).toEqual(['RUN --repair', 'RUN --repair --force']);
      const running = plane.unstick.run(approvalOf(plan, consent));
      await makeReady(plane, home, OPERATOR);
      await sleep(2000);
      expect(await finalizersOf(held)).toHaveLength(1);
      await letGo(held);
      const { attempt } = await running;
      expect([attempt.outcome, ...attempt.steps.map(({ status }) => status)]).toEqual(['done', 'done', 'unneeded']);
      expect([await replicasOf(workload), attempt.leftovers]).toEqual([0, []]);
    },
  );

  test('it comes before the removal, whatever else has to wait for that', async () => {
    const { name, held, words } = await stuck();
    await createAll(plane, configMap(name, 'owned', { ownerReferences: ownedBy(held) }));
    expect((await plane.unstick.plan(words)).steps.map(({ needs }) => `${needs}`).slice(0, 2)).toEqual([
      'repair',
      'force',
    ]);
  });

  test('a comment approves it, unless the cluster does not allow that', async (context) => {
    const [{ say, deploy }, { home, held, words, workload }] = await Promise.all([
      conversation(plane, context),
      stuck({ replicas: 0 }),
    ]);
    const approve = /^\/unstick approve .*/m.exec(await say('alice', `/unstick ${words}`))[0];
    expect(approve).toMatch(/approve \w+ --repair$/);
    await deploy({ allow: ['force'] });
    expect(shown(await say('bob', approve))).toMatch(/does not allow --repair/);
    await deploy();
    const [report] = await Promise.all([say('bob', approve), makeReady(plane, home, OPERATOR).then(() => letGo(held))]);
    expect([shown(report), await replicasOf(workload)]).toEqual([expect.stringContaining('is gone, verified'), 0]);
  });

  test('force alone starts nothing', async () => {
    const { words, workload } = await stuck({ replicas: 0 });
    const { attempt } = await plane.unstick.apply(words, ['force']);
    expect(attempt.outcome).toBe('done');
    expect((await plane.admin.get(workload)).metadata.generation).toBe(1);
  });

  test.for([
    ['goes back to zero', undefined, 0],
    ["leaves a person's later choice", 2, 2],
  ])('after kill -9, the loan %s', async ([, chosen, expected]) => {
    const { held, words, workload } = await stuck({ replicas: 0 });
    const approval = approvalOf(await plane.unstick.plan(words), ['repair']);
    const run = startRun({ kubeconfig: plane.kubeconfig }, approval);
    await until(async () => (await replicasOf(workload)) === 1);
    await run.kill();
    if (chosen) await plane.admin.patch(workload, { spec: { replicas: chosen } });
    await letGo(held);
    await expire(plane, approval.ticket.id);
    await plane.unstick.run({ ...approval, id: 'again' });
    expect(await replicasOf(workload)).toBe(expected);
  });

  test('a restart replaces the pod and leaves the spec alone, and is not offered twice', async () => {
    const { home, words, workload, held } = await stuck();
    const [old] = await podsIn(home);
    await sleep(1100);
    const plan = await plane.unstick.plan(words);
    expect(stepsOf(plan)[0]).toContain(`[repair] restart Deployment ${home}/${OPERATOR} by deleting Pod`);
    const { attempt } = await plane.unstick.run(approvalOf(plan, ['repair', 'force']), untilItWaits());
    expect(attempt.steps[0].status).toBe('done');
    await makeReady(plane, home, OPERATOR);
    expect((await podsIn(home)).map(({ metadata }) => metadata.uid)).not.toContain(old.metadata.uid);
    expect((await plane.admin.get(workload)).metadata.generation).toBe(1);

    // Another plan knows that the controller's turn has only just begun.
    const again = await plane.unstick.plan(words);
    expect([stepsOf(again), await finalizersOf(held)]).toEqual([[], held.metadata.finalizers]);
    expect(said(again.waits)).toContain('it has until');
  });

  test('a pod that could not come back is left running', async () => {
    const { home, words } = await stuck();
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await plane.admin.patch(namespace(home), { metadata: { labels } });
    const before = await podsIn(home);
    const { attempt } = await plane.unstick.apply(words, ['repair']);
    expect(said(attempt.steps[0].error)).toContain('a new one would be refused');
    await expectUntouched(plane, ...before);
  });

  test('a pod whose own webhook has to admit the next one is not deleted', async () => {
    const { home, words } = await stuck();
    const rule = { apiGroups: [''], resources: ['pods'], operations: ['CREATE'] };
    const clientConfig = { service: { namespace: home, name: 'gate' } };
    await createAll(plane, webhook(home, { namespaces: [home], rule, clientConfig }));
    const plan = await plane.unstick.plan(words);
    expect(plan.steps.flatMap(({ needs }) => needs)).toEqual(['force']);
    expect(said(plan.causes)).toMatch(/has to admit the new one[\s\S]*kubectl rollout restart/);
  });

  test('its other deletions are effects, and a new or protected one stops it', async () => {
    const { name, group, words, workload } = await stuck({ replicas: 0 });
    const other = `${name}-other`;
    const [, pending] = await createAll(plane, namespace(other), kettle(group, other, 'pending'));
    const [owned] = await createAll(plane, configMap(other, 'owned', { ownerReferences: ownedBy(pending) }));
    await plane.admin.delete(pending);
    const plan = await plane.unstick.plan(words);
    expect(said(plan.cautions)).toContain(`may also finish deleting Kettle ${other}/pending`);
    expect(said(plan.cautions)).toContain(`also deletes ConfigMap ${other}/owned`);
    expect([plan.steps[0].needs, plan.reach.namespaces]).toEqual([['delete', 'repair'], [name]]);

    const [late] = await createAll(plane, kettle(group, other, 'late'));
    await plane.admin.delete(late);
    const { attempt, followUp } = await plane.unstick.run(approvalOf(plan, ['delete', 'repair']));
    expect([attempt.outcome, said(followUp.cautions)]).toEqual(['blocked', expect.stringContaining('late')]);

    await plane.admin.patch(owned, { metadata: PROTECTED });
    const guarded = await plane.unstick.plan(words);
    expect([guarded.steps.map(({ needs }) => needs), guarded.refusals]).toEqual([[['force']], []]);
    expect(said(guarded.causes)).toContain(`ConfigMap ${other}/owned is protected`);
    expect((await plane.admin.get(workload)).metadata.generation).toBe(1);
  });

  test('what the cleanup deletes is an effect of the repair alone, and protection rules that out', async () => {
    const { name, words } = await stuck({
      replicas: 0,
      before: ({ name }) => createAll(plane, configMap(name, 'part')),
      edit: (_, { name, group }) =>
        kettle(group, name, 'one', ['finalizer.apiextensions.crossplane.io'], {
          resourceRef: { apiVersion: 'v1', kind: 'ConfigMap', namespace: name, name: 'part' },
        }),
      called: 'crossplane',
    });
    expect(said((await plane.unstick.plan(words)).cautions)).toContain(
      `may also finish deleting ConfigMap ${name}/part`,
    );
    await plane.admin.patch(configMap(name, 'part'), { metadata: PROTECTED });
    const guarded = await plane.unstick.plan(words);
    expect([guarded.steps.map(({ needs }) => needs), guarded.refusals]).toEqual([[['force']], []]);
  });

  test('its other deletions include any type that it may write, and the volumes that it provisions', async () => {
    const { name, home, group, words, drain } = await stuck({ replicas: 0 });
    await bind(plane, {
      role: `${home}-storage`,
      rules: [{ apiGroups: [''], resources: ['persistentvolumeclaims', 'persistentvolumes'], verbs: ['*'] }],
      subject: { kind: 'ServiceAccount', name: OPERATOR, namespace: home },
    });
    const [held, released, foreign] = await Promise.all([
      boundVolume(plane, name, 'Delete', '-held'),
      boundVolume(plane, name, 'Delete', '-released', {}, { driver: `disks.${group}` }),
      boundVolume(plane, name, 'Delete', '-foreign'),
    ]);
    await plane.admin.patch(held.claim, { metadata: { finalizers: [drain] } });
    for (const { claim } of [held, released, foreign]) await plane.admin.delete(claim);
    for (const { volume } of [released, foreign])
      await until(async () => (await plane.admin.get(volume)).status.phase === 'Released');
    const { impact } = await plane.unstick.plan(words);
    expect(impact.data.map(({ claim }) => claim.name).sort()).toEqual(['data-held', 'data-released']);
  });

  /** The same, with a StatefulSet for the operator. */
  async function stuckOnSet(replicas, more) {
    const state = await stuck({ replicas: 0 });
    const { selector, template } = state.workload.spec;
    await plane.admin.delete(state.workload);
    const spec = { replicas, selector, template, serviceName: OPERATOR, ...more };
    const metadata = { namespace: state.home, name: OPERATOR };
    return { ...state, workload: await plane.admin.create(manifest('apps/v1', 'StatefulSet', metadata, { spec })) };
  }

  test('a StatefulSet whose claims would go with the scale-back is not started', async () => {
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } };
    const { words } = await stuckOnSet(0, {
      persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' },
      volumeClaimTemplates: [{ metadata: { name: 'state' }, spec }],
    });
    const plan = await plane.unstick.plan(words);
    expect(plan.steps.flatMap(({ needs }) => needs)).toEqual(['force']);
    expect(said(plan.causes)).toContain('would delete its claims');
  });

  test('a restart that would roll out another template is not offered', async () => {
    const { name, home, group, workload } = await stuckOnSet(1, { updateStrategy: { type: 'OnDelete' } });
    await makeReady(plane, home, OPERATOR);
    await plane.admin.delete(await plane.admin.create(kettle(group, name, 'two')));
    const planned = () => plane.unstick.plan(`kettles.${group} two -n ${name}`);
    await until(async () => (await planned()).steps[0]?.needs.includes('repair'));
    await plane.admin.patch(workload, { spec: { template: { metadata: { labels: { version: '2' } } } } });
    await until(async () => !(await plane.admin.get(workload)).status.updatedReplicas);
    const plan = await planned();
    expect(plan.steps.flatMap(({ needs }) => needs)).toEqual(['force']);
    expect(said(plan.causes)).toContain('would roll that out');
  });

  test("a person's choice stays on a workload that has no field managers", async () => {
    const { home, held, words, workload } = await stuck({ replicas: 0 });
    await plane.admin.patch(workload, { metadata: { managedFields: [{}] } });
    const running = plane.unstick.apply(words, ['repair']);
    await makeReady(plane, home, OPERATOR);
    await plane.admin.patch(workload, { spec: { replicas: 3 } });
    await letGo(held);
    expect([(await running).attempt.outcome, await replicasOf(workload)]).toEqual(['done', 3]);
  });

  test('the plan names what may scale it back', async () => {
    const { home, words } = await stuck({ replicas: 0 });
    const spec = { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: OPERATOR }, maxReplicas: 3 };
    await createAll(
      plane,
      manifest('autoscaling/v2', 'HorizontalPodAutoscaler', { namespace: home, name: 'load' }, { spec }),
    );
    expect(said((await plane.unstick.plan(words)).cautions)).toContain(
      `HorizontalPodAutoscaler ${home}/load may scale it back`,
    );
  });

  test("a sidecar is repaired through its own driver's workload, with the volumes that it would delete", async () => {
    const name = uniqueName();
    await createAll(plane, namespace(name));
    const { snapshot, content } = await snapshotOf(plane, name, 'Delete');
    await plane.admin.delete(snapshot);
    const rules = [{ apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshotcontents'], verbs: ['*'] }];
    for (const [driver, replicas] of [
      ['blocks', 0],
      ['files', 1],
    ]) {
      const containers = [
        { name: 'csi-snapshotter', image: 'none.invalid/csi-snapshotter' },
        { name: 'plugin', image: 'none.invalid/plugin', args: [`--drivername=${driver}.example.test`] },
      ];
      await createAll(
        plane,
        manifest('storage.k8s.io/v1', 'CSIDriver', { name: `${driver}.example.test` }, { spec: {} }),
      );
      const workload = await operator(plane, { namespace: name, name: `${driver}-node`, replicas: 0, rules });
      await plane.admin.patch(workload, { spec: { replicas, template: { spec: { containers } } } });
    }
    await makeReady(plane, name, 'files-node');
    const { claim } = await boundVolume(plane, name, 'Delete', '', {}, { driver: 'blocks.example.test' });
    await plane.admin.delete(claim);
    const finalizers = ['snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection'];
    await plane.admin.patch(content, { metadata: { finalizers }, spec: { driver: 'blocks.example.test' } });
    await plane.admin.delete(content);
    const plan = await until(async () => {
      const made = await plane.unstick.plan(`volumesnapshotcontent ${content.metadata.name}`);
      return made.impact.data.length === 2 && made;
    });
    expect(stepsOf(plan)[0]).toContain(`[repair] start Deployment ${name}/blocks-node`);
    expect(said(plan.cautions)).toContain(`may also finish deleting PersistentVolume ${name}-disk`);
  });
});

describe.concurrent('promise 12: one finalizer at a time', () => {
  const withMarker = (one) => {
    one.metadata.finalizers.unshift('kettle.dependency.of.teapot-7');
    return one;
  };

  test('the stale marker goes first, and the turn that follows outlasts the run', async () => {
    const { held, words, drain } = await stuck({ edit: withMarker });
    const plan = await plane.unstick.plan(words);
    expect(said(plan.causes)).toContain('on behalf of teapot-7, and nothing has that name');
    await plane.unstick.run(approvalOf(plan, ['force']), untilItWaits());
    expect(await finalizersOf(held)).toEqual([drain]);
    expect(stepsOf(await plane.unstick.plan(words))).toEqual([]);

    const last = await plane.unstick.run(approvalOf(plan, ['force']));
    expect([last.attempt.outcome, said(last.attempt.leftovers)]).toEqual([
      'done',
      expect.stringContaining('never runs'),
    ]);
  });

  test('a marker whose object exists is not called stale', async () => {
    const before = ({ group, name }) => createAll(plane, kettle(group, name, 'teapot-7', []));
    const { words, name } = await stuck({ edit: withMarker, before });
    const causes = said((await plane.unstick.plan(words)).causes);
    expect(causes).toContain(`Kettle ${name}/teapot-7 still refers to it`);
    expect(causes).not.toContain('nothing has that name');
  });

  test('a run whose time is up first forces nothing, and its follow-up says until when the controller has', async () => {
    const { held, words } = await stuck();
    const patient = engine(plane, { stuckAfter: 300_000 });
    const { attempt, followUp } = await patient.apply(words, ['force'], { timeout: 40_000 });
    expect([attempt.outcome, followUp.steps, await finalizersOf(held)]).toEqual([
      'timed-out',
      [],
      held.metadata.finalizers,
    ]);
    expect(said(followUp.waits)).toContain('it has until');
  });

  test('a controller whose pods are new gets a whole stuckAfter', async () => {
    const { home, words } = await stuck();
    const patient = engine(plane, { stuckAfter: 30_000 });
    await until(async () => stepsOf(await patient.plan(words)).length);
    await plane.admin.delete((await podsIn(home))[0]);
    await makeReady(plane, home, OPERATOR);
    expect(stepsOf(await patient.plan(words))).toEqual([]);
  });
});

describe.concurrent('references', () => {
  const teapot = (group, namespace, name, spec, metadata) =>
    manifest(`${group}/v1`, 'Teapot', { namespace, name, ...metadata }, { spec });

  test('what refers to the object is named, from any namespace, and a namesake is not', async () => {
    const { name, home, group, words } = await stuck();
    await createAll(
      plane,
      crd(group, 'Teapot'),
      teapot(group, name, 'near', { kettleRef: 'one' }),
      teapot(group, home, 'far', { source: { kind: 'Kettle', name: 'one', namespace: name } }),
      teapot(group, home, 'other-namespace', { kettleRef: 'one' }),
      teapot(group, name, 'other-kind', { stoveRef: 'one', size: 'one' }),
    );
    const plan = await plane.unstick.plan(words);
    expect(
      said(plan.causes[0].summary)
        .match(/Teapot \S+\w/g)
        .sort(),
    ).toEqual([`Teapot ${home}/far`, `Teapot ${name}/near`].sort());
    expect(said(plan.leftovers)).toContain('may stop working without it');
    expect(offered(plan)).toEqual(['RUN', 'RUN --force']);
  });

  test('one that is being deleted too is followed', async () => {
    const { name, group, words } = await stuck();
    const finalizers = [`${name}-gone.example.org/hold`];
    const [, user] = await createAll(
      plane,
      crd(group, 'Teapot'),
      teapot(group, name, 'user', { kettleName: 'one' }, { finalizers }),
    );
    await plane.admin.delete(user);
    const steps = stepsOf(await plane.unstick.plan(words)).filter((step) => step.includes('remove'));
    expect(steps).toEqual([expect.stringContaining('from Teapot user')]);
  });

  test('a volume is followed to a claim that is being deleted too', async () => {
    const name = uniqueName();
    await createAll(plane, namespace(name));
    const { claim, volume } = await boundVolume(plane, name);
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    const [, user] = await createAll(
      plane,
      manifest('v1', 'Node', { name }),
      pod(name, 'import', { nodeName: name, volumes }),
    );
    await plane.admin.patch(user, { status: { phase: 'Succeeded' } }, '/status');
    for (const object of [claim, volume]) await plane.admin.delete(object);
    const { plan, attempt } = await plane.unstick.apply(`pv ${volume.metadata.name}`, []);
    expect([stepsOf(plan), attempt.outcome]).toEqual([
      [expect.stringContaining('delete the finished Pod import')],
      'done',
    ]);
  });

  const LONG_AGO = { lastTransitionTime: new Date(Date.now() - 3 * 86_400_000).toISOString() };
  const refused = (home, verb) =>
    `User "system:serviceaccount:${home}:${OPERATOR}" cannot ${verb} resource "configmaps" in API group "" at the cluster scope`;

  test.for([
    [
      'a missing object',
      () => reporting('ConfigMap "recipe" not found'),
      /could not find ConfigMap \S+recipe, which still/,
      false,
    ],
    [
      'one that is back',
      () => reporting('configmaps "kube-root-ca.crt" not found', LONG_AGO),
      /3 days old, from before.*exists now/,
      true,
    ],
    ['a missing right', (home) => reporting(refused(home, 'delete')), /right to delete configmaps, and no role/, false],
    ['a right that is back', (home) => reporting(refused(home, 'list')), /that is allowed now/, true],
    [
      'a reference in the spec',
      () => (one) => ({ ...one, spec: { secretRef: { name: 'tea' } } }),
      /refers to Secret \S+tea, which does not/,
      true,
    ],
    ['a pause', () => (one) => ({ ...one, spec: { paused: true } }), /spec.paused tells the controller to hold/, false],
    [
      'a node that has gone',
      () => (one) => ({ ...one, spec: { nodeName: 'stove-1' } }),
      /refers to Node stove-1/,
      false,
    ],
  ])('%s is checked', async ([, editor, expected, restarts]) => {
    const before = ({ home }) =>
      bind(plane, {
        role: `${home}-reader`,
        rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list'] }],
        subject: { kind: 'ServiceAccount', name: OPERATOR, namespace: home },
      });
    const { words } = await stuck({ before, edit: (one, { home }) => editor(home)(one) });
    const plan = await plane.unstick.plan(words);
    expect(said(plan.causes[0].summary)).toMatch(expected);
    expect(plan.steps.some(({ needs }) => needs.includes('repair'))).toBe(restarts);
  });

  test('a controller that may only watch is found by its image', async () => {
    const name = uniqueName();
    const group = `${name}.example.test`;
    await createAll(plane, namespace(name), namespace(`x-${name}`), crd(group));
    const rules = [{ apiGroups: [group], resources: ['kettles'], verbs: ['get', 'list', 'watch'] }];
    const workload = await operator(plane, { namespace: `x-${name}`, name: 'backend', replicas: 0, rules });
    const containers = [{ name: 'main', image: 'none.invalid/acme/kettle-operator:1' }];
    await plane.admin.patch(workload, { spec: { replicas: 1, template: { spec: { containers } } } });
    await makeReady(plane, `x-${name}`, 'backend');
    await plane.admin.delete(await plane.admin.create(kettle(group, name, 'one')));
    const [cause] = (await plane.unstick.plan(`kettles.${group} one -n ${name}`)).causes;
    expect(cause.controller).toMatchObject({ verdict: 'without permission', workloads: [{ name: 'backend' }] });
    expect(said(cause.advice)).toContain(
      `patch and update kettles.${group}, add that to ClusterRole x-${name}-backend`,
    );
  });

  test("a storage operator's pool names the claims and workloads that it holds", async () => {
    const name = uniqueName();
    const group = 'wells.test';
    await createAll(plane, namespace(name), crd(group, 'Pool'));
    await operator(plane, { group, namespace: name, name: 'wells-operator' });
    const [pool] = await createAll(
      plane,
      manifest(`${group}/v1`, 'Pool', { namespace: name, name: 'deep', finalizers: [`${group}/pool`] }),
    );
    const { claim } = await boundVolume(
      plane,
      name,
      'Retain',
      '',
      {},
      { driver: 'csi.wells.test', volumeHandle: 'deep' },
    );
    await boundVolume(plane, name, 'Retain', '-foreign', {}, { volumeHandle: 'deep' });
    await createAll(
      plane,
      pod(name, 'db', { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] }),
    );
    const words = `pools.${group} deep -n ${name}`;
    const data = `the data of PersistentVolumeClaim ${name}/data (used by Pod db).`;

    const live = await plane.unstick.plan(words);
    expect([said(live.cautions), live.steps[0].needs]).toEqual([
      expect.stringContaining(`may destroy ${data}`),
      ['delete', 'force'],
    ]);
    expect(said(live.cautions)).not.toContain('foreign');
    await plane.admin.patch(claim, { metadata: PROTECTED });
    expect(said((await plane.unstick.plan(words)).refusals)).toContain('protected');
    await plane.admin.delete(pool);
    expect(said((await plane.unstick.plan(words)).causes)).toContain(`may hold ${data}`);
  });
});

test.concurrent('promise 7: a terminal quotes the log, and a comment gets only names of objects', async ({
  onTestFinished,
}) => {
  const { name, home, words } = await stuck();
  await createAll(plane, configMap(name, 'recipe-7'));
  const about = (error, object = 'one') =>
    JSON.stringify({
      level: 'error',
      msg: 'Reconciler error',
      controllerKind: 'Kettle',
      namespace: name,
      name: object,
      error,
      dump: 'hunter1',
    });
  let log = [
    about('of somebody else', 'two'),
    about('still waiting for ConfigMap recipe-7, as postgres://app:hunter2@db says'),
    about('Secret "hunter3" not found'),
  ].join('\n');
  const logs = await startLogServer(plane, () => log);
  onTestFinished(logs.stop);
  await logs.adopt(home, OPERATOR);

  const posted = await plane.unstick.plan(words);
  expect(said(posted)).toContain(`log names ConfigMap ${name}/recipe-7`);
  expect(said(posted)).not.toMatch(/hunter|Reconciler error/);
  expect(logs.asked[0]).toMatchObject({ tailLines: '2000', limitBytes: '2097152' });

  const terminal = (...more) =>
    runUnstick(['plan', ...words.split(' '), '--stuck-after=0s', '--kubeconfig', plane.kubeconfig, ...more]);
  const { stdout } = await terminal();
  expect(stdout).toContain('Reconciler error: still waiting for ConfigMap recipe-7, as postgres://[redacted]@db says');
  expect(stdout).toContain(`Create Secret ${name}/hunter3 again`);
  expect(stdout).not.toMatch(/hunter[12]|somebody else/);
  expect((await terminal('-o', 'markdown')).stdout).not.toMatch(/hunter|Reconciler error/);
  expect(said(await engine(plane, { quoteLogs: true }).plan(words))).toContain('Reconciler error');

  for (log of [undefined, new Promise(() => undefined)]) {
    const without = await plane.unstick.plan(words);
    expect([without.steps, without.unread]).toEqual([posted.steps, []]);
    expect(said(without.causes)).toContain('could not be read');
  }
});
