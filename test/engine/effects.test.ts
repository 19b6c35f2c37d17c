import { expect, test } from 'vitest';
import { decideFollowUp } from '../../src/engine/approval/follow-up.ts';
import { deleteObject } from '../../src/kube/api/requests.ts';
import { ConfigMaps, Namespaces, Pods, Services } from '../../src/kube/builtins.ts';
import { toItem } from '../../src/kube/objects.ts';
import { scan } from '../../src/scan/scan.ts';
import { approvalOf, engine, kindsOf, said, stepsOf } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease, hookJob, plain } from '../support/helm.ts';
import {
  configMap,
  crd,
  deployment,
  manifest,
  namespace,
  ownedBy,
  pod,
  secret,
  webhook,
} from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, guard, inNamespace, sharedPlane } from '../support/scenario.ts';
import { boundVolume, kettleNamespace, makeReady, operator, snapshotOf } from '../support/states.ts';

const plane = sharedPlane();
const annotations = { 'unstick/protected': 'true' };
const running = { status: { phase: 'Running' } };

/** A stuck Kettle that owns a claim. */
async function owningKettle(policy) {
  const { name, group, one } = await kettleNamespace(plane);
  const { claim, volume } = await boundVolume(plane, name, policy);
  await plane.admin.patch(claim, { metadata: { ownerReferences: ownedBy(one) } });
  await plane.admin.delete(one);
  return { name, one, claim, volume, words: `kettles.${group} one -n ${name}` };
}

test.concurrent('promise 9: a volume that is switched to Delete after the plan waits for a follow-up plan', async () => {
  const { name, one, claim, volume, words } = await owningKettle('Retain');
  const approval = approvalOf(await plane.unstick.plan(words));
  await plane.admin.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
  const { attempt, followUp } = await plane.unstick.run(approval);
  expect([attempt.outcome, said(attempt.steps[0].error)]).toEqual(['blocked', expect.stringContaining('destroy more')]);
  expect(await plane.admin.get(one)).toBeDefined();
  expect(said(followUp.cautions)).toContain(`The data on 1 volume is destroyed: ${name}/data (1Mi, ${name}-disk)`);
  expect(decideFollowUp({ record: {}, attempt, followUp }, { by: '--yes', earlier: [approval] }).kind).toBe('stop');
  expect((await plane.unstick.run(approvalOf(followUp))).attempt.outcome).toBe('done');
  expect(await plane.admin.get(claim)).toBeUndefined();
});

test.concurrent('a ticket of format 1 lists no losses, and so covers none', async () => {
  const { one, words } = await owningKettle('Delete');
  const approval = approvalOf(await plane.unstick.plan(words));
  const { attempt, followUp } = await plane.unstick.run({
    ...approval,
    ticket: { ...approval.ticket, effects: undefined },
  });
  expect([attempt.outcome, followUp.steps.length > 0]).toEqual(['blocked', true]);
  expect(await plane.admin.get(one)).toBeDefined();
});

test.concurrent('a replaced pod is no new loss, and one more replica is', async () => {
  const [name, web] = await inNamespace(plane, (name) => deployment(name, 'web'));
  const pods = () => plane.admin.list('v1', 'Pod', name);
  await makeReady(plane, name, 'web');
  const before = await plane.unstick.plan(`ns ${name}`);
  await plane.admin.delete((await pods())[0]);
  await makeReady(plane, name, 'web');
  expect((await plane.unstick.plan(`ns ${name}`)).effects).toEqual(before.effects);
  await plane.admin.patch(web, { spec: { replicas: 2 } });
  await until(async () => (await pods()).length === 2);
  for (const one of await pods()) await plane.admin.patch(one, running, '/status');
  const { attempt, followUp } = await plane.unstick.run(approvalOf(before, ['delete']));
  expect([attempt.outcome, said(followUp.cautions)]).toEqual([
    'blocked',
    expect.stringContaining('stops 2 running pods'),
  ]);
});

test.concurrent("a Namespace's dependents in other namespaces are shown, backed up and protected", async () => {
  const [[name], [other]] = await Promise.all([inNamespace(plane), inNamespace(plane)]);
  const ownerReferences = ownedBy(await plane.admin.get(namespace(name)));
  const [far] = await createAll(plane, secret(other, 'far', { ownerReferences, annotations }));
  expect(said((await plane.unstick.plan(`ns ${name}`)).refusals)).toContain(`${other}/far is protected`);
  await plane.admin.patch(far, { metadata: { annotations: null } });
  const { plan, attempt, record } = await plane.unstick.apply(`ns ${name}`, ['delete']);
  expect(said(plan.cautions)).toContain(`through owner references: Secret ${other}/far`);
  expect([attempt.outcome, record.backedUp, await plane.admin.get(far)]).toEqual(['done', 4, undefined]);
});

test.concurrent.for([
  ['Delete', '1 snapshot is destroyed', 'is protected'],
  ['Retain', "No volume's data is destroyed", ''],
])('a snapshot whose content has the policy %s', async ([policy, caution, refusal]) => {
  const [name] = await inNamespace(plane);
  const { content } = await snapshotOf(plane, name, policy);
  expect(said((await plane.unstick.plan(`ns ${name}`)).cautions)).toContain(caution);
  await plane.admin.patch(content, { metadata: { annotations } });
  const { refusals } = await plane.unstick.plan(`ns ${name}`);
  expect([refusals.length, said(refusals)]).toEqual([refusal ? 1 : 0, expect.stringContaining(refusal)]);
});

test.concurrent('load balancers, and webhooks that lose their Service, are named', async () => {
  const service = (name) =>
    manifest(
      'v1',
      'Service',
      { namespace: name, name: 'gate' },
      { spec: { type: 'LoadBalancer', ports: [{ port: 443 }] } },
    );
  const [name] = await inNamespace(plane, service);
  await createAll(
    plane,
    webhook(name, { rule: { resources: ['none'] }, clientConfig: { service: { namespace: name, name: 'gate' } } }),
  );
  expect(said((await plane.unstick.plan(`svc gate -n ${name}`)).cautions)).toContain(
    `The load balancer of Service gate stops serving. It also deletes what could not work without its Services: ValidatingWebhookConfiguration ${name}.`,
  );
});

test.concurrent('what goes with a finished pod needs --delete, since nobody asked for it', async () => {
  const [name] = await inNamespace(plane);
  const [{ claim }, results] = await Promise.all([
    boundVolume(plane, name),
    boundVolume(plane, name, 'Delete', '-results'),
  ]);
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const [, driver] = await createAll(
    plane,
    manifest('v1', 'Node', { name }),
    pod(name, 'driver', { nodeName: name, volumes }),
  );
  await plane.admin.patch(driver, { status: { phase: 'Succeeded' } }, '/status');
  await plane.admin.patch(results.claim, { metadata: { ownerReferences: ownedBy(driver) } });
  await plane.admin.delete(claim);
  const { plan, attempt } = await plane.unstick.apply(`pvc data -n ${name}`);
  expect([stepsOf(plan), attempt.outcome]).toEqual([['[delete] delete the finished Pod driver'], 'blocked']);
  expect(said(plan.cautions)).toContain(`${name}/data-results`);
  expect((await plane.admin.get(results.claim)).metadata.deletionTimestamp).toBeUndefined();
});

test.concurrent("what an earlier hook's Job owns is protected too", async () => {
  const release = await helmRelease(plane, 3);
  const hook = hookJob('drain', 'pre-delete', 'succeed');
  await release.install([plain('app'), hook]);
  const [job] = await createAll(plane, { ...hook, metadata: { ...hook.metadata, namespace: release.name } });
  await createAll(plane, configMap(release.name, 'report', { ownerReferences: ownedBy(job), annotations }));
  expect(said((await plane.unstick.plan(release.words)).refusals)).toContain('report is protected');
  expect((await plane.unstick.plan(`${release.words} --no-hooks`)).refusals).toEqual([]);
});

test.concurrent("a Node's pods go with it", async () => {
  const [name, , web] = await inNamespace(
    plane,
    (name) => manifest('v1', 'Node', { name }),
    (name) => pod(name, 'web', { nodeName: name, tolerations: [{ operator: 'Exists' }] }),
  );
  await plane.admin.patch(web, running, '/status');
  expect(said((await plane.unstick.plan(`node ${name}`)).cautions)).toContain('stops 1 running pod');
});

test.concurrent('nothing is called safe while a controller may delete things outside this cluster', async () => {
  const { name, neighbour, group } = await kettleNamespace(plane);
  const cautions = async () => said((await plane.unstick.plan(`kettles.${group} one -n ${name}`)).cautions);
  expect(await cautions()).toContain("No volume's data is destroyed");
  await operator(plane, { group, namespace: neighbour, name: 'brewer' });
  expect(await cautions()).toContain('may delete things outside this cluster');
  expect(await cautions()).not.toContain("No volume's data");
});

test.concurrent('what is pruned in another cluster, or deleted at a provider, is named and approved', async () => {
  const [name] = await inNamespace(plane);
  await createAll(plane, crd('argoproj.io', 'Application'), crd('rds.aws.upbound.io', 'Instance'));
  await operator(plane, { group: 'argoproj.io', namespace: name, name: 'argocd-application-controller' });
  await operator(plane, { group: 'rds.aws.upbound.io', namespace: name, name: 'provider-aws-rds' });
  const [, database] = await createAll(
    plane,
    manifest(
      'argoproj.io/v1',
      'Application',
      { namespace: name, name: 'shop', finalizers: ['resources-finalizer.argocd.argoproj.io'] },
      {
        spec: { destination: { server: 'https://prod.example.test' } },
        status: { resources: [{ kind: 'Namespace', name }] },
      },
    ),
    manifest(
      'rds.aws.upbound.io/v1',
      'Instance',
      {
        namespace: name,
        name: 'orders',
        annotations: { 'crossplane.io/external-name': 'db-1' },
        finalizers: ['finalizer.managedresource.crossplane.io'],
      },
      { spec: { deletionPolicy: 'Orphan' } },
    ),
  );
  const cautions = said((await plane.unstick.plan(`application shop -n ${name}`)).cautions);
  expect(cautions).toContain(`prunes cluster https://prod.example.test: Namespace ${name}`);
  expect(cautions).toContain('destroys 1 object in this cluster');

  // Without an inventory, the marks say what an Application would prune.
  const tracked = (more) => ({
    annotations: { ...annotations, 'argocd.argoproj.io/tracking-id': `${name}:/Secret:x`, ...more },
  });
  const finalizers = ['resources-finalizer.argocd.argoproj.io'];
  await createAll(
    plane,
    manifest('argoproj.io/v1', 'Application', { namespace: name, name, finalizers }),
    secret(name, 'spared', tracked({ 'argocd.argoproj.io/sync-options': 'Delete=false' })),
  );
  expect((await plane.unstick.plan(`application ${name} -n ${name}`)).refusals).toEqual([]);
  await createAll(plane, secret(name, 'pruned', tracked()));
  expect(said((await plane.unstick.plan(`application ${name} -n ${name}`)).refusals)).toContain('pruned is protected');

  const orphaning = await plane.unstick.plan(`instance orders -n ${name}`);
  expect(said(orphaning.cautions)).not.toContain('db-1');
  const switched = await plane.admin.patch(database, { spec: { deletionPolicy: 'Delete' } });
  const { followUp } = await plane.unstick.run(approvalOf(orphaning, ['delete']));
  expect(said(followUp.cautions)).toContain('external name db-1');
  await expectUntouched(plane, switched);
});

test.concurrent('promise 5: a release that is marked uninstalled is not gone while its objects remain', async () => {
  const release = await helmRelease(plane, 3);
  await release.install([plain('app'), plain('again')]);
  const { metadata } = await plane.admin.get(configMap(release.name, 'again'));
  const deleted = new Date(metadata.creationTimestamp);
  await release.edit(({ info }) => Object.assign(info, { status: 'uninstalled', deleted }));
  await plane.admin.delete(configMap(release.name, 'again'));
  await until(() => Date.now() > +deleted + 1000);
  const [later] = await createAll(plane, configMap(release.name, 'again', { annotations: metadata.annotations }));
  const { plan, attempt } = await plane.unstick.apply(release.words);
  expect([stepsOf(plan)[0], attempt.outcome]).toEqual(['delete ConfigMap app', 'done']);
  expect(await plane.admin.get(configMap(release.name, 'app'))).toBeUndefined();
  await expectUntouched(plane, later);
});

test.concurrent('promise 5: a type that answers 404 has not lost its objects', async () => {
  const { group, name, one } = await kettleNamespace(plane);
  await plane.admin.delete(one);
  const approval = approvalOf(await plane.unstick.plan(`kettles.${group} one -n ${name}`));
  const proxy = await startFaultProxy(plane, ({ path }) => path.startsWith(`/apis/${group}/`) && { status: 404 });
  const { attempt } = await engine(plane, { kubeconfig: proxy.kubeconfig }).run(approval).finally(proxy.stop);
  expect([attempt.outcome, attempt.targets[0].outcome]).toEqual(['blocked', 'unverified']);
});

test.concurrent('promise 5: an object went with its CRD, but not with its APIService', async () => {
  const { group, name, one, two, bystander } = await kettleNamespace(plane);
  const approval = approvalOf(await plane.unstick.plan(`kettles.${group} one -n ${name}`), ['delete']);
  for (const object of [one, two, bystander]) await plane.admin.patch(object, { metadata: { finalizers: null } });
  await plane.admin.delete(crd(group));
  await until(async () => !(await plane.admin.get(crd(group))));
  await until(() =>
    plane.unstick.plan(`kettles.${group} one -n ${name}`).catch(({ message }) => /serves no type/.test(message)),
  );
  const targets = approval.ticket.targets.map((target) => ({ ...target, aggregated: [group] }));
  const hidden = await plane.unstick.run({ ...approval, ticket: { ...approval.ticket, id: 'abcdef01', targets } });
  expect(hidden.attempt.targets[0].outcome).toBe('unverified');
  expect((await plane.unstick.run(approval)).attempt.outcome).toBe('done');
});

test.concurrent('Events do not count towards the limit, and a target that is too large leaves the others alone', async () => {
  const many = (make) => Array.from({ length: 130 }, (_, index) => (name) => make(name, `item-${index}`));
  const event = (name, item) =>
    manifest('v1', 'Event', { namespace: name, name: item }, { involvedObject: { namespace: name } });
  const [[noisy], [crowded]] = await Promise.all([
    inNamespace(plane, ...many(event)),
    inNamespace(plane, ...many((name, item) => configMap(name, item, { finalizers: ['example.test/hold'] }))),
  ]);
  const small = engine(plane, { objectLimit: 60 });
  const plan = await small.plan(`ns ${noisy} ${crowded}`);
  expect([stepsOf(plan), kindsOf(plan)]).toEqual([
    [`[delete] delete Namespace ${noisy}`],
    expect.arrayContaining(['too-large']),
  ]);
  await plane.admin.delete(namespace(crowded));
  const { findings } = await small.using(scan);
  expect(findings.find(({ cause }) => cause.kind === 'too-large').targets.map(({ target }) => target.name)).toEqual([
    crowded,
  ]);
});

test.concurrent('an owner that has gone does not keep a shared dependent alive', async () => {
  const [name, a, b] = await inNamespace(
    plane,
    (name) => configMap(name, 'a'),
    (name) => configMap(name, 'b'),
  );
  const [shared] = await createAll(
    plane,
    secret(name, 'shared', { ownerReferences: [...ownedBy(a), ...ownedBy(b)], annotations }),
  );
  // This keeps the garbage collector from dropping the stale reference.
  await guard(plane, webhook(name, { namespaces: [name], rule: { resources: ['secrets'] } }), shared);
  await plane.admin.delete(b);
  expect(said((await plane.unstick.plan(`cm a -n ${name}`)).refusals)).toContain('shared is protected');
});

test.concurrent.for([
  [
    'sa',
    (name) => manifest('v1', 'ServiceAccount', { namespace: name, name: 'web' }),
    (name) =>
      manifest(
        'v1',
        'Secret',
        {
          namespace: name,
          name: 'token',
          annotations: { ...annotations, 'kubernetes.io/service-account.name': 'web' },
        },
        { type: 'kubernetes.io/service-account-token' },
      ),
  ],
  [
    'svc',
    (name) => manifest('v1', 'Service', { namespace: name, name: 'web' }, { spec: { ports: [{ port: 80 }] } }),
    (name) => manifest('v1', 'Endpoints', { namespace: name, name: 'web', annotations }),
  ],
])('what Kubernetes deletes with a %s, without an owner reference, is protected', async ([type, ...makers]) => {
  const [name] = await inNamespace(plane, ...makers);
  expect(said((await plane.unstick.plan(`${type} web -n ${name}`)).refusals)).toContain('is protected');
});

test.concurrent("a 404 about something else is not the object's", async () => {
  const [name] = await inNamespace(plane, (name) => configMap(name, 'held', { finalizers: ['example.test/hold'] }));
  await plane.admin.delete(configMap(name, 'held'));
  const approval = approvalOf(await plane.unstick.plan(`cm held -n ${name}`));
  const fault = { status: 404, reason: 'NotFound', details: { kind: 'clusters', name: 'c-1' } };
  const proxy = await startFaultProxy(plane, ({ path }) => path.endsWith('/held') && fault);
  const { attempt } = await engine(plane, { kubeconfig: proxy.kubeconfig }).run(approval).finally(proxy.stop);
  expect(attempt.targets[0].outcome).toBe('unverified');
});

test.concurrent('promise 9: the reply to a DELETE counts as proof only where the object has gone', async () => {
  const { name, group, one } = await kettleNamespace(plane);
  const service = (called, finalizers) =>
    manifest('v1', 'Service', { namespace: name, name: called, finalizers }, { spec: { ports: [{ port: 80 }] } });
  const [settings, free, heldService, scheduled, tried, replaced, extension] = await createAll(
    plane,
    configMap(name, 'settings'),
    service('free'),
    service('held', [`${group}/drain`]),
    pod(name, 'scheduled', { nodeName: 'somewhere' }),
    ...['tried', 'replaced', 'extension'].map((called) => configMap(name, called)),
  );
  const Kettles = { group, version: 'v1', resource: 'kettles', kind: 'Kettle', namespaced: true };
  const rows = [
    [toItem(ConfigMaps, settings), { existed: true, state: 'gone' }],
    [toItem(ConfigMaps, settings), { existed: false, state: 'gone' }],
    [toItem(Services, free), { existed: true, state: 'gone' }],
    [toItem(Services, heldService), { existed: true }],
    [toItem(Pods, scheduled), { existed: true }],
    [toItem({ ...Kettles, version: 'v9' }, one), { existed: false }],
    [toItem(Kettles, one), { existed: true }],
    [toItem(ConfigMaps, tried), { existed: true }, { dryRun: true }],
    [
      { ...toItem(ConfigMaps, replaced), uid: settings.metadata.uid },
      { existed: false, state: 'replaced' },
    ],
    [toItem({ ...ConfigMaps, aggregated: true }, extension), { existed: true }],
    [toItem(Namespaces, await plane.admin.get(namespace(name))), { existed: true }],
  ];
  await plane.unstick.using(async ({ kube }) => {
    for (const [item, expected, options] of rows)
      expect(await deleteObject(kube, item, options), item.name).toEqual(expected);
  });
});
