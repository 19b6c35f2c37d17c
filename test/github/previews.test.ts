import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { runUnattended } from '../../src/engine/run/unattended.ts';
import { WIND_DOWN } from '../../src/github/runs/comment.ts';
import { startAws } from '../support/aws.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { offered, shown } from '../support/conversation.ts';
import { engine } from '../support/engine.ts';
import { timestamp } from '../support/github/world.ts';
import { deployLambda, runAction, runUnstick, startServer } from '../support/hosts.ts';
import { configMap, crd, kettle, manifest, namespace, ownedBy } from '../support/manifests.ts';
import { previewRules, withPreviews } from '../support/previews.ts';
import { until } from '../support/processes.ts';
import { boundVolume, keysOf, terminate } from '../support/states.ts';

const KETTLES = 'previews.example.test';
const FLUX = 'kustomize.toolkit.fluxcd.io';
const HELM = 'helm.toolkit.fluxcd.io';
let plane;
beforeAll(async () => {
  plane = await startControlPlane();
  const definitions = [crd(KETTLES), crd('argoproj.io', 'Application'), crd(HELM, 'HelmRelease')];
  await Promise.all([...definitions, namespace('gitops')].map((object) => plane.admin.create(object)));
  await Promise.all(definitions.map(({ spec }) => plane.admin.list(`${spec.group}/v1`, spec.names.kind)));
}, 600_000);
afterAll(() => plane.stop());

const recordsOf = async ({ name }) =>
  (await plane.admin.list('v1', 'ConfigMap', 'unstick-system'))
    .flatMap(({ data }) => (data?.['record.json'] ? [JSON.parse(data['record.json'])] : []))
    .filter(({ targets }) => targets.includes(`ns ${name}`));

const application = ({ name }) =>
  manifest(
    'argoproj.io/v1',
    'Application',
    { name, namespace: 'gitops' },
    { spec: { destination: { namespace: name } } },
  );

const hosts = {
  async server({ github, env }, delivery) {
    const server = await startServer(env);
    await github.deliver(delivery, server.url);
    await until(() => server.logs().find(({ msg }) => msg === 'Handled'), 150_000);
    return server.stop();
  },
  async lambda({ github, env }, delivery) {
    const aws = await startAws({
      'unstick/webhook-secret': env.WEBHOOK_SECRET,
      'unstick/private-key': env.PRIVATE_KEY,
      'unstick/config': env.UNSTICK_CONFIG,
    });
    const { receiver, worker } = deployLambda(aws, github.env);
    await receiver(delivery);
    return worker(aws.invocations.pop().event).finally(aws.stop);
  },
  action({ github, repo, stem }, delivery) {
    const secrets = { STAGING_KUBECONFIG: readFileSync(plane.kubeconfig, 'utf8'), UNSTICK_SIGNING_KEY: 'k'.repeat(32) };
    const extraConfig = stringify({ ...previewRules(stem), stuckAfter: '0s' }).replace(/^(?=.)/gm, '    ');
    return runAction(delivery, { github, repo, secrets, extraConfig }).ended;
  },
};

describe.concurrent('a closed pull request', () => {
  test.for(Object.keys(hosts))('has its preview deleted by the %s, in one comment', async (host, context) => {
    const world = await withPreviews(plane, context);
    const [preview, other] = [await world.open(), await world.open()];
    const [delivery] = await world.github.withheld(() => world.repo.merge(preview.pull, 'queue[bot]'));
    expect(await hosts[host](world, delivery)).toMatchObject({ code: 0, stderr: '' });

    expect(preview.thread()).toEqual([expect.stringMatching(/^### Done.*is gone, verified.*manifests saved/s)]);
    expect([await keysOf(plane, preview.name), await other.state(), world.incidents()]).toEqual([[], 'live', []]);
    expect(await recordsOf(preview)).toMatchObject([
      { requestedBy: ['queue[bot]'], attempts: [{ approvedBy: [`autoApprove ${world.stem}-*`], outcome: 'done' }] },
    ]);
  });

  test.for([
    ['there is no rule', { cluster: { autoApprove: [] } }],
    ['the policy switches it off', { policy: { autoApprove: false } }],
  ])('waits for a person when %s, and not once it is reopened', async ([, options], context) => {
    const { open, close, say, repo } = await withPreviews(plane, context, options);
    const preview = await open();
    const approval = offered((await close(preview))[0]);
    expect(await say('carol', approval, preview.pull)).toContain('someone else has to approve');
    repo.reopenPull('alice', preview.pull);
    expect(await say('bob', approval, preview.pull)).toContain('was reopened');
    expect(await preview.state()).toBe('live');
    const again = offered((await close(preview, 5000)).at(-1));
    expect(await say('bob', again, preview.pull)).toMatch(/^### Done/);
  });

  test('has what Argo CD leaves deleted, once that lets go', async (context) => {
    const { open, close, github } = await withPreviews(plane, context);
    const preview = await open();
    const manager = await plane.admin.create(application(preview));
    const closing = close(preview);
    await until(() => github.requests.some((line) => line.endsWith('/comments')));
    await plane.admin.delete(manager);
    expect(await closing).toEqual([expect.stringMatching(/^### Done/)]);
  });

  test('opens an incident for what leaks', async (context) => {
    const { open, close, incidents } = await withPreviews(plane, context);
    const preview = await open();
    await boundVolume(plane, preview.name, 'Retain');
    expect(await close(preview)).toEqual([expect.stringMatching(/^### Done.*incident #\d/s)]);
    expect(incidents()).toMatchObject([{ state: 'open', body: expect.stringContaining('- [ ]') }]);
  });

  test('reports though the incident cannot be opened', async (context) => {
    const { open, close, github } = await withPreviews(plane, context);
    const preview = await open();
    await boundVolume(plane, preview.name, 'Retain');
    github.fail(/^POST .*issues$/, 422);
    expect(await close(preview)).toEqual([expect.stringMatching(/^### Done.*No incident records this/s)]);
  });

  test('goes on through a follow-up plan that is routine', async (context) => {
    const { open, close } = await withPreviews(plane, context);
    const preview = await open();
    await plane.admin.create(kettle(KETTLES, preview.name, 'one'));
    const thread = await close(preview);
    expect(thread).toEqual([expect.stringMatching(/^### Done.*Earlier runs.*Not finished/s)]);
    const attempts = (await recordsOf(preview)).flatMap((record) => record.attempts);
    expect(attempts.map(({ outcome }) => outcome).sort()).toEqual(['blocked', 'done']);
  });

  test('opens an incident when it sticks, and leaves --force to a person', async (context) => {
    const { open, close, incidents } = await withPreviews(plane, context, { cluster: { stuckAfter: '1h' } });
    const preview = await open();
    const held = await plane.admin.create(kettle(KETTLES, preview.name, 'one'));
    const [report, plan] = await close(preview);
    expect(report).toMatch(/^### Not finished.*incident #\d/s);
    expect(offered(plan)).toContain('--force');
    expect([await preview.state(), incidents()]).toMatchObject(['deleting', [{ state: 'open' }]]);
    expect(await plane.admin.patch(held, { metadata: { finalizers: null } })).toBeDefined();
  });
});

describe.concurrent.for(Object.keys(hosts))('the %s', (host) => {
  /** Closes a pull request, and hands the delivery to the host only after `meanwhile`. */
  async function closeThrough(world, pull, { ahead = 0, repo = world.repo, meanwhile } = {}) {
    const [delivery] = await world.github.withheld(() => repo.closePull('carol', pull, ahead));
    await world.github.withheld(async () => meanwhile?.());
    return hosts[host]({ ...world, repo }, delivery);
  }

  test('leaves a preview that is reopened, newer than the closing, or protected', async (context) => {
    const world = await withPreviews(plane, context);
    const [reopened, later] = [await world.open(), await world.open()];
    const guarded = await world.open({ annotations: { 'unstick/protected': 'true' } });
    await closeThrough(world, reopened.pull, { meanwhile: () => world.repo.reopenPull('alice', reopened.pull) });
    await closeThrough(world, later.pull, { ahead: -600_000 });
    await closeThrough(world, guarded.pull);
    expect([reopened, later, guarded].map(({ thread }) => thread())).toEqual([
      [],
      [expect.stringContaining('created after the pull request closed')],
      [expect.stringContaining('is protected')],
    ]);
    for (const preview of [reopened, later, guarded]) expect(await preview.state()).toBe('live');
  });

  test("leaves another repository's preview", async (context) => {
    const world = await withPreviews(plane, context);
    const blog = world.github.repository('acme/blog');
    const env = await world.deploy({ ...previewRules(world.stem), repositories: ['acme/platform', blog.fullName] });
    const preview = await world.open();
    blog.openPull('alice');
    expect(blog.openPull('alice')).toBe(preview.pull);
    await closeThrough({ ...world, env }, preview.pull, { repo: blog });
    expect([await preview.state(), preview.thread()]).toEqual(['live', []]);
  });

  test('waits for Argo CD to let go', async (context) => {
    const world = await withPreviews(plane, context);
    const preview = await world.open();
    const manager = await plane.admin.create(application(preview));
    const closing = closeThrough(world, preview.pull);
    await until(() => world.github.requests.some((line) => line.endsWith('/comments')));
    await sleep(2000);
    expect(await preview.state()).toBe('live');
    await plane.admin.delete(manager);
    await closing;
    expect(await preview.state()).toBe('gone');
  });
});

describe.concurrent('a namespace is left alone', () => {
  test('when the pull request was reopened before the delivery came', async (context) => {
    const { open, github, repo } = await withPreviews(plane, context);
    const preview = await open();
    const [late] = await github.withheld(() => repo.closePull('carol', preview.pull));
    repo.reopenPull('alice', preview.pull);
    await github.deliver(late);
    expect([await preview.state(), preview.thread()]).toEqual(['live', []]);
  });

  /** Holds up a clean-up after it has seen that the pull request is closed. */
  async function closeAnd(meanwhile, { github, close }, preview) {
    let proceed;
    const fault = github.fail(/^GET .*comments$/, new Promise((resolve) => (proceed = resolve)));
    const closing = close(preview);
    await until(() => !fault.times);
    await meanwhile();
    proceed();
    return closing;
  }

  test('when it is reopened at the last moment', async (context) => {
    const world = await withPreviews(plane, context);
    const preview = await world.open();
    expect(await closeAnd(() => world.repo.reopenPull('alice', preview.pull), world, preview)).toEqual([]);
    expect([await preview.state(), world.incidents()]).toEqual(['live', []]);
  });

  test('when unstick could not report: the pull request is locked, or may not be written to', async (context) => {
    const { open, close, repo, github } = await withPreviews(plane, context);
    const [locked, forbidden] = [await open(), await open()];
    repo.lock(locked.pull);
    github.fail(new RegExp(`^POST .*/issues/${forbidden.pull}/`), 403, Infinity);
    for (const preview of [locked, forbidden])
      expect([await close(preview), await preview.state()]).toEqual([[], 'live']);
  });

  test('when it is not of the time of the pull request, or is protected', async (context) => {
    const { open, close, repo, incidents } = await withPreviews(plane, context);
    const [later, older] = [await open(), await open()];
    const guarded = await open({ annotations: { 'unstick/protected': 'true' } });
    repo.issue(older.pull).created_at = timestamp(3_600_000);
    expect(await close(later, -600_000)).toEqual([expect.stringContaining('created after the pull request closed')]);
    expect(await close(older, 7_200_000)).toEqual([expect.stringContaining('older than the pull request')]);
    expect(await close(guarded)).toEqual([expect.stringContaining('is protected')]);
    for (const preview of [later, older, guarded]) expect(await preview.state()).toBe('live');
    expect(incidents()).toEqual([]);
  });

  test("when it is another repository's", async (context) => {
    const { open, deploy, github, stem, say } = await withPreviews(plane, context);
    const blog = github.repository('acme/blog');
    await deploy({ ...previewRules(stem), repositories: ['acme/platform', blog.fullName] });
    const preview = await open();
    blog.openPull('alice');
    expect(blog.openPull('alice')).toBe(preview.pull);
    blog.closePull('alice', preview.pull);
    await github.settled();
    expect(github.requests.filter((line) => line.includes('/issues'))).toEqual([]);
    expect(await say('alice', `/unstick ns ${preview.name}`, 1, blog)).toContain("another repository's preview");
    expect(await preview.state()).toBe('live');
  });

  test('when its deletion would reach a cluster-scoped object or another preview', async (context) => {
    const { open, close } = await withPreviews(plane, context);
    const [preview, other] = [await open(), await open()];
    const ownerReferences = ownedBy(preview.created);
    await plane.admin.create(configMap(other.name, 'shared', { ownerReferences }));
    await plane.admin.create(
      manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', { name: preview.name, ownerReferences }),
    );
    const [plan] = await close(preview);
    expect(plan).toContain(`it reaches namespace ${other.name}, ClusterRole ${preview.name}`);
    expect(await preview.state()).toBe('live');
  });

  test('while Argo CD or Flux, here or in another cluster, manages it', async (context) => {
    const settings = { deadline: () => Date.now() + WIND_DOWN + 1000 };
    const { open, close } = await withPreviews(plane, context, { settings });
    const [local, remote] = [await open(), await open({ labels: { [`${FLUX}/name`]: 'shop' } })];
    const status = { resources: [{ kind: 'ConfigMap', name: 'settings', namespace: local.name }] };
    await plane.admin.create(
      manifest('argoproj.io/v1', 'Application', { name: local.name, namespace: 'gitops' }, { status }),
    );
    expect(await close(local)).toEqual([expect.stringMatching(/Application .* still manages it/)]);
    expect(await close(remote)).toEqual([expect.stringContaining('runs in another cluster')]);
    expect([await local.state(), await remote.state()]).toEqual(['live', 'live']);
  });

  test("while a HelmRelease's chart has objects in it, which only their marks tell", async (context) => {
    const settings = { deadline: () => Date.now() + WIND_DOWN + 1000 };
    const { open, close } = await withPreviews(plane, context, { settings });
    const preview = await open();
    await plane.admin.create(manifest(`${HELM}/v1`, 'HelmRelease', { name: preview.name, namespace: 'gitops' }));
    const labels = { [`${HELM}/name`]: preview.name, [`${HELM}/namespace`]: 'gitops' };
    await plane.admin.create(configMap(preview.name, 'from-chart', { labels }));
    expect(await close(preview)).toEqual([expect.stringMatching(/HelmRelease .* still manages it/)]);
    expect(await preview.state()).toBe('live');
  });
});

describe.concurrent('autoApprove', () => {
  test("covers a person's request by age, and nothing younger", async (context) => {
    const { open, say, stem, incidents } = await withPreviews(plane, context);
    const preview = await open({ labels: { preview: stem } });
    const words = ['ns', '-l', `preview=${stem}`, '--older-than'];
    expect(shown(await say('alice', `/unstick ${words.join(' ')} 7d`))).toContain('is older than 7d');
    const { stdout } = await runUnstick(['plan', ...words, '0s'], { KUBECONFIG: plane.kubeconfig });
    expect(stdout).toContain(`${words.join(' ')} 0s --delete`);
    expect(shown(await say('alice', `/unstick ${words.join(' ')} 0s`))).toMatch(/^### Done.*asked for by alice/s);
    expect([await preview.state(), incidents()]).toEqual(['gone', []]);
  });

  test("does not cover a target that a stranger's issue chose", async (context) => {
    const people = { alice: 'write', mallory: 'read' };
    const { open, repo, answers } = await withPreviews(plane, context, { people });
    const preview = await open();
    const issue = await repo.openIssue('mallory', { body: `/unstick ns ${preview.name}` });
    const [plan] = await answers(() => repo.label('alice', issue, 'unstick'), issue);
    expect(await preview.state()).toBe('live');
    expect(shown(plan)).toContain('its target was not typed in the request');
    expect(offered(plan)).toContain('--delete');
  });

  test('lapses when the plan has grown beyond its namespaces by the time it runs', async (context) => {
    const { open, stem } = await withPreviews(plane, context);
    const [preview, other] = [await open(), await open()];
    const { plan, using } = engine(plane);
    const planned = await plan(`ns ${preview.name}`);
    await plane.admin.create(configMap(other.name, 'shared', { ownerReferences: ownedBy(preview.created) }));
    const rules = { ...previewRules(stem), allow: ['delete'], foreignPreviews: [], only: preview.name };
    const occasion = { key: stem, requestedBy: [], source: 'test', options: () => ({}) };
    const runs = await using((cluster) => runUnattended(cluster, planned, rules, occasion));
    expect([runs.map(({ attempt }) => attempt.outcome), await preview.state()]).toEqual([['blocked'], 'live']);
  });

  test('is listed by doctor', async (context) => {
    const { open, env, stem } = await withPreviews(plane, context);
    const { name } = await open();
    await plane.admin.create(namespace(`${stem}-prod`));
    const said = (await runUnstick(['doctor'], env)).stdout.replace(/\s+/g, ' ');
    expect(said).toContain(`of acme/platform matches ${name} today`);
    expect(said).toContain(`deletions in ${stem}-* matches ${name}, ${stem}-prod today`);
  });
});

test('a scheduled scan catches missed previews, ten at a time, and finishes routine steps', async (context) => {
  const world = await withPreviews(plane, context);
  const { open, github, repo, stem } = world;
  const missed = await Promise.all(Array.from({ length: 11 }, () => open()));
  const [managed, stillOpen, stuck] = [await open(), await open(), await open()];
  const ofAnIssue = await plane.admin.create(namespace(`${stem}-${await repo.openIssue('alice')}`));
  await repo.editIssue('alice', repo.state.issues.length, { state: 'closed' });
  const manager = await plane.admin.create(application(managed));
  await terminate(plane, stuck.name, await plane.admin.create(kettle(KETTLES, stuck.name, 'one')));
  await github.withheld(() => [...missed, managed].map(({ pull }) => repo.closePull('carol', pull)));
  github.catchUp();
  const scan = () => hosts.action(world, { name: 'schedule', payload: {} });
  const states = (previews) => Promise.all(previews.map(({ state }) => state()));

  expect(await scan()).toMatchObject({ code: 0, stderr: '' });
  const answered = [...missed, managed].filter(({ thread }) => thread().length);
  expect(answered).toHaveLength(10);
  expect(new Set(await states(answered.filter((preview) => preview !== managed)))).toEqual(new Set(['gone']));
  expect(await states([managed, stuck])).toEqual(['live', 'gone']);
  await plane.admin.delete(manager);
  expect(await scan()).toMatchObject({ code: 0, stderr: '' });
  expect(new Set(await states([...missed, managed]))).toEqual(new Set(['gone']));
  expect(managed.thread().at(-1)).toMatch(/^### Done.*closed by carol/s);
  expect([await stillOpen.state(), await plane.admin.get(ofAnIssue)]).toEqual(['live', ofAnIssue]);
  expect(await recordsOf(stuck)).toMatchObject([{ attempts: [{ consent: [], outcome: 'done' }] }]);
}, 400_000);

test("thirty pull requests that close at once are cleaned up once each, within GitHub's limits", async (context) => {
  const { open, github, repo, incidents } = await withPreviews(plane, context);
  const previews = await Promise.all(Array.from({ length: 30 }, () => open()));
  await github.settled();
  const before = github.requests.length;
  const deliveries = await github.withheld(() => previews.map(({ pull }) => repo.closePull('carol', pull)));
  await Promise.all([...deliveries, ...deliveries.slice(0, 3)].map((delivery) => github.deliver(delivery)));

  for (const preview of previews) {
    expect([await preview.state(), preview.thread()]).toEqual(['gone', [expect.stringMatching(/^### Done/)]]);
    expect(await recordsOf(preview)).toMatchObject([{ attempts: [{ outcome: 'done' }] }]);
  }
  const requests = github.requests.slice(before).filter((line) => line.includes('/repos/'));
  expect(requests.filter((line) => !/^GET|reactions$/.test(line))).toHaveLength(30);
  // Each takes about twenty, and a busy machine repeats reads that time out. A workflow's token has 1,000 in an hour.
  expect(requests.length).toBeLessThan(900);
  expect(incidents()).toEqual([]);
}, 400_000);
