import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { WIND_DOWN } from '../../src/github/runs/comment.ts';
import { scanAsApp } from '../../src/github/schedule/app.ts';
import { loadApp } from '../../src/hosts/bot.ts';
import { offered, shown } from '../support/conversation.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease, hookJob, plain } from '../support/helm.ts';
import { runAction } from '../support/hosts.ts';
import { configMap, crd, manifest, namespace } from '../support/manifests.ts';
import { previewRules, withPreviews } from '../support/previews.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { boundVolume } from '../support/states.ts';

const FLUX = 'kustomize.toolkit.fluxcd.io';
const HELM = 'helm.toolkit.fluxcd.io';
const plane = sharedPlane();
beforeAll(async () => {
  const definitions = [crd('argoproj.io', 'Application'), crd(FLUX, 'Kustomization'), crd(HELM, 'HelmRelease')];
  await createAll(plane, definitions, namespace('gitops'));
  await Promise.all(definitions.map(({ spec }) => plane.admin.list(`${spec.group}/v1`, spec.names.kind)));
});

async function scheduledScan({ env, github }) {
  github.catchUp();
  expect(await scanAsApp({ ...(await loadApp(env)), log: pino({ level: 'silent' }) })).toBe(true);
}

describe('with no person, a release', () => {
  test('is uninstalled by a scheduled scan, but not again after a restore', async (context) => {
    const world = await withPreviews(plane, context);
    const release = await helmRelease(plane, 4, `${world.stem}-web`);
    await release.install([plain('app')]);
    await release.edit(({ info }) => Object.assign(info, { status: 'uninstalling', deleted: new Date() }));
    await plane.admin.patch(release.record(), { metadata: { labels: { status: 'uninstalling' } } });
    await sleep(1000);
    await scheduledScan(world);
    expect(await release.left()).toEqual([]);

    const [, id] = /unstick backup (\w{8})/.exec(world.incidents()[0].body);
    await plane.unstick.apply(`restore ${id}`);
    await scheduledScan(world);
    expect(await release.left()).toEqual(['app', 'sh.helm.release.v1.NAME.v1']);
    expect(world.incidents()).toHaveLength(1);
  });

  test('is never unlocked, by a scan or by a comment', async (context) => {
    const world = await withPreviews(plane, context);
    const release = await helmRelease(plane, 4, `${world.stem}-web`);
    await release.install([plain('app')]);
    const chart = release.chart([plain('app'), hookJob('migrate', 'pre-upgrade', 'hang')]);
    await release.killAt('migrate', ['upgrade', release.name, chart, '--wait']);
    const pending = await plane.admin.get(release.record(2));
    await scheduledScan(world);
    const plan = await world.say('alice', `/unstick ${release.words} --unlock`);
    expect(shown(plan)).toContain('an unlock always needs a person');
    await expectUntouched(plane, pending);
    expect(await world.say('bob', offered(plan))).toContain('is unlocked');
  });
});

const application = (name, destination, metadata = {}) =>
  manifest('argoproj.io/v1', 'Application', { name, namespace: 'gitops', ...metadata }, { spec: { destination } });
const tracked = (app) => ({ annotations: { 'argocd.argoproj.io/tracking-id': `${app}:/ConfigMap:x/deployed` } });
const deploy = ({ name }, metadata, manager = 'scenario') =>
  plane.admin.create(configMap(name, 'deployed', metadata), `?fieldManager=${manager}`);
const impatient = { settings: { deadline: () => Date.now() + WIND_DOWN + 1000 } };

describe.concurrent('in a cluster that has the CRDs of Argo CD and Flux, a preview', () => {
  test.for([
    ["Argo CD's annotation", tracked('shop')],
    ["Argo CD's label", { labels: { 'argocd.argoproj.io/instance': 'shop' } }],
    ['label-only tracking', { labels: { 'app.kubernetes.io/instance': 'shop' } }, 'argocd-controller'],
    ["a Kustomization's labels", { labels: { [`${FLUX}/name`]: 'shop', [`${FLUX}/namespace`]: 'gitops' } }],
    ["a HelmRelease's labels", { labels: { [`${HELM}/name`]: 'shop', [`${HELM}/namespace`]: 'gitops' } }],
    ...['argocd-application-controller', 'kustomize-controller', 'helm-controller'].map((name) => [name, {}, name]),
  ])('is left to a person when nothing here accounts for %s', async ([, metadata, manager], context) => {
    const { open, close } = await withPreviews(plane, context, impatient);
    const preview = await open();
    await deploy(preview, metadata, manager);
    expect(await close(preview)).toEqual([expect.stringContaining(`comment /unstick ns ${preview.name}`)]);
    expect(await preview.state()).toBe('live');
  });

  test('is left though a local Application has the name in its marks', async (context) => {
    const { open, close, stem } = await withPreviews(plane, context, impatient);
    const preview = await open();
    await plane.admin.create(application(stem, { namespace: 'elsewhere' }));
    await deploy(preview, tracked(stem));
    expect(await close(preview)).toEqual([expect.stringContaining('nothing in this cluster accounts for that')]);
    expect(await preview.state()).toBe('live');
  });

  test("is deleted with a chart's instance label, or a HelmRelease of its own", async (context) => {
    const { open, close } = await withPreviews(plane, context);
    const preview = await open({ labels: { 'app.kubernetes.io/instance': 'chart' } });
    await plane.admin.create(manifest(`${HELM}/v1`, 'HelmRelease', { name: 'shop', namespace: preview.name }));
    const labels = { [`${HELM}/name`]: 'shop', [`${HELM}/namespace`]: preview.name };
    await deploy(preview, { labels }, 'helm-controller');
    expect(await close(preview)).toEqual([expect.stringMatching(/^### Done/)]);
  });

  test('is deleted once its local Application lets go, whatever marks that leaves', async (context) => {
    const world = await withPreviews(plane, context);
    const preview = await world.open();
    const proxy = await startFaultProxy(plane);
    context.onTestFinished(proxy.stop);
    await world.deploy({ ...previewRules(world.stem), kubeconfig: { file: proxy.kubeconfig } });
    const manager = await plane.admin.create(application(preview.name, { namespace: preview.name }));
    await deploy(preview, tracked(preview.name), 'argocd-controller');
    const closing = world.close(preview);
    // The namespace is read again after the first pause.
    await until(() => proxy.seen.filter(({ path }) => path === `/api/v1/namespaces/${preview.name}`).length > 1);
    await plane.admin.patch(manager, { spec: { destination: { namespace: 'elsewhere' } } });
    expect(await closing).toEqual([expect.stringMatching(/^### Done/)]);
  });

  test.for([
    ['post-delete', { server: 'https://other.invalid' }, 'another cluster, through Application'],
    ['pre-delete', { name: 'production' }, 'another cluster, through Application'],
    ['post-delete', { name: 'in-cluster', namespace: 'payments' }, 'namespace payments'],
  ])('waits for a person if an Application in it has %s hooks for %j', async ([hook, destination, reach], context) => {
    const { open, close } = await withPreviews(plane, context);
    const preview = await open();
    const finalizers = [`${hook}-finalizer.argocd.argoproj.io`];
    await plane.admin.create(application('hooked', destination, { namespace: preview.name, finalizers }));
    expect(await close(preview)).toEqual([expect.stringContaining(`it reaches ${reach}`)]);
    expect(await preview.state()).toBe('live');
  });
});

test("a later scan knows the marks of a local Application that has gone from another's", async (context) => {
  const world = await withPreviews(plane, context, impatient);
  const [own, shared] = [await world.open(), await world.open()];
  for (const preview of [own, shared]) {
    const manager = await plane.admin.create(application(preview.name, { namespace: preview.name }));
    await plane.admin.patch(preview.created, { metadata: { labels: { a: 'b' } } }, '?fieldManager=argocd-controller');
    await deploy(preview, tracked(preview === own ? own.name : 'remote'));
    expect(await world.close(preview)).toEqual([expect.stringContaining('still manages it')]);
    await plane.admin.delete(manager);
  }
  await scheduledScan(world);
  await scheduledScan(world);
  expect([await own.state(), await shared.state()]).toEqual(['gone', 'live']);
  expect(shared.thread().slice(1)).toEqual([expect.stringContaining('nothing in this cluster accounts for that')]);
});

describe('a report that was never posted', () => {
  const notes = async () =>
    (await plane.admin.list('v1', 'ConfigMap', 'unstick-system')).filter(({ metadata }) =>
      /^report-/.test(metadata.name),
    );

  /** Hands a delivery to the Action, and kills that at the preview's DELETE: right after it, or before it lands. */
  async function killAtDelete({ github, repo, stem }, preview, delivery, lands = true) {
    const proxy = await startFaultProxy(plane, ({ method, path, isWrite }) => {
      if (!isWrite || method !== 'DELETE' || path !== `/api/v1/namespaces/${preview.name}`) return undefined;
      const kill = () => action.child.kill('SIGKILL');
      return lands ? { after: kill } : kill() && 'reset';
    });
    const secrets = { STAGING_KUBECONFIG: readFileSync(proxy.kubeconfig, 'utf8'), UNSTICK_SIGNING_KEY: 'k'.repeat(32) };
    const extraConfig = stringify(previewRules(stem)).replace(/^(?=.)/gm, '    ');
    const action = runAction(delivery, { github, repo, secrets, extraConfig });
    expect((await action.ended.finally(proxy.stop)).code).toBe('SIGKILL');
    if (lands) await until(async () => (await preview.state()) === 'gone');
    expect(preview.thread()).toEqual([]);
  }
  const closing = async ({ github, repo }, { pull }) => (await github.withheld(() => repo.closePull('carol', pull)))[0];
  const done = expect.stringMatching(/^### Done.*(closed|asked for) by carol.*is gone, verified.*manifests saved/s);

  test.for([
    ['after the namespace has gone', true],
    ['when the DELETE never landed', false],
  ])('comes with the next delivery %s', async ([, lands], context) => {
    const world = await withPreviews(plane, context);
    const preview = await world.open();
    const delivery = await closing(world, preview);
    await killAtDelete(world, preview, delivery, lands);
    await world.github.deliver(delivery);
    expect([preview.thread(), await preview.state(), world.incidents(), await notes()]).toEqual([
      [done],
      'gone',
      [],
      [],
    ]);
  });

  test('comes with the next scan, once, and what leaked gets its incident', async (context) => {
    const world = await withPreviews(plane, context);
    const preview = await world.open();
    await boundVolume(plane, preview.name, 'Retain');
    await killAtDelete(world, preview, await closing(world, preview));
    await scheduledScan(world);
    expect(preview.thread()).toEqual([done]);
    const incident = world.incidents().find(({ title }) => title.includes(preview.name));
    expect(incident).toMatchObject({ state: 'open', body: expect.stringContaining('- [ ]') });

    const before = world.github.requests.length;
    await scheduledScan(world);
    const aboutIt = world.github.requests.slice(before).filter((line) => line.includes(`/issues/${preview.pull}/`));
    expect([aboutIt, await notes()]).toEqual([[], []]);
  });

  test("comes for a comment's run too", async (context) => {
    const world = await withPreviews(plane, context);
    const preview = await world.open();
    const [delivery] = await world.github.withheld(() =>
      world.repo.comment('carol', preview.pull, `/unstick ns ${preview.name}`),
    );
    await killAtDelete(world, preview, delivery);
    await scheduledScan(world);
    expect(preview.thread()).toEqual([done]);
  });

  test('comes once GitHub takes comments again', async (context) => {
    const world = await withPreviews(plane, context);
    const preview = await world.open();
    const outage = world.github.fail(/^POST .*comments$/, 403, Infinity);
    expect([await world.close(preview), await preview.state()]).toEqual([[], 'gone']);
    outage.times = 0;
    await scheduledScan(world);
    expect([preview.thread(), await notes()]).toEqual([[done], []]);
  });
});
