import { beforeAll, describe, expect, test } from 'vitest';
import { listAll, surveyAll, tick } from '../../src/leftovers/list.ts';
import { yaml } from '../support/check.ts';
import { conversation, shown } from '../support/conversation.ts';
import { approvalOf, said } from '../support/engine.ts';
import { helmRelease, plain } from '../support/helm.ts';
import { configMap, crd, kettle, manifest, namespace, statefulSet, uniqueName } from '../support/manifests.ts';
import { previewRules, withPreviews } from '../support/previews.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { bind, boundVolume } from '../support/states.ts';
import { claimOn } from '../support/storage.ts';

// What looks left behind or removed, and is still needed.

const plane = sharedPlane({ controllerFlags: ['--pvclaimbinder-sync-period=1s', '--kube-api-qps=200'] });
const RBAC = 'rbac.authorization.k8s.io';
const FLUX = 'kustomize.toolkit.fluxcd.io';
const MACHINES = 'machines.example.test';

beforeAll(async () => {
  const definitions = await createAll(
    plane,
    crd(FLUX, 'Kustomization'),
    crd('argoproj.io', 'Application'),
    crd(MACHINES),
  );
  await Promise.all(definitions.map(({ spec }) => plane.admin.list(`${spec.group}/v1`, spec.names.kind)));
});

const gone = (object) => until(async () => !(await plane.admin.get(object)));
const remove = (object) => plane.admin.delete(object).then(() => gone(object));
const account = (namespace) => ({ kind: 'ServiceAccount', name: 'ci', namespace });
const clusterRole = (name, metadata = {}) => manifest(`${RBAC}/v1`, 'ClusterRole', { name, ...metadata });
const granting = (name, ...subjects) =>
  manifest(
    `${RBAC}/v1`,
    'ClusterRoleBinding',
    { name },
    { roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name }, subjects },
  );
const lend = (role) => bind(plane, { role, subject: account('default'), boundIn: 'default' });
const fluxMarks = (name) => ({ labels: { [`${FLUX}/name`]: name, [`${FLUX}/namespace`]: 'default' } });
const listing = (name, ...ids) =>
  manifest(
    `${FLUX}/v1`,
    'Kustomization',
    { namespace: 'default', name },
    { spec: { suspend: true }, status: { inventory: { entries: ids.map((id) => ({ id, v: 'v1' })) } } },
  );

async function entriesOf(name) {
  const { leftovers, found } = listAll(await plane.unstick.using(surveyAll));
  return [...leftovers, ...found].filter(({ identifier }) => identifier.includes(name));
}
const statesOf = async (name) =>
  (await entriesOf(name))
    .map(({ kind, identifier, state }) => `${kind} ${identifier.replaceAll(name, 'NAME')} ${state}`)
    .sort();
async function keep(name, kind) {
  const { id } = (await entriesOf(name)).find((one) => one.kind === kind);
  await plane.unstick.using(async (cluster) => tick(await surveyAll(cluster), [id], 'alice'));
}

const deleters = {
  kubectl: (name) => remove(namespace(name)),
  unstick: (name) => plane.unstick.apply(`ns ${name}`, ['delete']),
};

/** A release with a role and its binding, whose namespace has been deleted. */
async function orphanedRelease(deleter, more = () => []) {
  const release = await helmRelease(plane, 4);
  const { name } = release;
  await release.install([clusterRole(name), granting(name, account(name)), ...more(name)]);
  await deleters[deleter](name);
  return { name, role: await plane.admin.get(clusterRole(name)), binding: await plane.admin.get(granting(name)) };
}

describe.concurrent('is never unused:', () => {
  test.for(Object.keys(deleters))('a release that %s left with a CRD, or a role that is lent', async (deleter) => {
    const [lent, defining] = await Promise.all([
      orphanedRelease(deleter),
      orphanedRelease(deleter, (name) => [crd(`${name}.example.test`)]),
    ]);
    await lend(lent.name);
    for (const { name } of [lent, defining]) expect(await statesOf(name)).toContain('release NAME/NAME shared');
  });

  test.for(Object.keys(deleters))('what a ticked entry that %s left shares with another', async (deleter) => {
    const [first, second] = await Promise.all([orphanedRelease(deleter), orphanedRelease(deleter)]);
    await keep(first.name, 'release');
    await keep(second.name, 'binding');
    expect([await statesOf(first.name), await statesOf(second.name)]).toEqual([
      ['binding NAME shared'],
      ['release NAME/NAME shared'],
    ]);
  });

  test('a release with an object that something else has become an owner of', async () => {
    const { name } = await orphanedRelease('kubectl', (name) => [configMap('default', name)]);
    const { uid } = (await plane.admin.get(namespace('default'))).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: 'default', uid }];
    await plane.admin.patch(configMap('default', name), { metadata: { ownerReferences } });
    expect(await statesOf(name)).toContain('release NAME/NAME shared');
  });

  test('a Released volume that a new claim waits for, or whose disk has another spelling', async () => {
    const [name] = await inNamespace(plane);
    const all = await Promise.all(['-a', '-b', '-c', '-d'].map((one) => boundVolume(plane, name, 'Retain', one)));
    await Promise.all(all.map(({ claim }) => remove(claim)));
    for (const { volume } of all) await until(async () => (await plane.admin.get(volume)).status.phase === 'Released');
    const [{ claim, volume }] = all;
    const { csi: _, claimRef: __, ...spec } = volume.spec;
    await createAll(
      plane,
      { ...claimOn('default', name), spec: claim.spec },
      claimOn(name, 'data-b'),
      manifest(
        'v1',
        'PersistentVolume',
        { name },
        { spec: { ...spec, awsElasticBlockStore: { volumeID: `aws://eu-west-1a/vol-${name}-c` } } },
      ),
    );
    expect(await statesOf(name)).toEqual([
      'volume NAME-disk-a shared',
      'volume NAME-disk-b shared',
      'volume NAME-disk-c shared',
      'volume NAME-disk-d unused',
    ]);
  });

  test('a claim whose StatefulSet is still declared, or that is named, cloned or kept', async () => {
    const release = await helmRelease(plane, 4);
    const { name } = release;
    const sets = ['helm', 'flux', 'named', 'cloned', 'kept', 'left'].map((one) => statefulSet(name, one));
    await release.install([sets[0]]);
    await createAll(plane, sets.slice(1));
    await Promise.all(
      sets.map(async (set) => {
        await until(() => plane.admin.get(claimOn(name, `data-${set.metadata.name}-0`)));
        await remove(set);
      }),
    );
    await until(async () => !(await plane.admin.list('v1', 'Pod', name)).length);
    const clone = claimOn(name, 'copy');
    await createAll(
      plane,
      listing(name, `${name}_flux_apps_StatefulSet`),
      kettle(MACHINES, name, 'stopped', [], { disks: [{ persistentVolumeClaim: { claimName: 'data-named-0' } }] }),
      { ...clone, spec: { ...clone.spec, dataSource: { kind: 'PersistentVolumeClaim', name: 'data-cloned-0' } } },
    );
    await plane.admin.patch(claimOn(name, 'data-kept-0'), {
      metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } },
    });
    expect(await statesOf(name)).toEqual([
      'claim NAME/data-cloned-0 shared',
      'claim NAME/data-flux-0 shared',
      'claim NAME/data-helm-0 shared',
      'claim NAME/data-kept-0 shared',
      'claim NAME/data-left-0 unused',
      'claim NAME/data-named-0 shared',
    ]);
  });
});

test('a late approval takes no release that has been put to use or ticked since', async () => {
  const all = await Promise.all(
    ['kubectl', 'unstick', 'kubectl', 'kubectl', 'kubectl'].map((one) => orphanedRelease(one)),
  );
  const [lent, recorded, ticked, back, idle] = all;
  const plan = await plane.unstick.plan('leftovers release --found');
  expect(plan.targets.map(({ target }) => target.name)).toEqual(expect.arrayContaining(all.map(({ name }) => name)));
  await Promise.all([lend(lent.name), lend(recorded.name), keep(ticked.name, 'release')]);
  await plane.admin.create(namespace(back.name));
  const { followUp } = await plane.unstick.run(approvalOf(plan, ['delete', 'force']));
  await expectUntouched(plane, ...all.slice(0, -1).flatMap(({ role, binding }) => [role, binding]));
  expect(said(followUp.refusals)).toContain(`Something else may use ClusterRole ${lent.name}`);
  expect([await plane.admin.get(idle.role), await plane.admin.get(idle.binding)]).toEqual([undefined, undefined]);
});

test('a late approval takes no object that has been adopted or ticked since', async () => {
  const [adopted, ticked] = [uniqueName(), uniqueName()];
  await createAll(plane, granting(adopted, account(adopted)), granting(ticked, account(ticked)));
  const plan = await plane.unstick.plan('leftovers binding --found');
  await keep(ticked, 'binding');
  await plane.admin.create(listing(adopted));
  await plane.admin.patch(granting(adopted), { metadata: fluxMarks(adopted) });
  const { followUp } = await plane.unstick.run(approvalOf(plan, ['delete', 'force']));
  for (const name of [adopted, ticked]) expect(await plane.admin.get(granting(name))).toBeDefined();
  expect(said(followUp.refusals)).toContain('still deploys it');
});

test('planning again in an incident still takes only what is unused', async (context) => {
  const name = uniqueName();
  await plane.admin.create(granting(name, account(name)));
  const { say, incidents } = await conversation(plane, context);
  await say('alice', '/unstick leftovers binding --found');
  await plane.admin.create(namespace(name));
  expect(shown(await say('alice', '/unstick', incidents()[0].number))).toContain(`Namespace ${name} exists`);
});

describe.concurrent('stays:', () => {
  test("what a preview's release has that others use without a pod or claim naming it", async (context) => {
    const world = await withPreviews(plane, context);
    const rules = previewRules(world.stem);
    await world.deploy({ ...rules, previews: [{ ...rules.previews[0], releases: true }] });
    const pull = world.repo.openPull('alice');
    const release = await helmRelease(plane, 4, `${world.stem}-${pull}`);
    const { name } = release;
    const storage = (suffix, annotations) =>
      manifest('storage.k8s.io/v1', 'StorageClass', { name: name + suffix, annotations }, { provisioner: 'a.test/b' });
    const ingress = (suffix, annotations) =>
      manifest(
        'networking.k8s.io/v1',
        'IngressClass',
        { name: name + suffix, annotations },
        { spec: { controller: 'a.test/b' } },
      );
    const needed = [
      granting(`${name}-group`, { kind: 'Group', name: 'developers', namespace: name }),
      clusterRole(`${name}-adopted`, fluxMarks('platform')),
      storage('-default', { 'storageclass.kubernetes.io/is-default-class': 'true' }),
      ...['-template', '-ephemeral', '-annotation', '-custom'].map((suffix) => storage(suffix)),
      ingress('-default', { 'ingressclass.kubernetes.io/is-default-class': 'true' }),
      ingress('-annotation'),
      manifest('scheduling.k8s.io/v1', 'PriorityClass', { name }, { value: 0, globalDefault: true }),
    ];
    const own = [storage('-own'), ingress('-own')];
    await release.install([plain('app'), ...needed, ...own]);
    const asking = (suffix) => ({ ...claimOn().spec, storageClassName: name + suffix });
    const idle = statefulSet('default', name, 0, {
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: asking('-template') }],
    });
    const volumes = [{ name: 'scratch', ephemeral: { volumeClaimTemplate: { spec: asking('-ephemeral') } } }];
    idle.spec.template.spec = { ...idle.spec.template.spec, volumes };
    const old = claimOn('default', name, {
      annotations: { 'volume.beta.kubernetes.io/storage-class': `${name}-annotation` },
    });
    await createAll(
      plane,
      idle,
      { ...old, spec: { ...old.spec, storageClassName: undefined } },
      { ...claimOn(name, 'inside'), spec: asking('-own') },
      manifest(
        'networking.k8s.io/v1',
        'Ingress',
        { namespace: 'default', name, annotations: { 'kubernetes.io/ingress.class': `${name}-annotation` } },
        { spec: { defaultBackend: { service: { name: 'web', port: { number: 80 } } } } },
      ),
      kettle(MACHINES, 'default', name, [], { storage: { storageClass: `${name}-custom` } }),
    );
    const thread = () => world.repo.replies(pull).map(({ body }) => shown(body));
    expect(await world.close({ pull, thread })).toEqual([expect.stringMatching(/^### Done/)]);
    const titleOf = ({ kind, metadata }) => `${kind} ${metadata.name}`;
    const left = await Promise.all([...needed, ...own].map((one) => plane.admin.get(one)));
    expect(left.filter(Boolean).map(titleOf)).toEqual(needed.map(titleOf));
  });

  test('what a merge removed, if Git has it again or something else deploys it', async (context) => {
    const release = await helmRelease(plane, 4);
    const { name } = release;
    const map = (one) => configMap(name, one);
    await release.install([plain('released')]);
    await createAll(plane, ['removed', 'reverted', 'listed'].map(map), listing(name, `${name}_listed__ConfigMap`));
    const files = { 'README.md': '', 'apps/all.yaml': yaml(...['removed', 'reverted', 'listed', 'released'].map(map)) };
    const { repo, say } = await conversation(plane, context, { files });
    const pull = repo.openPull('alice', { 'apps/all.yaml': null });
    repo.merge(pull);
    repo.push({ 'apps/again.yaml': yaml(map('reverted')) });
    const plan = shown(await say('alice', '/unstick', pull));
    expect(plan).toMatch(/^### Plan \w+ for ConfigMap \S*removed[^,\n]*\n/);
    for (const one of ['reverted', 'listed', 'released']) expect(plan).toMatch(new RegExp(`Left out.*${one}`));
  });

  test.for(['in this cluster', 'only in Git'])(
    'a namesake of what a merge removes from another cluster, whose Application is %s',
    async (where, context) => {
      const [name] = await inNamespace(plane);
      const map = (one) => configMap(name, one, { labels: { 'app.kubernetes.io/instance': name } });
      await plane.admin.create(map('namesake'));
      const files = { 'prod/a.yaml': yaml(map('namesake')), 'prod/b.yaml': yaml(map('other')) };
      const { repo, say } = await conversation(plane, context, { files });
      const repoURL = `https://github.example/${repo.fullName}`;
      const application = manifest(
        'argoproj.io/v1',
        'Application',
        { namespace: 'default', name },
        {
          spec: {
            source: { repoURL, path: 'prod', targetRevision: 'main' },
            destination: { server: 'https://prod.example.test', namespace: name },
            syncPolicy: { automated: { prune: true } },
          },
          status: {
            resources: ['namesake', 'other'].map((one) => ({ kind: 'ConfigMap', namespace: name, name: one })),
          },
        },
      );
      if (where === 'only in Git') repo.push({ 'hub/prod.yaml': yaml(application) });
      else await plane.admin.create(application);
      const pull = repo.openPull('alice', { 'prod/a.yaml': null });
      repo.merge(pull);
      expect(shown(await say('alice', '/unstick', pull))).toMatch(/^There is nothing to plan/);
    },
  );
});
