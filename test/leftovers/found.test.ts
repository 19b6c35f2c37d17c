import { pino } from 'pino';
import { beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { scanAsApp } from '../../src/github/schedule/app.ts';
import { loadApp } from '../../src/hosts/bot.ts';
import { listAll, surveyAll } from '../../src/leftovers/list.ts';
import { conversation, shown } from '../support/conversation.ts';
import { diceFor } from '../support/dice.ts';
import { approvalOf, engine, said } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease, hookJob, plain } from '../support/helm.ts';
import { runUnstick } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import {
  apiService,
  configMap,
  crd,
  deployment,
  kettle,
  manifest,
  namespace,
  statefulSet,
  uniqueName,
  webhook,
} from '../support/manifests.ts';
import { previewRules, withPreviews } from '../support/previews.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { bind, boundVolume, forceFinalize, snapshotOf } from '../support/states.ts';
import { claimOn } from '../support/storage.ts';

const plane = sharedPlane({ controllerFlags: ['--pvclaimbinder-sync-period=1s', '--kube-api-qps=200'] });
const RBAC = 'rbac.authorization.k8s.io';
const FLUX = 'kustomize.toolkit.fluxcd.io';
const DATABASES = 'databases.example.test';

beforeAll(async () => {
  const definitions = await createAll(plane, crd(FLUX, 'Kustomization'), crd(DATABASES));
  await Promise.all(definitions.map(({ spec }) => plane.admin.list(`${spec.group}/v1`, spec.names.kind)));
});

const terminal = (...args) => runUnstick(args, { KUBECONFIG: plane.kubeconfig });
const gone = (object) => until(async () => !(await plane.admin.get(object)));
const remove = (object) => plane.admin.delete(object).then(() => gone(object));
const account = (namespace) => ({ kind: 'ServiceAccount', name: 'ci', namespace });
const clusterRole = (name, metadata = {}, rules = []) =>
  manifest(`${RBAC}/v1`, 'ClusterRole', { name, ...metadata }, { rules });
const granting = (name, ...subjects) =>
  manifest(
    `${RBAC}/v1`,
    'ClusterRoleBinding',
    { name },
    { roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name }, subjects },
  );
const service = (namespace, name) =>
  manifest('v1', 'Service', { namespace, name }, { spec: { ports: [{ port: 443 }] } });
const mounting = (claimName) => ({ volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] });

const survey = async (unstick = plane.unstick) => listAll(await unstick.using(surveyAll));
const lineOf = ({ kind, identifier, state }) => `${kind} ${identifier} ${state}`;
const foundOf = async (name) => (await survey()).found.filter(({ identifier }) => identifier.includes(name));

/** A StatefulSet, once it has made its claim. */
async function withClaim(home, name, spec) {
  const created = await plane.admin.create(statefulSet(home, name, 1, spec));
  await until(() => plane.admin.get(claimOn(home, `data-${name}-0`)));
  return created;
}
const removeWithPod = (set) =>
  remove(set).then(() => gone(manifest('v1', 'Pod', { ...set.metadata, name: `${set.metadata.name}-0` })));

/**
 * Each installs something in a namespace. It gives the plain deletion that undoes that, and what must then be found.
 * Without a `remove`, that is the namespace's deletion.
 */
const installs = {
  async 'a retained volume'(name) {
    const { volume } = await boundVolume(plane, name);
    const settled = () => until(async () => (await plane.admin.get(volume)).status.phase === 'Released');
    return { settled, left: [`volume ${name}-disk unused`] };
  },
  async 'a snapshot'(name) {
    const { snapshot } = await snapshotOf(plane, name, 'Retain');
    return { remove: () => remove(snapshot), left: [`snapshot ${name}-nightly shared`] };
  },
  async 'a StatefulSet beside one that is scaled to zero'(name) {
    const [set, idle] = [await withClaim(name, 'my-db'), await withClaim(name, 'db')];
    await plane.admin.patch(idle, { spec: { replicas: 0 } });
    await plane.admin.create(claimOn(name, 'data-by-hand-0'));
    return { remove: () => removeWithPod(set), left: [`claim ${name}/data-my-db-0 unused`] };
  },
  async 'a StatefulSet whose claim an idle Deployment has taken over'(name) {
    const set = await withClaim(name, 'db');
    await plane.admin.create(deployment(name, 'heir', 0, mounting('data-db-0')));
    return { remove: () => removeWithPod(set), left: [] };
  },
  async "an operator's StatefulSet"(name) {
    await plane.admin.create(kettle(DATABASES, name, 'db', []));
    const set = await withClaim(name, 'db');
    return { remove: () => removeWithPod(set), left: [`claim ${name}/data-db-0 shared`] };
  },
  async bindings(name) {
    const local = await bind(plane, { role: 'view', subject: account(name), boundIn: 'default' });
    await createAll(
      plane,
      granting(name, account(name)),
      granting(`${name}-mixed`, account(name), account('default')),
      granting(`${name}-person`, account(name), { kind: 'User', name: 'alice' }),
    );
    return {
      left: [
        `binding ${name} unused`,
        `binding ${name}-person shared`,
        `binding default/${local.metadata.name} unused`,
      ],
    };
  },
  async 'a webhook'(name) {
    const calling = { rules: [], clientConfig: { service: { namespace: name, name: 'gate' } } };
    const [gate] = await createAll(plane, service(name, 'gate'), webhook(name, calling));
    return { remove: () => remove(gate), left: [`webhook ${name} unused`] };
  },
  async 'a release'(name, release) {
    const local = { name, namespace: 'kube-system' };
    const roleRef = { apiGroup: RBAC, kind: 'Role', name };
    await release.install([
      clusterRole(name),
      manifest(`${RBAC}/v1`, 'Role', local),
      manifest(`${RBAC}/v1`, 'RoleBinding', local, { roleRef, subjects: [account(name)] }),
      plain('inside'),
    ]);
    return { left: [`release ${name}/${name} unused`, `binding kube-system/${name} shared`] };
  },
  async 'a release with a database in another namespace'(name, release) {
    await release.install([kettle(DATABASES, 'default', name, [])]);
    return { left: [`release ${name}/${name} shared`] };
  },
  async 'a release that is uninstalled'(name, release) {
    await release.install([clusterRole(name), granting(name, account('never-created'))]);
    return { remove: () => release.helm(['uninstall', name]), left: [] };
  },
  async 'a release with a CRD'(name, release) {
    await release.install([crd(`${name}.example.test`)]);
    return { left: [`release ${name}/${name} shared`] };
  },
  async 'a release whose records are out of sight'(name, release) {
    await release.install([clusterRole(name)]);
    return { remove: () => remove(release.record()), left: [`release ${name}/${name} shared`] };
  },
  async 'a Kustomization'(name) {
    const labels = { [`${FLUX}/name`]: 'apps', [`${FLUX}/namespace`]: name };
    const [deployer] = await createAll(
      plane,
      manifest(`${FLUX}/v1`, 'Kustomization', { namespace: name, name: 'apps' }),
      clusterRole(name, { labels }),
    );
    return { remove: () => remove(deployer), left: [`object kustomizations.${FLUX}/${name}/apps shared`] };
  },
  async 'a namespace that is forced'(name) {
    const held = await plane.admin.create(configMap(name, 'held', { finalizers: ['gone.example.test/hold'] }));
    async function force() {
      await plane.admin.delete(namespace(name));
      await until(
        async () =>
          (await plane.admin.get(namespace(name))).status.conditions &&
          (await plane.admin.get(held)).metadata.deletionTimestamp,
      );
      await until(() => forceFinalize(plane, name));
      await gone(namespace(name));
    }
    return { remove: force, left: [`object namespaces/${name} shared`] };
  },
};

async function install(kind) {
  const release = await helmRelease(plane, 4);
  const { name } = release;
  const { remove: undo = () => remove(namespace(name)), settled, left } = await installs[kind](name, release);
  return { name, left, remove: () => undo().then(settled) };
}

const firstSeed = Number(process.env.UNSTICK_SEED ?? 1);
const seeds = Array.from({ length: process.env.UNSTICK_SWEEP === 'all' ? 10 : 1 }, (_, index) => firstSeed + index);

test.for(seeds)(
  'random installs add nothing to the list, and plain deletions just what they left (seed %i)',
  async (seed) => {
    const { pick, chance } = diceFor(seed);
    const kinds = Object.keys(installs);
    async function lines() {
      const { leftovers, found, unchecked } = await survey();
      expect([leftovers, unchecked]).toEqual([[], []]);
      return found.map(lineOf).sort();
    }
    // The first seed deletes one of each kind, besides what it draws.
    const sure = seed === firstSeed ? kinds.map((kind) => [kind, true]) : [];
    const drawn = [...sure, ...kinds.map(() => [pick(kinds), chance(0.5)])];
    const earlier = seed === firstSeed ? [] : await lines();
    const installed = await Promise.all(drawn.map(([kind]) => install(kind)));
    expect(await lines()).toEqual(earlier);

    const deleted = installed.filter((_, index) => drawn[index][1]);
    await Promise.all(deleted.map((one) => one.remove()));
    expect(await lines()).toEqual([...earlier, ...deleted.flatMap(({ left }) => left)].sort());
  },
);

test('a kind takes what was found only with --found, and never what is ticked or in use again', async () => {
  const home = uniqueName();
  const [reader, admin, kept] = await createAll(
    plane,
    ['view', 'cluster-admin', 'edit'].map((role) => ({
      ...granting(role, account(role === 'view' ? `${home}-back` : home)),
      metadata: { name: `${home}-${role}` },
    })),
  );
  const listed = await foundOf(home);
  expect(listed.map(({ identifier }) => identifier)).toEqual(
    [admin, kept, reader].map(({ metadata }) => metadata.name),
  );
  expect(said(listed[0].text)).toContain('can do anything in the whole cluster');

  const ticked = published('leftovers', await terminal('leftovers', '--tick', listed[1].id, '-o', 'json'));
  expect(ticked.found.filter(({ identifier }) => identifier.includes(home))).toHaveLength(2);
  expect([ticked.leftovers, ticked.clear]).toEqual([[], []]);
  const fleet = published('leftovers', await terminal('leftovers', '--all-contexts', '-o', 'json'));
  expect(fleet.clusters[0].clearFound.find(({ kind }) => kind === 'binding').command).toMatch(
    /leftovers binding --found --context /,
  );

  const clusters = Object.fromEntries(
    [
      ['staging', plane.kubeconfig],
      ['lost', `${plane.kubeconfig}.missing`],
    ].map(([name, file]) => [name, { kubeconfig: { file }, repositories: ['acme/shop'] }]),
  );
  const configured = await runUnstick(['leftovers', '--all-clusters'], { UNSTICK_CONFIG: stringify({ clusters }) });
  expect(configured.stdout).toMatch(
    /Nothing is known about lost[\s\S]*\/unstick leftovers binding --found --cluster staging/,
  );
  expect(configured.code).toBe(1);

  await expect(plane.unstick.plan('leftovers binding')).rejects.toThrow('leftovers binding --found');
  const plan = await plane.unstick.plan('leftovers binding --found');
  await plane.admin.create(namespace(`${home}-back`));
  await plane.unstick.run(approvalOf(plan, ['delete', 'force']));
  expect(await plane.admin.get(admin)).toBeUndefined();
  await expectUntouched(plane, reader, kept);
});

test.concurrent.for([
  ['statefulsets', 'claim', 'a StatefulSet beside one that is scaled to zero'],
  ['pods', 'claim', 'a StatefulSet beside one that is scaled to zero'],
  ['secrets', 'release', 'a release'],
  ['services', 'webhook', 'a webhook'],
])('without %s, no %s is unused, and the list says what was not checked', async ([type, kind, what], context) => {
  const { name, remove } = await install(what);
  await remove();
  const proxy = await startFaultProxy(
    plane,
    ({ path }) => new RegExp(`/${type}([/?]|$)`).test(path) && { status: 403 },
  );
  context.onTestFinished(proxy.stop);
  const unusedIn = ({ found }) =>
    found.filter(({ identifier, state }) => identifier.includes(name) && state === 'unused');
  const blind = engine(plane, { kubeconfig: proxy.kubeconfig });
  const [all, some] = [await survey(), await survey(blind)];
  expect([unusedIn(all), unusedIn(some)]).toMatchObject([[{ kind }], []]);
  expect(some.unchecked).toEqual([{ type: expect.stringContaining(type), reason: 'forbidden' }]);
  await expect(blind.plan(`leftovers ${kind} --found`)).rejects.toThrow(/(cannot|could not) be (read|checked)/);
});

describe.concurrent("unstick's own runs", () => {
  test("report a release's claims, and what its operator made", async () => {
    const release = await helmRelease(plane, 4);
    const { name } = release;
    const rules = [{ apiGroups: ['storage.k8s.io', 'apps'], resources: ['csidrivers', 'deployments'], verbs: ['*'] }];
    await release.install([
      statefulSet(undefined, 'db', 2),
      statefulSet(undefined, 'cache', 1, { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } }),
      deployment(undefined, 'quarry-operator', 1, { serviceAccountName: 'ci' }),
      clusterRole(name, {}, rules),
      granting(name, account(name)),
    ]);
    const driver = manifest('storage.k8s.io/v1', 'CSIDriver', { name }, { spec: { attachRequired: true } });
    await plane.admin.send('POST', '/apis/storage.k8s.io/v1/csidrivers?fieldManager=quarry', driver);
    for (const [made, manager] of [
      ['plugin', 'quarry'],
      ['neighbour', 'kubectl-create'],
    ])
      await plane.admin.send(
        'POST',
        `/apis/apps/v1/namespaces/${name}/deployments?fieldManager=${manager}`,
        deployment(name, made, 0),
      );
    await until(() => plane.admin.get(claimOn(name, 'data-db-1')));
    await until(async () => (await plane.admin.get(claimOn(name, 'data-cache-0')))?.metadata.ownerReferences);

    const { plan, attempt } = await plane.unstick.apply(release.words, ['delete']);
    expect(said(plan.leftovers)).toContain('leaves its claims data-db-0 (50Gi), data-db-1 (50Gi)');
    expect(attempt.outcome).toBe('done');
    const { leftovers, found } = await survey();
    expect(
      [...leftovers, ...found]
        .map(lineOf)
        .filter((line) => line.includes(name))
        .sort(),
    ).toEqual([
      `claim ${name}/data-db-0 unused`,
      `claim ${name}/data-db-1 unused`,
      `object csidrivers.storage.k8s.io/${name} shared`,
      `object deployments.apps/${name}/plugin shared`,
    ]);
  });

  test('do not call left behind what the same plan deletes', async () => {
    const release = await helmRelease(plane, 4);
    const { name } = release;
    await release.install([clusterRole(name)]);
    expect(said((await plane.unstick.plan(`ns ${name}`)).leftovers)).toContain(`leaves ClusterRole ${name}`);
    expect((await plane.unstick.plan(`ns/${name} helm/${name} -n ${name}`)).leftovers).toEqual([]);
  });

  async function previewWith(context, objectsFor) {
    const world = await withPreviews(plane, context);
    const rules = previewRules(world.stem);
    await world.deploy({ ...rules, previews: [{ ...rules.previews[0], releases: true }] });
    const pull = world.repo.openPull('alice');
    const release = await helmRelease(plane, 4, `${world.stem}-${pull}`);
    const objects = objectsFor(release.name);
    await release.install([plain('app'), ...objects]);
    const close = () => world.close({ pull, thread: () => world.repo.replies(pull).map(({ body }) => shown(body)) });
    const remaining = async () =>
      (
        await Promise.all(
          [namespace(release.name), ...objects.filter(({ kind }) => kind !== 'Job')].map((one) => plane.admin.get(one)),
        )
      ).flatMap((one) => (one ? `${one.kind} ${one.metadata.name.replace(release.name, 'NAME')}` : []));
    return { ...world, name: release.name, close, remaining };
  }

  test("take a preview's releases with what serves only the preview", async (context) => {
    const { close, remaining, incidents } = await previewWith(context, (name) => [
      clusterRole(name),
      granting(name, account(name)),
      manifest('scheduling.k8s.io/v1', 'PriorityClass', { name }, { value: 1 }),
    ]);
    expect(await close()).toEqual([expect.stringMatching(/^### Done/)]);
    expect([await remaining(), incidents()]).toEqual([[], []]);
  });

  test("run no hook of a preview's release without a person", async (context) => {
    const { close, remaining } = await previewWith(context, (name) => [
      clusterRole(name),
      hookJob('bye', 'pre-delete', 'succeed'),
    ]);
    expect(await close()).toEqual([expect.stringMatching(/\/unstick approve[\s\S]*pre-delete hook/)]);
    expect(await remaining()).toEqual(['Namespace NAME', 'ClusterRole NAME']);
  });

  test("leave a preview's CRD, and whatever something else uses", async (context) => {
    const { name, close, remaining, incidents } = await previewWith(context, (name) => [
      clusterRole(name),
      crd(`${name}.example.test`),
      clusterRole(`${name}-lent`),
      clusterRole(`${name}-part`, { labels: { [`${RBAC}/aggregate-to-view`]: 'true' } }),
      clusterRole(`${name}-team`),
      granting(`${name}-team`, account(name), { kind: 'Group', name: 'developers' }),
      manifest('scheduling.k8s.io/v1', 'PriorityClass', { name }, { value: 1 }),
      configMap('default', name),
    ]);
    await bind(plane, { role: `${name}-lent`, subject: account('default'), boundIn: 'default' });
    await plane.admin.create(deployment('default', name, 0, { priorityClassName: name }));
    expect(await close()).toEqual([expect.stringMatching(/^### Done/)]);
    expect(await remaining()).toEqual([
      'CustomResourceDefinition kettles.NAME.example.test',
      'ClusterRole NAME-lent',
      'ClusterRole NAME-part',
      'ClusterRole NAME-team',
      'ClusterRoleBinding NAME-team',
      'PriorityClass NAME',
      'ConfigMap NAME',
    ]);
    expect(shown(incidents()[0].body)).toContain(`Helm release ${name} leaves`);
  });
});

test('a scan lists a target once, with all its causes', async () => {
  const held = (finalizer) => (home) => configMap(home, finalizer, { finalizers: [`gone.example.test/${finalizer}`] });
  const homes = await Promise.all([['first', 'second'], ['first']].map((all) => inNamespace(plane, ...all.map(held))));
  await Promise.all(homes.map(([home]) => plane.admin.delete(namespace(home))));
  for (const [, ...objects] of homes)
    for (const object of objects) await until(async () => (await plane.admin.get(object)).metadata.deletionTimestamp);
  const { stdout } = await terminal('scan', '--stuck-after', '0s');
  const entries = homes.map(([home]) =>
    stdout.split(/^\d+\. /m).filter((entry) => entry.includes(`namespace ${home}`)),
  );
  expect(entries).toEqual([
    [expect.stringMatching(/^2 causes hold[\s\S]*test\/first[\s\S]*test\/second/)],
    [expect.not.stringContaining('test/second')],
  ]);
});

describe('the dashboard', () => {
  const dashboards = ({ state }) => state.issues.filter(({ labels }) => labels.includes('unstick:dashboard'));
  async function scan({ github }, env) {
    github.catchUp();
    await scanAsApp({ ...(await loadApp(env)), log: pino({ level: 'silent' }) });
  }

  test('is one issue in each repository, edited only when something has changed', async (context) => {
    const [home] = await inNamespace(plane);
    await boundVolume(plane, home, 'Delete');
    await engine(plane, { keepData: 3_600_000 }).apply(`pvc data -n ${home}`, ['delete']);
    await createAll(plane, granting(home, account('retired')), apiService(`${home}.example.test`));
    await until(async () => (await plane.admin.get(apiService(`${home}.example.test`))).status.conditions);

    const world = await conversation(plane, context);
    const second = world.github.repository('acme/shop');
    const settings = { repositories: [world.repo.fullName, second.fullName], stuckAfter: '1h' };
    const env = await world.deploy(settings);
    await scan(world, env);
    const [issue] = dashboards(world.repo);
    const text = shown(issue.body);
    expect(text).toMatch(/Stuck[^#]*gone\.example\.test\/hold[^#]*Plan the fix: \/unstick ns /);
    expect(text).toMatch(new RegExp(`Hazards[^#]*/unstick apiservices\\S* v1beta1.${home}`));
    expect(text).toMatch(new RegExp(`expires soon\\s+- ${home}/data \\(1Mi\\), until .* /unstick restore \\w{8}`));
    expect(text).toMatch(/\d+ leftovers, with \d+ GiB of storage[^#]*\/unstick leftovers binding --found/);
    expect(dashboards(second)).toMatchObject([{ body: issue.body }]);

    const untouched = `${issue.body}\nA person's note.`;
    await world.repo.editIssue('alice', issue.number, { body: untouched });
    await scan(world, env);
    expect(dashboards(world.repo)).toMatchObject([{ body: untouched }]);

    const [{ id }] = (await foundOf(home)).filter(({ kind }) => kind === 'binding');
    expect(await world.say('bob', `/unstick leftovers --tick ${id}`, issue.number)).toContain('Ticked');
    await scan(world, env);
    expect(dashboards(world.repo)).toMatchObject([
      { state: 'open', body: expect.not.stringContaining("A person's note") },
    ]);

    await scan(world, await world.deploy({ ...settings, dashboard: false }));
    expect(dashboards(world.repo)).toMatchObject([{ state: 'closed', body: expect.not.stringContaining('staging') }]);
  });

  test('reads a cluster no more often for more repositories, and says when it could not', async (context) => {
    const count = { searches: 0, isDown: false };
    const proxy = await startFaultProxy(plane, ({ path }) => {
      if (path.includes('/configmaps/ticks')) count.searches++;
      return count.isDown && { status: 401 };
    });
    context.onTestFinished(proxy.stop);
    await plane.admin.create(granting(uniqueName(), account('retired')));
    const world = await conversation(plane, context);
    const repos = [world.repo, ...['a', 'b', 'c'].map((name) => world.github.repository(`acme/${name}`))];
    const repositories = repos.map(({ fullName }) => fullName);
    const env = await world.deploy({ repositories, kubeconfig: { file: proxy.kubeconfig }, stuckAfter: '1h' });
    await scan(world, env);
    expect([count.searches, repos.flatMap(dashboards).length]).toEqual([2, 4]);

    count.isDown = true;
    await scan(world, env);
    for (const { body } of repos.flatMap(dashboards)) expect(body).toMatch(/is unknown[\s\S]*were not checked/);
  });

  test.for([
    ['is switched off by the policy', { policy: { dashboard: false } }, 0],
    ['leaves out a cluster that only some may ask about', { policy: { requesters: { users: ['alice'] } } }, 0],
    ['shows that cluster if the policy says so', { policy: { requesters: { users: ['alice'] }, dashboard: true } }, 1],
    ['is not opened in a public repository', { private: false, cluster: { allowPublicRepositories: true } }, 0],
  ])('%s', async ([, options, issues], context) => {
    await plane.admin.create(granting(uniqueName(), account('retired')));
    const world = await conversation(plane, context, options);
    await scan(world, world.env);
    expect(dashboards(world.repo)).toHaveLength(issues);
  });
});
