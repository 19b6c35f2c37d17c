import { beforeAll, describe, expect, test } from 'vitest';
import { said, stepsOf } from '../support/engine.ts';
import { configMap, crd, deployment, manifest, namespace, secret, uniqueName } from '../support/manifests.ts';
import { createAll, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { operator } from '../support/states.ts';

// What test/operators cannot show: Flux, and other versions and set-ups of Argo CD.

const plane = sharedPlane();
const FLUX = 'kustomize.toolkit.fluxcd.io';
const PRUNE = 'resources-finalizer.argocd.argoproj.io';

beforeAll(async () => {
  const definitions = [crd(FLUX, 'Kustomization'), crd('argoproj.io', 'Application'), crd('argoproj.io', 'AppProject')];
  await createAll(plane, definitions, namespace('flux-system'), namespace('operators'));
  await operator(plane, { group: 'argoproj.io', namespace: 'operators', name: 'argocd-application-controller' });
});

/** What the plan counts as going, apart from the target. */
const prunedBy = (plan) => plan.impact.objects.flatMap(({ kind, name }) => (kind === 'ConfigMap' ? name : [])).sort();
const running = (home, name, image) => deployment(home, name, 0, { containers: [{ name: 'main', image }] });

describe('a Kustomization', () => {
  async function applied(objects) {
    const [name] = await inNamespace(plane);
    const labels = { [`${FLUX}/name`]: 'shop', [`${FLUX}/namespace`]: name };
    const entries = Object.keys(objects).map((own) => ({ id: `${name}_${own}__ConfigMap`, v: 'v1' }));
    const [kustomization] = await createAll(
      plane,
      manifest(
        `${FLUX}/v1`,
        'Kustomization',
        { namespace: name, name: 'shop', finalizers: ['finalizers.fluxcd.io'] },
        { spec: { prune: true }, status: { inventory: { entries } } },
      ),
      Object.entries(objects).map(([own, metadata]) =>
        configMap(name, own, { ...metadata, labels: { ...labels, ...metadata.labels } }),
      ),
    );
    return { name, kustomization, words: `kustomization shop -n ${name}` };
  }

  test('spares what opts out, and what no longer has its labels', async () => {
    const { name, words } = await applied({
      goes: {},
      'not-pruned': { labels: { [`${FLUX}/prune`]: 'Disabled' } },
      'not-reconciled': { annotations: { [`${FLUX}/reconcile`]: 'disabled' } },
      moved: { labels: { [`${FLUX}/name`]: 'other' } },
      unlabelled: { labels: { [`${FLUX}/name`]: undefined } },
    });
    const plan = await plane.unstick.plan(words);
    expect(prunedBy(plan)).toEqual(['goes']);
    for (const own of ['not-pruned', 'not-reconciled', 'moved', 'unlabelled']) {
      expect(said(plan.leftovers)).toContain(`leaves ConfigMap ${name}/${own} in place`);
    }
  });

  test('that is forced lists what it leaves, and offers to delete only what it would have pruned', async () => {
    const { name, kustomization, words } = await applied({
      left: {},
      kept: { annotations: { [`${FLUX}/prune`]: 'disabled' } },
    });
    await plane.admin.delete(kustomization);
    const { attempt } = await plane.unstick.apply(words, ['force']);
    expect(attempt.outcome).toBe('done');
    const toDos = attempt.leftovers.filter(({ followUp }) => followUp);
    expect(toDos.map(({ details }) => details.objects)).toMatchObject([[{ name: 'left', namespace: name }]]);
  });

  test('spares ssa: Ignore only in a version that is known to', async () => {
    const { words } = await applied({ ignored: { annotations: { [`${FLUX}/ssa`]: 'Ignore' } } });
    for (const [tag, pruned] of [
      ['main', ['ignored']],
      ['v1.7.3', ['ignored']],
      ['v1.9.0', []],
    ]) {
      const controller = running('flux-system', 'kustomize-controller', `none.invalid/kustomize-controller:${tag}`);
      await plane.admin.create(controller);
      expect(prunedBy(await plane.unstick.plan(words)), tag).toEqual(pruned);
      await plane.admin.delete(controller);
    }
  });
});

describe.concurrent('an Application', () => {
  /** In a namespace that is also its Argo CD's. */
  async function deployed({ spec, status, metadata, more = () => [] }) {
    const [name] = await inNamespace(plane);
    const annotations = { 'argocd.argoproj.io/tracking-id': `shop:/ConfigMap:${name}/settings` };
    const [application, settings] = await createAll(
      plane,
      manifest(
        'argoproj.io/v1',
        'Application',
        { namespace: name, name: 'shop', finalizers: [PRUNE] },
        { spec, status: { resources: [{ kind: 'ConfigMap', namespace: name, name: 'settings' }], ...status } },
      ),
      configMap(name, 'settings', { annotations, ...metadata }),
      more(name),
    );
    return { name, application, settings, plan: () => plane.unstick.plan(`application shop -n ${name}`) };
  }
  const fateIn = (plan) => {
    if (!prunedBy(plan).includes('settings')) return 'kept';
    return said(plan.cautions).includes('may stay') ? 'unsure' : 'pruned';
  };

  test.each([
    ['none.invalid:5000/argoproj/argocd:v3.4.0', 'kept'],
    ['none.invalid/argocd:v4.0.1@sha256:0123', 'kept'],
    ['none.invalid/argocd:v3.3.9', 'pruned'],
    ['none.invalid/argocd@sha256:0123', 'unsure'],
    ['none.invalid/argocd-vendor:v9.1', 'unsure'],
  ])('with Delete=false in its sync options, under %s: %s', async (image, fate) => {
    const { plan } = await deployed({
      spec: { syncPolicy: { syncOptions: ['Delete=false'] } },
      more: (name) => running(name, 'old-application-controller', image),
    });
    expect(fateIn(await plan())).toBe(fate);
  });

  test.each([
    ['no global projects', {}, 'kept'],
    ['global projects, which may permit more', { globalProjects: '- projectName: all' }, 'unsure'],
    ['settings that were not seen', undefined, 'unsure'],
  ])('whose project permits nothing, with %s', async (_, data, fate) => {
    const { plan } = await deployed({
      spec: { destination: { name: 'in-cluster' } },
      more: (name) => [
        manifest('argoproj.io/v1', 'AppProject', { namespace: name, name: 'default' }, { spec: {} }),
        ...(data ? [{ ...configMap(name, 'argocd-cm'), data }] : []),
      ],
    });
    expect(fateIn(await plan())).toBe(fate);
  });

  test.each([
    ['no mark', { annotations: {} }],
    ["another's label alone", { annotations: {}, labels: { 'app.kubernetes.io/instance': 'other' } }],
    [
      "another's annotation and its own label",
      { annotations: { 'argocd.argoproj.io/tracking-id': 'other:x' }, labels: { 'example.test/app': 'shop' } },
    ],
  ])('may still prune an object with %s', async (_, metadata) => {
    expect(fateIn(await (await deployed({ metadata })).plan())).toBe('unsure');
  });

  test('still prunes a cluster that was registered after Argo CD last missed it', async () => {
    const labels = { 'argocd.argoproj.io/secret-type': 'cluster' };
    const { name, plan } = await deployed({
      spec: { destination: { name: 'prod' } },
      status: { conditions: [{ type: 'InvalidSpecError', message: 'there are no clusters with this name: prod' }] },
    });
    expect((await plan()).impact.elsewhere).toEqual([]);
    await plane.admin.create({ ...secret(name, 'prod', { labels }), stringData: { name: 'prod' } });
    expect((await plan()).impact.elsewhere).toMatchObject([{ kind: 'prunes', cluster: 'prod' }]);
  });

  test('that is being deleted, and whose controller runs, has the effects of its pruning', async () => {
    const local = await deployed({});
    const remote = await deployed({ spec: { destination: { server: 'https://prod.example.test' } } });
    for (const { application } of [local, remote]) await plane.admin.delete(application);
    expect((await remote.plan()).impact.elsewhere).toMatchObject([{ cluster: 'https://prod.example.test' }]);
    expect(said((await remote.plan()).leftovers)).toContain(`does not prune ConfigMap ${remote.name}/settings`);
    const overdue = await local.plan();
    expect([prunedBy(overdue), said(overdue.notes)]).toEqual([
      ['settings'],
      expect.stringContaining('may still prune'),
    ]);
    const annotations = { 'unstick/protected': 'true' };
    const settings = await plane.admin.patch(local.settings, { metadata: { annotations } });
    const plan = await local.plan();
    expect([stepsOf(plan), said(plan.refusals)]).toEqual([[], expect.stringContaining('settings is protected')]);
    await expectUntouched(plane, settings);
  });

  test('that prunes the namespace it is in is said not to finish', async () => {
    const { name, application, plan } = await deployed({});
    await plane.admin.patch(namespace(name), { metadata: { labels: { 'app.kubernetes.io/instance': 'shop' } } });
    await plane.admin.patch(application, { status: { resources: [{ kind: 'Namespace', name }] } });
    expect(said((await plan()).cautions)).toContain('prunes the namespace that it is in');
  });
});

test.each(['kustomize', 'helm'])(
  "Flux's %s-controller is not the controller of a finalizer that it applied",
  async (part) => {
    const [name] = await inNamespace(plane);
    const group = `${part}.toolkit.fluxcd.io`;
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
    await operator(plane, { group, namespace: name, name: `${part}-controller`, rules });
    const metadata = { labels: { [`${group}/name`]: 'shop' }, finalizers: [`${uniqueName()}.example.test/cleanup`] };
    const account = manifest('v1', 'ServiceAccount', { namespace: name, name: 'held', ...metadata });
    await plane.admin.delete(await plane.admin.create(account, `?fieldManager=${part}-controller`));
    const { causes } = await plane.unstick.plan(`serviceaccount held -n ${name}`);
    expect(causes.flatMap(({ controller }) => controller ?? [])).toMatchObject([{ verdict: 'gone' }]);
  },
);
