import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { NEEDED } from '../../src/github/check-app.ts';
import { startAws } from '../support/aws.ts';
import { conversation, shown, target } from '../support/conversation.ts';
import { helmRelease } from '../support/helm.ts';
import { deployLambda, runAction, runUnstick, startServer } from '../support/hosts.ts';
import { configMap, crd, deployment, kettle, manifest, namespace, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { bind, boundVolume, kettleNamespace, makeReady, operator } from '../support/states.ts';

const plane = sharedPlane();
const groups = {
  Kustomization: 'kustomize.toolkit.fluxcd.io',
  HelmRelease: 'helm.toolkit.fluxcd.io',
  Application: 'argoproj.io',
};
beforeAll(() =>
  createAll(
    plane,
    Object.entries(groups).map(([kind, name]) => crd(name, kind)),
  ),
);
const policy = { clusters: { staging: { paths: ['cluster/**'] } } };
const asFile = ({ apiVersion, kind, metadata: { name, namespace } }) =>
  JSON.stringify({ apiVersion, kind, metadata: { name, namespace } });

/** An operator that no catalogue knows, and three of its objects in two other namespaces. */
async function operatorInUse() {
  const home = uniqueName();
  const [group, east, west] = [`${home}.example.test`, `${home}-east`, `${home}-west`];
  await createAll(
    plane,
    [home, east, west].map((name) => namespace(name)),
    crd(group),
  );
  const workload = await operator(plane, { group, namespace: home, name: 'brewer' });
  const held = await createAll(
    plane,
    kettle(group, east, 'one'),
    kettle(group, east, 'two'),
    kettle(group, west, 'one'),
  );
  const headline = `This removes the operator Deployment ${home}/brewer while 3 Kettles in 2 namespaces still need it`;
  const files = {
    'cluster/kustomization.yaml': 'resources: [brewer]',
    'cluster/brewer/kustomization.yaml': `namespace: ${home}\nresources: [deployment.yaml]`,
    'cluster/brewer/deployment.yaml': asFile({ ...workload, metadata: { name: 'brewer' } }),
  };
  return {
    home,
    group,
    east,
    workload,
    held,
    headline,
    files,
    dropped: { 'cluster/kustomization.yaml': 'resources: []' },
  };
}

/** A repository with a file for each object, and the means to open a pull request that deletes them. */
async function removing(context, objects, options = {}) {
  const files = Object.fromEntries(objects.map((object, at) => [`cluster/${at}.yaml`, asFile(object)]));
  const world = await conversation(plane, context, { files, policy, ...options });
  const changes = Object.fromEntries(Object.keys(files).map((path) => [path, null]));
  async function open(login = 'alice') {
    const number = world.repo.openPull(login, changes);
    await world.github.settled();
    return number;
  }
  return { ...world, changes, open };
}

function reportOn(repo, number) {
  expect(repo.checks(number)).toHaveLength(1);
  const [{ conclusion, output }] = repo.checks(number);
  return `${conclusion}: ${output.title}\n${shown(output.summary)}`;
}

describe.concurrent('the check on a pull request that removes an operator', () => {
  const config = (kubeconfig) => `clusters: { staging: { kubeconfig: ${kubeconfig}, repositories: [acme/platform] } }`;
  const kubeconfig = () => readFileSync(plane.kubeconfig, 'utf8');
  const hosts = {
    async server({ github, env }, delivery) {
      const server = await startServer(env);
      await github.deliver(delivery, server.url);
      await until(() => server.logs().find(({ msg }) => msg === 'Handled'));
      return server.stop();
    },
    async lambda({ github }, delivery, { onTestFinished }) {
      const aws = await startAws({
        'unstick/webhook-secret': github.env.WEBHOOK_SECRET,
        'unstick/private-key': github.env.PRIVATE_KEY,
        'unstick/config': config('{ awsSecret: unstick/staging }'),
        'unstick/staging': kubeconfig(),
      });
      onTestFinished(aws.stop);
      const { receiver, worker } = deployLambda(aws, github.env);
      await receiver(delivery);
      return worker(aws.invocations.pop().event);
    },
    action({ github, repo }, delivery) {
      const secrets = { STAGING_KUBECONFIG: kubeconfig(), UNSTICK_SIGNING_KEY: 'k'.repeat(32) };
      return runAction(delivery, { github, repo, secrets }).ended;
    },
  };

  test.for(Object.keys(hosts))('names what still needs it, on the %s', async (host, context) => {
    const { files, dropped, headline, held, workload } = await operatorInUse();
    const world = await conversation(plane, context, { files, policy });
    const [delivery] = await world.github.withheld(() => world.repo.openPull('alice', dropped));
    expect(await hosts[host](world, delivery, context)).toMatchObject({ code: 0, stderr: '' });

    const report = reportOn(world.repo, delivery.payload.number);
    expect(report.split('\n')[0]).toBe(`neutral: ${headline}`);
    expect(report).toMatch(
      /will hang.*stops 1 running pod.*will leak.*1\. Delete 3 Kettles.*2\. Delete Deployment brewer/s,
    );
    await expectUntouched(plane, ...held);
    expect((await plane.admin.get(workload)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('is linked from an incident after the merge, and only then', async (context) => {
    const { files, dropped, workload, east, headline } = await operatorInUse();
    const { github, repo, say, incidents, env } = await conversation(plane, context, { files, policy });
    const [unmerged, pull] = [repo.openPull('alice', dropped), repo.openPull('alice', dropped)];
    await github.settled();
    repo.closePull('alice', unmerged);
    repo.merge(pull);
    const about = (name) => incidents().find(({ title }) => title.includes(name)).body;
    const link = `It follows a removal that was merged: #${pull}.`;

    const plan = shown(await say('alice', '/unstick', pull));
    expect(plan).toMatch(/^### Plan \w+ for Deployment \S*brewer/);
    expect(plan).toContain(headline);
    expect(about('brewer')).toContain(link);
    const other = await target(plane, ['other.example.test/hold']);
    await say('alice', `/unstick ${other.words}`);
    expect(about(other.home)).not.toContain('follows a removal');

    await plane.admin.delete(workload);
    await plane.admin.delete(namespace(east));
    await until(async () =>
      (await plane.admin.list(`${workload.metadata.namespace}.example.test/v1`, 'Kettle', east)).every(
        ({ metadata }) => metadata.deletionTimestamp,
      ),
    );
    await runUnstick(['scan', '--open-issues', '--repo', repo.fullName], { ...env, GITHUB_TOKEN: repo.actionsToken() });
    expect(about(east)).toContain(link);
  });

  test('names a catalogued one in a Helm release, and takes no neighbour for it', async (context) => {
    const release = await helmRelease(plane, 4);
    const { name } = release;
    await release.install([deployment(undefined, 'keda-operator', 1, { serviceAccountName: 'keda-operator' })]);
    await bind(plane, {
      role: name,
      rules: [{ apiGroups: ['keda.sh'], resources: ['*'], verbs: ['*'] }],
      subject: { kind: 'ServiceAccount', name: 'keda-operator', namespace: name },
    });
    await makeReady(plane, name, 'keda-operator');
    const [, , owner, neighbour] = await createAll(
      plane,
      crd('keda.sh', 'ScaledObject'),
      manifest('keda.sh/v1', 'ScaledObject', { namespace: 'default', name, finalizers: ['finalizer.keda.sh'] }),
      manifest(
        `${groups.HelmRelease}/v1`,
        'HelmRelease',
        { namespace: name, name, finalizers: ['finalizers.fluxcd.io'] },
        { spec: {} },
      ),
      deployment(name, 'keda-dashboard'),
    );
    const [keda, other] = await Promise.all(
      [owner, neighbour].map(async (object) => {
        const { repo, open } = await removing(context, [object]);
        return reportOn(repo, await open());
      }),
    );
    expect(keda).toContain(
      `the KEDA operator (Deployment ${name}/keda-operator) while 1 ScaledObject in default still needs it`,
    );
    expect(keda).not.toMatch(/^- Release/m);
    expect(other).toMatch(/^success: /);
  });

  test('follows the inventory of a Kustomization, the release of a HelmRelease and an Application', async (context) => {
    const { home, group, headline, workload } = await operatorInUse();
    const deployer = (kind, name, finalizers, rest) =>
      manifest(`${groups[kind]}/v1`, kind, { namespace: home, name, finalizers }, rest);
    const entries = [
      `${home}_brewer_apps_Deployment`,
      `_kettles.${group}_apiextensions.k8s.io_CustomResourceDefinition`,
    ].map((id) => ({ id }));
    const status = { resources: [{ group: 'apps', kind: 'Deployment', namespace: home, name: 'brewer' }] };
    const marks = (kind, name) => ({ [`${groups[kind]}/name`]: name, [`${groups[kind]}/namespace`]: home });
    const labels = marks('Kustomization', 'all');
    await plane.admin.patch(crd(group), { metadata: { labels } });
    await plane.admin.patch(workload, { metadata: { labels: { ...labels, ...marks('HelmRelease', 'chart') } } });
    const deployers = await createAll(
      plane,
      deployer('Kustomization', 'all', ['finalizers.fluxcd.io'], {
        spec: { prune: true },
        status: { inventory: { entries } },
      }),
      deployer('HelmRelease', 'chart', ['finalizers.fluxcd.io'], { spec: {} }),
      deployer('Application', 'app', ['resources-finalizer.argocd.argoproj.io'], { status }),
      deployer('Application', 'lax', [], { status }),
    );
    const [flux, helm, argo, lax] = await Promise.all(
      deployers.map(async (object) => {
        const { repo, open } = await removing(context, [object]);
        return reportOn(repo, await open());
      }),
    );
    for (const report of [flux, helm, argo]) expect(report).toContain(headline);
    expect(flux).toMatch(/^neutral: Merging deletes 1 CRD .* and with that 3 Kettles/);
    expect(flux).toMatch(/also deletes Kettle .* will hang if the operator stops first/);
    expect(lax).toMatch(/^neutral: Merging deletes 1 object .*brewer in place: it has no finalizer that prunes/s);
  });
});

describe.concurrent('the check on a pull request', () => {
  test('says what hangs and what data goes with a namespace, and what is never pruned', async (context) => {
    const { name, group } = await kettleNamespace(plane);
    await boundVolume(plane, name, 'Delete');
    const annotations = { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' };
    const kept = await plane.admin.create(namespace(uniqueName(), { annotations }));
    const { repo, open } = await removing(context, [namespace(name), kept]);
    const report = reportOn(repo, await open());
    expect(report).toMatch(/^neutral: Merging destroys the data of .*objects on staging, and something will hang/s);
    expect(report).toContain(`will be held by ${group}/drain`);
    expect(report).toContain('The data on 1 volume is destroyed');
    expect(report).toContain(`${kept.metadata.name} stays: it asks not to be pruned`);
  });

  test('follows each push, and neither a stale nor a repeated delivery', async (context) => {
    const { object, home } = await target(plane);
    const { github, repo, changes, open } = await removing(context, [object, configMap(home, 'absent')]);
    const pull = await open();
    expect(reportOn(repo, pull)).toMatch(/^success: Merging deletes 1 object on staging\n/);
    expect(repo.issue(pull).labels).toEqual(['unstick:removal']);

    const [stale] = await github.withheld(() => repo.pushToPull('alice', pull, changes));
    const [fresh] = await github.withheld(() => repo.pushToPull('alice', pull, { 'cluster/1.yaml': null }));
    for (const delivery of [fresh, stale, fresh]) {
      await github.deliver(delivery);
      // A run that is not listed yet would get a twin in place of an update.
      github.catchUp();
    }
    expect(reportOn(repo, pull)).toMatch(/^success: Merging deletes nothing/);
    expect(repo.issue(pull).labels).toEqual([]);

    repo.pushToPull('alice', pull, { 'cluster/new.yaml': asFile(configMap(home, 'new')), 'README.md': 'Hello' });
    await github.settled();
    expect(reportOn(repo, pull)).toMatch(/^success: Merging deletes nothing on staging/);
    expect(repo.replies(pull)).toEqual([]);
    expect(repo.state.checkRuns.filter(({ external_id }) => external_id === `pull-${pull}`)).toHaveLength(3);
  });

  test('shows the cluster only if the author and whoever pushed may ask for a plan', async (context) => {
    const { object } = await target(plane);
    const options = { private: false, cluster: { allowPublicRepositories: true } };
    const { github, repo, changes, open, deploy } = await removing(context, [object], {
      ...options,
      policy: { ...policy, requesters: { users: ['alice'] }, check: { bots: ['Dependabot[bot]'] } },
    });
    const withheld = (login) => new RegExp(`^neutral: .* was not checked\n[^\n]*${login} may not ask[^\n]*$`);
    for (const login of ['stranger', 'bob', 'renovate[bot]']) {
      expect(reportOn(repo, await open(login))).toMatch(withheld(login.replace('[', '\\[')));
    }
    expect(reportOn(repo, await open('dependabot[bot]'))).toContain('settings');
    const pull = await open();
    expect(reportOn(repo, pull)).toContain('settings');
    repo.pushToPull('stranger', pull, changes);
    await github.settled();
    expect(reportOn(repo, pull)).toMatch(withheld('stranger'));

    await deploy();
    expect(repo.checks(await open())).toEqual([]);
  });

  test('costs few requests however many files change, and leaves the last ones to commands', async (context) => {
    const { object } = await target(plane);
    const { github, repo, changes } = await removing(context, [object]);
    const many = Object.fromEntries(Array.from({ length: 400 }, (_, at) => [`other/${at}.yaml`, 'a: 1']));
    await github.settled();
    async function costOf(left) {
      const start = github.requests.length;
      github.quota.left = left;
      const pull = repo.openPull('alice', { ...changes, ...many });
      repo.push({ 'README.md': `${left}` });
      await github.settled();
      return [github.requests.length - start, repo.checks(pull)[0]?.output.title];
    }
    const [requests, title] = await costOf(1000);
    expect([requests < 15, title]).toEqual([true, 'Merging deletes 1 object on staging']);
    expect(await costOf(150)).toEqual([4, 'unstick could not tell what merging will do']);
    expect(await costOf(50)).toEqual([3, undefined]);
  });

  test('is not green for a change that the archive leaves out', async (context) => {
    const { object } = await target(plane);
    const { repo, open } = await removing(context, [object]);
    repo.push({ '.gitattributes': 'cluster/0.yaml export-ignore', 'cluster/README.md': 'Hello' });
    expect(reportOn(repo, await open())).toMatch(/^neutral: .*archive does not show the change to cluster\/0.yaml/s);
  });

  test('runs again on Re-run and for a new base', async (context) => {
    const { object } = await target(plane);
    const { github, repo, open } = await removing(context, [object]);
    const pull = await open();
    async function after(action) {
      github.catchUp();
      await action();
      await github.settled();
      return reportOn(repo, pull).split('\n')[0];
    }
    const rerun = (name) => () => repo.rerun('bob', repo.checks(pull)[0], name);
    await plane.admin.delete(object);
    expect(await after(rerun('check_run'))).toBe('success: Merging deletes nothing on staging');
    await plane.admin.create(configMap(object.metadata.namespace, 'settings'));
    expect(await after(rerun('check_suite'))).toBe('success: Merging deletes 1 object on staging');
    repo.push({ 'cluster/0.yaml': null, 'cluster/README.md': 'Hello' }, 'next');
    expect(await after(() => repo.changeBase('alice', pull, 'next'))).toBe(
      'success: Merging deletes nothing on staging',
    );
  });

  test('blocks until a second person accepts what it found for that commit', async (context) => {
    const { home } = await target(plane);
    const { claim } = await boundVolume(plane, home, 'Delete');
    const later = { ...claim, metadata: { namespace: home, name: 'data-later' } };
    const { github, repo, open, say, changes } = await removing(context, [claim, later], {
      policy: { ...policy, approvers: { users: ['alice', 'bob', 'carol'] }, check: { block: true } },
      people: { alice: 'write', bob: 'write', carol: 'write', dave: 'write' },
      gitHub: { lag: 0 },
    });
    const pull = await open();
    const commit = () => repo.issue(pull).pull.head.slice(0, 7);
    const first = commit();
    expect(reportOn(repo, pull)).toMatch(
      new RegExp(`^failure: Merging destroys the data.*/unstick accept ${first}`, 's'),
    );
    repo.pushToPull('carol', pull, changes);
    await github.settled();
    for (const login of ['alice', 'carol'])
      expect(await say(login, '/unstick accept', pull)).toContain('somebody else');
    expect(await say('dave', '/unstick accept', pull)).toContain('may not approve');
    expect(await say('bob', `/unstick accept ${first}`, pull)).toContain('is not the last commit');
    expect(reportOn(repo, pull)).toMatch(/^failure: /);

    expect(shown(await say('bob', ` /unstick Accept ${commit().toUpperCase()}`, pull))).toContain(
      `bob accepts what the check has found for commit ${commit()}`,
    );
    async function rerun() {
      repo.rerun('bob', repo.checks(pull)[0]);
      await github.settled();
      return reportOn(repo, pull);
    }
    expect(reportOn(repo, pull)).toMatch(/^neutral: Accepted by bob: Merging destroys/);
    expect(await rerun()).toMatch(/^neutral: Accepted by bob: /);
    await boundVolume(plane, home, 'Delete', '-later');
    expect(await rerun()).toMatch(/^failure: .*data-later/);

    repo.checks(pull)[0].output.text = repo.state.checkRuns.find(({ head_sha }) =>
      head_sha.startsWith(first),
    ).output.text;
    expect(await say('carol', '/unstick accept', pull)).toContain('has no check');
  });

  test('is neutral when the cluster cannot be read, or not in time', async (context) => {
    const { object } = await target(plane);
    const { repo, open, deploy } = await removing(context, [object], { settings: { deadline: Date.now } });
    expect(reportOn(repo, await open())).toMatch(/^neutral: unstick could not tell.*took too long/s);
    await deploy({ kubeconfig: { file: `${plane.kubeconfig}.absent` } });
    expect(reportOn(repo, await open())).toMatch(/^neutral: unstick could not tell/);
  });

  test.for([
    ['without paths', { policy: {} }],
    ['by an App without the permission', { gitHub: { permissions: NEEDED.permissions } }],
  ])('is not made %s, and commands work as before', async ([, options], context) => {
    const { object, words } = await target(plane);
    const { repo, open, say, logs, incidents } = await removing(context, [object], options);
    expect(await say('alice', `/unstick ${words}`, await open())).toContain('/unstick approve');
    expect(incidents()).toHaveLength(1);
    expect(repo.state.checkRuns).toEqual([]);
    expect(logs.filter((line) => JSON.parse(line).level >= 40)).toEqual([]);
  });
});
