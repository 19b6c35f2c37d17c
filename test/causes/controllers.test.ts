import { expect, test } from 'vitest';
import { engine, removalsOf, said } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { configMap, deployment, job, manifest, namespace, pod } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';
import { bind, heldKettle, makeReady, operator } from '../support/states.ts';

// Wildcard rights are bound in a scenario's own namespace, where they cannot cast doubt on another's verdict.
const plane = sharedPlane();

const account = (namespace, name) => ({ kind: 'ServiceAccount', namespace, name });
const controllersRules = (group) => [{ apiGroups: [group], resources: ['kettles', 'kettles/status'], verbs: ['*'] }];

/** Rights on the Kettles for a subject that has no workload. */
const grant = ({ name, group }, subject, role = `${name}-role`) =>
  bind(plane, { role, rules: controllersRules(group), subject });

const brewer = ({ group, neighbour }, rest = {}) =>
  operator(plane, { group, namespace: neighbour, name: 'brewer', ...rest });

/** A running workload that may do anything in the Kettle's namespace. */
const admin = ({ name: boundIn, neighbour }, name) =>
  operator(plane, { namespace: neighbour, name, role: 'cluster-admin', rules: undefined, boundIn });

function lease({ group, neighbour }, holderIdentity, age = 0) {
  const renewTime = new Date(Date.now() - age).toISOString().replace('Z', '000Z');
  const spec = { holderIdentity, renewTime, leaseDurationSeconds: 600 };
  return plane.admin.create(
    manifest('coordination.k8s.io/v1', 'Lease', { name: `a1b2.${group}`, namespace: neighbour }, { spec }),
  );
}

const podOf = (namespace, app) =>
  until(async () =>
    (await plane.admin.list('v1', 'Pod', namespace)).find(({ metadata }) => metadata.labels?.app === app),
  );

async function writeAs(manager, { one }) {
  const { deletionTimestamp } = (await plane.admin.get(one)).metadata;
  await until(() => Date.now() > Date.parse(deletionTimestamp) + 1100);
  await plane.admin.patch(one, { status: { attempts: 1 } }, `?fieldManager=${manager}`);
}

async function judged({ words }, unstick = plane.unstick) {
  const plan = await unstick.plan(words);
  const { summary, evidence, advice } = plan.causes.find(({ kind }) => kind === 'finalizer');
  return {
    verdict: /controller is ([a-z ]+)\./.exec(said(summary))[1],
    evidence: said(evidence),
    commands: advice?.commands ?? [],
    needsForce: removalsOf(plan).every((step) => step.startsWith('[force]')),
  };
}

/** Each is a verdict, a situation, the words of the evidence, and how to bring it about. */
const situations = [
  ['running', 'it has a ready pod', /brewer has 1 ready pod\./, brewer],
  [
    'running',
    'it has its rights through a group',
    /brewer has 1 ready pod/,
    (state) => brewer(state, { subject: { kind: 'Group', name: `system:serviceaccounts:${state.neighbour}` } }),
  ],
  [
    'running',
    'it is an admin with the right name',
    /kettle-operator has 1 ready/,
    (state) => admin(state, 'kettle-operator'),
  ],
  ['running', 'only its Lease shows', /is being renewed by laptop_1/, (state) => lease(state, 'laptop_1')],
  [
    'running',
    "an admin's pod holds its Lease",
    /worker has 1 ready pod.*it holds Lease/,
    async (state) => {
      await admin(state, 'worker');
      await lease(state, `${(await podOf(state.neighbour, 'worker')).metadata.name}_5f2c`);
    },
  ],
  [
    'running',
    'it has stopped renewing its Lease',
    /It last renewed Lease .* so it may hang/,
    async (state) => {
      await brewer(state);
      await lease(state, `${(await podOf(state.neighbour, 'brewer')).metadata.name}_5f2c`, 3_600_000);
    },
  ],
  [
    'failing',
    'its pod crashes',
    /brewer has no ready pod \(CrashLoopBackOff\)/,
    async (state) => {
      await brewer(state, { ready: false });
      const container = { name: 'main', image: 'none', imageID: '', ready: false, restartCount: 9 };
      const containerStatuses = [{ ...container, state: { waiting: { reason: 'CrashLoopBackOff' } } }];
      await plane.admin.patch(await podOf(state.neighbour, 'brewer'), { status: { containerStatuses } }, '/status');
    },
  ],
  [
    'failing',
    "the ready pod that its selector matches is another workload's",
    /brewer has no ready pod/,
    async (state) => {
      await brewer(state, { ready: false });
      const webhook = deployment(state.neighbour, 'brewer-webhook', 1, { serviceAccountName: 'brewer' });
      const labels = { app: 'brewer', part: 'webhook' };
      webhook.spec.selector.matchLabels = labels;
      webhook.spec.template.metadata.labels = labels;
      await plane.admin.create(webhook);
      const pods = () => plane.admin.list('v1', 'Pod', state.neighbour);
      const ready = await until(async () => (await pods()).find(({ metadata }) => metadata.labels.part));
      await plane.admin.patch(ready, { status: { conditions: [{ type: 'Ready', status: 'True' }] } }, '/status');
    },
  ],
  [
    'failing',
    'it is a bare pod',
    /Pod \S+\/lone has no ready pod \(Pending\)/,
    async (state) => {
      await grant(state, account(state.neighbour, 'brewer'));
      await plane.admin.create(pod(state.neighbour, 'lone', { serviceAccountName: 'brewer' }));
    },
  ],
  [
    'not visible',
    'an unknown workload may do anything',
    /worker could be the controller/,
    (state) => admin(state, 'worker'),
  ],
  ['not visible', 'something still writes', /brewd wrote to the object/, (state) => writeAs('brewd', state)],
  [
    'not visible',
    "a platform's user has its role",
    /system:controller:brew may update Kettles/,
    (state) => grant(state, { kind: 'User', name: 'system:controller:brew' }),
  ],
  [
    'not visible',
    'its account has a stored token',
    /can be used through Secret \S+\/key/,
    async (state) => {
      await grant(state, account(state.neighbour, 'brewer'));
      const metadata = {
        name: 'key',
        namespace: state.neighbour,
        annotations: { 'kubernetes.io/service-account.name': 'brewer' },
      };
      await createAll(
        plane,
        manifest('v1', 'ServiceAccount', { name: 'brewer', namespace: state.neighbour }),
        manifest('v1', 'Secret', metadata, { type: 'kubernetes.io/service-account-token' }),
      );
    },
  ],
  [
    'not visible',
    'it runs on a schedule',
    /can be used through CronJob \S+\/nightly/,
    async (state) => {
      await grant(state, account(state.neighbour, 'brewer'));
      const jobTemplate = { spec: job('', '', {}, { serviceAccountName: 'brewer' }).spec };
      const spec = { schedule: '0 0 29 2 *', jobTemplate };
      await plane.admin.create(
        manifest('batch/v1', 'CronJob', { name: 'nightly', namespace: state.neighbour }, { spec }),
      );
    },
  ],
  [
    'gone',
    'it was uninstalled beside Argo CD, Flux and people who may edit',
    /^Nothing that may update Kettles here could be its controller\.$/,
    async (state) => {
      const { name, group } = state;
      for (const tool of ['argocd-application-controller', 'kustomize-controller', 'helm-controller'])
        await admin(state, tool);
      await bind(plane, { role: 'cluster-admin', subject: { kind: 'User', name: 'alice' }, boundIn: name });
      await bind(plane, { role: 'edit', subject: { kind: 'Group', name: 'developers' }, boundIn: name });
      const rules = [{ apiGroups: [group], resources: ['kettles'], verbs: ['*'] }];
      await bind(plane, { role: `${name}-editor-role`, rules, subject: { kind: 'User', name: 'bob' } });
      await writeAs('kubectl-edit', state);
    },
  ],
  [
    'gone',
    'its account is left beside an unknown admin',
    /brewer may still update Kettles, but no controller runs as it/,
    (state) => Promise.all([admin(state, 'worker'), grant(state, account(state.neighbour, 'brewer'))]),
  ],
  [
    'gone',
    'its role is left beside an unknown admin',
    /was written for its controller, and is bound to nobody/,
    async (state) => {
      await admin(state, 'worker');
      await plane.admin.delete(await grant(state, account(state.neighbour, 'brewer')));
    },
  ],
  [
    'gone',
    'its Lease has expired beside an unknown admin',
    /was last renewed at/,
    (state) => Promise.all([admin(state, 'worker'), lease(state, 'brewer-7d9f8b6c5d-x2x4z_1', 3_600_000)]),
  ],
];

test.concurrent.each(situations)('a controller is %s when %s', async (verdict, _, evidence, arrange) => {
  const state = await heldKettle(plane);
  await arrange(state);
  expect(await judged(state)).toMatchObject({
    verdict,
    evidence: expect.stringMatching(evidence),
    needsForce: verdict !== 'gone',
  });
});

test.concurrent('two workloads that are equally likely are both named', async () => {
  const state = await heldKettle(plane);
  await Promise.all(['blue', 'green'].map((name) => brewer(state, { name })));
  const { verdict, evidence, commands } = await judged(state);
  expect(verdict).toBe('running');
  expect(evidence).toMatch(/2 workloads are equally likely.*\/blue, .*\/green\./);
  expect(commands).toEqual([expect.stringContaining('apps/blue'), expect.stringContaining('apps/green')]);
});

test.concurrent('a controller that lost its binding in one namespace runs again after the advised commands', async () => {
  const state = await heldKettle(plane);
  const home = `${state.name}-ops`;
  await plane.admin.create(namespace(home));
  await brewer(state, { namespace: home, boundIn: state.neighbour });
  const { verdict, evidence, commands, needsForce } = await judged(state);
  expect({ verdict, needsForce }).toEqual({ verdict: 'without permission', needsForce: true });
  expect(evidence).toContain(`ServiceAccount ${home}/brewer may not update Kettles here`);
  expect(commands).toHaveLength(2);
  for (const command of commands) expect(await plane.kubectl(command.split(' ').slice(1))).toMatchObject({ code: 0 });
  expect((await judged(state)).verdict).toBe('running');
});

test.concurrent('a name alone is never offered rights', async () => {
  const state = await heldKettle(plane);
  await plane.admin.create(deployment(state.name, 'kettle-operator'));
  await makeReady(plane, state.name, 'kettle-operator');
  expect(await judged(state)).toMatchObject({
    verdict: 'without permission',
    commands: [expect.stringMatching(/^kubectl logs /)],
  });
});

test.concurrent('no rights are offered on a built-in type', async () => {
  const state = await heldKettle(plane);
  await brewer(state);
  await plane.admin.delete(
    await plane.admin.create(configMap(state.name, 'held', { finalizers: [`${state.group}/hold`] })),
  );
  expect(await judged({ words: `cm held -n ${state.name}` })).toMatchObject({
    verdict: 'without permission',
    commands: [expect.stringMatching(/^kubectl logs /)],
  });
});

const evidence =
  'clusterroles roles clusterrolebindings rolebindings leases deployments statefulsets daemonsets pods cronjobs secrets';

test.concurrent('a controller is never gone while any evidence cannot be read', async ({ onTestFinished }) => {
  const state = await heldKettle(plane);
  await grant(state, account(state.neighbour, 'brewer'));
  let hidden: string | undefined;
  const proxy = await startFaultProxy(plane, ({ path }) =>
    path.endsWith(`/${hidden}`) && !path.includes(`/${state.name}/`) ? { status: 403 } : undefined,
  );
  onTestFinished(proxy.stop);
  const unstick = engine(plane, { kubeconfig: proxy.kubeconfig });
  expect((await judged(state, unstick)).verdict).toBe('gone');
  // The search follows the rights, so its cost does not grow with the cluster's workloads.
  expect(
    proxy.seen.map(({ path }) => path).filter((path) => /\/v1\/(pods|deployments|daemonsets)$/.test(path)),
  ).toEqual([]);
  for (hidden of evidence.split(' ')) {
    expect(await judged(state, unstick), hidden).toMatchObject({
      verdict: 'not visible',
      evidence: expect.stringContaining(`could not be read: ${hidden}`),
    });
  }
});
