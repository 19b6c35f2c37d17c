import { beforeAll, expect, test } from 'vitest';
import { approvalOf, engine, removalsOf, said, untilItWaits } from '../support/engine.ts';
import { configMap, crd, kettle, manifest, namespace, ownedBy, pod, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { boundVolume, makeReady, operator, terminate } from '../support/states.ts';

const plane = sharedPlane();
const KETTLES = 'kettles.example.test';
const DRAIN = `${KETTLES}/drain`;
const PRUNE = 'resources-finalizer.argocd.argoproj.io';
const FLUX = 'kustomize.toolkit.fluxcd.io';
const TERMINATION = 'karpenter.sh/termination';

beforeAll(async () => {
  await createAll(
    plane,
    namespace('operators'),
    crd(KETTLES),
    crd('argoproj.io', 'Application'),
    crd(FLUX, 'Kustomization'),
    crd('karpenter.sh', 'NodeClaim', { scope: 'Cluster' }),
  );
  const machines = [{ apiGroups: ['karpenter.sh', ''], resources: ['nodeclaims', 'nodes'], verbs: ['*'] }];
  await Promise.all(
    [
      { group: KETTLES, name: 'kettle-operator' },
      { group: 'argoproj.io', name: 'argocd-application-controller' },
      { group: FLUX, name: 'kustomize-controller' },
      { group: 'karpenter.sh', name: 'karpenter', rules: machines },
    ].map((each) => operator(plane, { ...each, namespace: 'operators' })),
  );
});

async function held(...objects) {
  const created = await createAll(plane, objects);
  for (const object of created) await plane.admin.delete(object);
  return created;
}

async function fresh() {
  const name = uniqueName();
  await plane.admin.create(namespace(name));
  return name;
}

const node = (name, metadata = {}) =>
  manifest(
    'v1',
    'Node',
    { name, ...metadata },
    { spec: { providerID: `cloud://${name}` }, status: { conditions: [{ type: 'Ready', status: 'True' }] } },
  );

/** A claim that is being deleted, with a volume of the policy Delete, and the pod that holds it. */
async function heldClaim(name, phase = 'Succeeded') {
  const { claim, volume } = await boundVolume(plane, name, 'Delete');
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const [, user] = await createAll(plane, node(name), pod(name, 'import', { nodeName: name, volumes }));
  const holder = await plane.admin.patch(user, { status: { phase } }, '/status');
  await plane.admin.delete(claim);
  return { claim, volume, holder };
}

function application(home, name, deployed, destination = { name: 'in-cluster' }) {
  const resources = deployed.map(({ apiVersion, kind, metadata }) => ({
    group: apiVersion.replace(/\/?v1$/, ''),
    kind,
    name: metadata.name,
    namespace: metadata.namespace,
  }));
  const metadata = { namespace: home, name, finalizers: [PRUNE] };
  return manifest('argoproj.io/v1', 'Application', metadata, { spec: { destination }, status: { resources } });
}

const reporting = (name, own, message) => ({
  ...kettle(KETTLES, name, own),
  status: { conditions: [{ type: 'Ready', status: 'False', message }] },
});

const letGo = (object) => plane.admin.patch(object, { metadata: { finalizers: null } });

test.concurrent('a chain of Applications leads to the pod, and each controller then gets its turn', async () => {
  const name = await fresh();
  const { claim, holder } = await heldClaim(name);
  const [settings] = await createAll(plane, configMap(name, 'settings'));
  const [inner] = await held(application(name, 'inner', [claim, settings]));
  const [outer] = await held(application(name, 'outer', [inner]));

  const plan = await plane.unstick.plan(`application outer -n ${name}`);
  expect(removalsOf(plan)).toEqual(['delete the finished Pod import']);
  expect(said(plan.causes)).toContain(`Application outer waits for Application ${name}/inner`);
  expect(said(plan.causes)).toContain(`Application inner waits for PersistentVolumeClaim ${name}/data`);
  expect(said(plan.causes)).not.toContain('kubectl logs');
  expect(said(plan.cautions)).toContain('ConfigMap settings');
  expect(said(plan.cautions)).toContain(`is destroyed: ${name}/data`);

  const running = plane.unstick.run(approvalOf(plan, ['force']));
  await until(async () => !(await plane.admin.get(claim)));
  expect(await plane.admin.get(holder)).toBeUndefined();
  await letGo(inner);
  await letGo(outer);
  expect((await running).attempt.outcome).toBe('done');
});

test.concurrent('what an Application prunes once it is unblocked is protected', async () => {
  const name = await fresh();
  const { claim, holder } = await heldClaim(name);
  const [kept] = await createAll(plane, configMap(name, 'kept', { annotations: { 'unstick/protected': 'true' } }));
  await held(application(name, 'shop', [claim, kept]));
  const { plan } = await plane.unstick.apply(`application shop -n ${name}`, ['delete', 'force']);
  expect(said(plan.refusals)).toContain(`ConfigMap ${name}/kept is protected`);
  await expectUntouched(plane, holder);
});

test.concurrent('a Kustomization leads to what it applied, unless it would not prune that', async () => {
  const name = await fresh();
  const labels = { [`${FLUX}/name`]: 'prunes', [`${FLUX}/namespace`]: name };
  await held(configMap(name, 'lock', { labels, finalizers: ['gone.example.test/lock'] }));
  const status = { inventory: { entries: [{ id: `${name}_lock__ConfigMap`, v: 'v1' }] } };
  const kustomization = (own, prune) =>
    manifest(
      `${FLUX}/v1`,
      'Kustomization',
      { namespace: name, name: own, finalizers: ['finalizers.fluxcd.io'] },
      { spec: { prune }, status },
    );
  await held(kustomization('prunes', true), kustomization('keeps', false));
  const stepsFor = async (own) => removalsOf(await plane.unstick.plan(`kustomization ${own} -n ${name}`));
  expect(await stepsFor('prunes')).toEqual(['remove gone.example.test/lock from ConfigMap lock']);
  expect(await stepsFor('keeps')).toEqual(['[force] remove finalizers.fluxcd.io from Kustomization keeps']);
});

test.concurrent('--force stays where no step moves the blocker, and a remote Application has none here', async () => {
  const name = await fresh();
  const { claim } = await heldClaim(name, 'Running');
  await held(application(name, 'shop', [claim]), application(name, 'far', [claim], { name: 'elsewhere' }));
  const near = await plane.unstick.plan(`application shop -n ${name}`);
  expect(said(near.causes)).toContain('is mounted by the running Pod import');
  expect(removalsOf(near)).toEqual([`[force] remove ${PRUNE} from Application shop`]);
  expect(said((await plane.unstick.plan(`application far -n ${name}`)).causes)).not.toContain('PersistentVolumeClaim');
});

test.concurrent('a blocker that only the status names needs --delete for its data', async () => {
  const name = await fresh();
  const { holder } = await heldClaim(name);
  await held(reporting(name, 'one', 'waiting for PVC data to go'), reporting(name, 'two', 'cannot flush data'));
  const { plan } = await plane.unstick.apply(`kettles.${KETTLES} one -n ${name}`);
  expect(removalsOf(plan)).toEqual(['[delete] delete the finished Pod import']);
  expect(said(plan.cautions)).toContain(`is destroyed: ${name}/data`);
  await expectUntouched(plane, holder);
  expect(removalsOf(await plane.unstick.plan(`kettles.${KETTLES} two -n ${name}`))).toEqual([
    `[force] remove ${DRAIN} from Kettle two`,
  ]);
});

test.concurrent('an unknown operator waits for what it owns, and for what its events name', async () => {
  const [name, other] = await Promise.all([fresh(), fresh()]);
  const [parent] = await held(kettle(KETTLES, name, 'parent'));
  const child = reporting(name, 'child', 'Kettle parent is being deleted');
  const [, far] = await held(
    { ...child, metadata: { ...child.metadata, ownerReferences: ownedBy(parent) } },
    kettle(KETTLES, other, 'far'),
  );
  const involvedObject = { kind: 'Kettle', namespace: name, name: 'parent', uid: parent.metadata.uid };
  const event = { involvedObject, type: 'Normal', message: `Kettle ${other}/far has not gone` };
  await plane.admin.create(manifest('v1', 'Event', { namespace: name, name: 'parent.1' }, event));

  const { plan } = await plane.unstick.apply(`kettles.${KETTLES} parent -n ${name}`, ['force'], untilItWaits());
  expect(plan.steps.flatMap(({ changes }) => changes.map(({ object }) => object.name))).not.toContain('parent');
  expect([await plane.admin.get(child), await plane.admin.get(far)]).toEqual([undefined, undefined]);
  expect((await plane.admin.get(parent)).metadata.finalizers).toEqual([DRAIN]);
});

test.concurrent('a loop is opened in one place, whichever object is asked about', async () => {
  const name = await fresh();
  await held(reporting(name, 'one', 'Kettle two needs it'), reporting(name, 'two', 'Kettle one needs it'));
  for (const asked of ['one', 'two']) {
    const plan = await plane.unstick.plan(`kettles.${KETTLES} ${asked} -n ${name}`);
    expect(removalsOf(plan)).toEqual([`[force] remove ${DRAIN} from Kettle one`]);
    expect(said(plan.causes)).toContain('That wait leads back to it');
  }
});

test.concurrent('an Application that deployed its own namespace is a loop', async () => {
  const name = await fresh();
  const [own] = await createAll(plane, application(name, 'self', [namespace(name)]));
  await terminate(plane, name, own);
  const { plan, attempt } = await plane.unstick.apply(`application self -n ${name}`, ['force']);
  expect(removalsOf(plan)).toContain(`[force] remove ${PRUNE} from Application self`);
  expect(attempt.outcome).toBe('done');
});

test.concurrent('a NodeClaim leads to its node, and to the budget that stops the drain', async () => {
  const name = await fresh();
  const metadata = { name, finalizers: [TERMINATION] };
  const budget = { spec: { minAvailable: 1, selector: { matchLabels: { app: 'books' } } } };
  const [claim, machine] = await createAll(
    plane,
    manifest('karpenter.sh/v1', 'NodeClaim', metadata, { status: { nodeName: name } }),
    node(name, metadata),
    pod(name, 'ledger', { nodeName: name }, { labels: { app: 'books' } }),
    pod(name, 'free', { nodeName: name }),
    manifest('policy/v1', 'PodDisruptionBudget', { namespace: name, name: 'quorum' }, budget),
  );
  await makeReady(plane, name, 'books');
  await Promise.all([claim, machine].map((object) => plane.admin.delete(object)));
  const plan = await plane.unstick.plan(`nodeclaim ${name}`);
  expect(said(plan.causes)).toContain(`PodDisruptionBudget quorum does not let Pod ${name}/ledger be evicted.`);
  expect(said(plan.causes)).not.toContain('kubectl logs');
  expect(removalsOf(plan)).toEqual([`[delete,force] remove ${TERMINATION} from Node ${name}`]);
  expect(said(plan.leftovers)).toContain(`cloud://${name}`);
});

test.concurrent('where waiting cannot help, --force is offered before the object is stuck', async () => {
  const [name, closing] = await Promise.all([fresh(), fresh()]);
  const refusal = (where) => `unable to create new content in namespace ${where} because it is being terminated`;
  const [job] = await createAll(plane, reporting(closing, 'job', refusal(closing)));
  await createAll(plane, manifest('v1', 'Secret', { namespace: name, name: 'back' }));
  await held(
    reporting(name, 'keyless', 'secrets "cloud" not found'),
    reporting(name, 'restored', 'Secret "back" not found'),
    reporting(name, 'stale', refusal(name)),
  );
  await terminate(plane, closing, job);
  const patient = engine(plane, { stuckAfter: 3_600_000 });

  const mixed = await patient.plan(`kettles.${KETTLES} keyless restored stale -n ${name}`);
  expect(removalsOf(mixed)).toEqual([`[force] remove ${DRAIN} from Kettle keyless`]);
  expect(said(mixed.causes)).toContain(`Create Secret ${name}/cloud again`);
  const { plan, attempt } = await patient.apply(`ns ${closing}`);
  expect(said(plan.causes)).toContain(
    `Waiting cannot help: to clean up, it has to create something in namespace ${closing}`,
  );
  expect(said(plan.causes)).not.toContain('kubectl logs');
  // The first screen must not say that --force cannot finish it.
  expect([attempt.outcome, plan.isBlocked]).toEqual(['blocked', false]);
});

test.concurrent('a ResourceClaim leads to the pod that a ready node cannot end', async () => {
  const name = await fresh();
  const spec = {
    nodeName: name,
    terminationGracePeriodSeconds: 1,
    resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }],
  };
  const [, user, claim] = await createAll(
    plane,
    node(name),
    pod(name, 'launcher', spec),
    manifest(
      'resource.k8s.io/v1',
      'ResourceClaim',
      { namespace: name, name: 'gpu', finalizers: ['resource.kubernetes.io/delete-protection'] },
      { spec: { devices: { requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpus' } }] } } },
    ),
  );
  const status = {
    allocation: { devices: { results: [{ request: 'gpu', driver: 'gpus.example.test', pool: 'a', device: 'b' }] } },
    reservedFor: [{ resource: 'pods', name: 'launcher', uid: user.metadata.uid }],
  };
  await plane.admin.patch(claim, { status }, '/status');
  const involvedObject = { kind: 'Pod', namespace: name, name: 'launcher', uid: user.metadata.uid };
  const warning = { involvedObject, type: 'Warning', message: 'cannot unprepare the device' };
  await plane.admin.create(manifest('v1', 'Event', { namespace: name, name: 'launcher.1' }, warning));
  await Promise.all([user, claim].map((object) => plane.admin.delete(object)));
  const plan = await until(async () => {
    const latest = await plane.unstick.plan(`resourceclaim gpu -n ${name}`);
    return said(latest.causes).includes(`on ${name} has not confirmed`) && latest;
  });
  expect(said(plan.causes)).toContain(warning.message);
  expect(removalsOf(plan)).toEqual(['[force] force-delete Pod launcher']);
  expect((await plane.unstick.run(approvalOf(plan, ['force']))).attempt.outcome).toBe('done');
});

test.concurrent('a volume whose driver is overdue goes with one approval, and its data is not called destroyed', async () => {
  const name = await fresh();
  const attacher = 'external-attacher/disks-example-test';
  const { claim, volume } = await boundVolume(plane, name, 'Delete');
  const finalizers = ['external-provisioner.volume.kubernetes.io/finalizer', attacher];
  await plane.admin.patch(volume, { metadata: { finalizers } });
  const spec = { attacher: 'disks.example.test', nodeName: name, source: { persistentVolumeName: `${name}-disk` } };
  await plane.admin.create(
    manifest('storage.k8s.io/v1', 'VolumeAttachment', { name, finalizers: [attacher] }, { spec }),
  );
  await Promise.all([claim, volume].map((object) => plane.admin.delete(object)));
  await until(async () => !(await plane.admin.get(claim)));

  const { plan, attempt } = await plane.unstick.apply(`pv ${name}-disk`, ['force']);
  expect(said(plan.leftovers)).toContain('stays with its data');
  expect(said(plan.cautions)).not.toContain('is destroyed');
  expect(attempt.outcome).toBe('done');
});

test.concurrent("a tenant's inventory leads into another namespace only to what has its marks", async () => {
  const [tenant, name] = await Promise.all([fresh(), fresh()]);
  const { claim } = await heldClaim(name);
  await held(application(tenant, 'shop', [claim]));
  const steps = async () => removalsOf(await plane.unstick.plan(`application shop -n ${tenant}`));
  expect(await steps()).toEqual([expect.stringMatching(/^\[force\] remove resources-finalizer/)]);
  await plane.admin.patch(claim, { metadata: { labels: { 'app.kubernetes.io/instance': 'shop' } } });
  expect(await steps()).toEqual([expect.stringMatching(/^delete the finished Pod import/)]);
});

/** An Application that deployed an operator to another namespace, and an object for that operator. */
async function deployedOperator(deploysObject) {
  const [name, home] = await Promise.all([fresh(), fresh()]);
  const group = `${name}.example.test`;
  await createAll(plane, crd(group));
  await operator(plane, { group, namespace: home, name: `${name}-operator` });
  const [workload] = await plane.admin.list('apps/v1', 'Deployment', home);
  const [object] = await createAll(plane, kettle(group, name, 'one'));
  const deployed = [{ ...workload, apiVersion: 'apps/v1', kind: 'Deployment' }, ...(deploysObject ? [object] : [])];
  const [app] = await createAll(plane, application(name, 'stack', deployed));
  return { name, app, object, workload: deployed[0] };
}

test.concurrent('promise 10: an Application that would prune a controller outlasts its cleanup', async () => {
  const { name } = await deployedOperator(false);
  expect(removalsOf(await engine(plane, { stuckAfter: 300_000 }).plan(`ns ${name}`))).toEqual([
    expect.stringMatching(/^\[delete\] delete Kettle one[^,]*, and wait/),
    expect.stringMatching(/^\[delete\] delete Application stack/),
    `[delete] delete Namespace ${name}`,
  ]);
});

test.concurrent('promise 10: a finalizer stays when its controller was pruned by the same deletion', async () => {
  const { name, app, object, workload } = await deployedOperator(true);
  const plan = await engine(plane, { stuckAfter: 300_000 }).plan(`application stack -n ${name}`);
  await plane.admin.delete(app);
  await plane.admin.delete(object);
  await plane.admin.delete(workload);
  await until(async () => !(await plane.admin.list('v1', 'Pod', workload.metadata.namespace)).length);
  const { followUp } = await plane.unstick.run(approvalOf(plan, ['delete']));
  expect(removalsOf(followUp)).toEqual([expect.stringMatching(/^\[force\] remove .*drain from Kettle one/)]);
  expect(said(followUp.causes)).toContain('It went with this very deletion');
});
