import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startAws } from '../support/aws.ts';
import { binaries } from '../support/binaries.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { startGitHub } from '../support/github/index.ts';
import { deployLambda, runAction, runUnstick, startServer } from '../support/hosts.ts';
import { until } from '../support/processes.ts';
import { kettleNamespace, keysOf, operator, operatorGone } from '../support/states.ts';

let plane;
const nodes = {};
beforeAll(async () => {
  for (const version of [20, 24]) nodes[version] = join(await binaries(`node${version}`), 'node');
  plane = await startControlPlane();
}, 600_000);
afterAll(() => plane.stop());

const config = (kubeconfig, more = '') =>
  `clusters: { staging: { kubeconfig: ${kubeconfig}, repositories: [acme/platform], ${more} } }`;

/** One GitHub with one pull request, and what each host needs to serve it. */
async function setUp({ onTestFinished }, stuckAfter = '0s') {
  const github = await startGitHub();
  const repo = github.repository();
  const pull = repo.openPull('alice');
  const kubeconfig = readFileSync(plane.kubeconfig, 'utf8');
  const aws = await startAws({
    'unstick/webhook-secret': `${github.env.WEBHOOK_SECRET}\n`,
    'unstick/private-key': github.env.PRIVATE_KEY,
    'unstick/config': config('{ awsSecret: unstick/staging }', `stuckAfter: ${stuckAfter}`),
    'unstick/staging': kubeconfig,
  });
  onTestFinished(() => Promise.all([github.stop(), aws.stop()]));
  const secrets = { STAGING_KUBECONFIG: kubeconfig, UNSTICK_SIGNING_KEY: 'k'.repeat(32) };
  const thread = () =>
    repo
      .replies(pull)
      .map(({ body }) => body)
      .join('\n');
  return {
    ...{ github, repo, aws, thread },
    serverEnv: { ...github.env, UNSTICK_CONFIG: config(`{ file: ${plane.kubeconfig} }`, `stuckAfter: ${stuckAfter}`) },
    action: { github, repo, secrets, extraConfig: `    stuckAfter: ${stuckAfter}\n` },
    say: async (login, body) => (await github.withheld(() => repo.comment(login, pull, body)))[0],
    approval: () => `/unstick approve ${/\/unstick approve ([0-9a-f]{8})/.exec(thread())[1]}`,
  };
}

/** Each handles one delivery in processes of its own, and resolves to their output. */
const hosts = {
  async server({ github, serverEnv }, delivery, node) {
    const server = await startServer(serverEnv, node);
    expect(await github.deliver(delivery, server.url)).toBe(202);
    await until(() => server.logs().find(({ msg }) => msg === 'Handled'));
    return server.stop();
  },
  async lambda({ github, aws }, delivery, node, seconds) {
    const { receiver, worker } = deployLambda(aws, github.env, node);
    expect((await receiver(delivery)).result.statusCode).toBe(202);
    return worker(aws.invocations.pop().event, seconds);
  },
  action: ({ action }, delivery, node) => runAction(delivery, { ...action, node }).ended,
};

const everyHost = Object.keys(hosts).flatMap((host) => [20, 24].map((version) => [host, version]));

// This comes first, since the later tests leave hazards in the cluster.
describe('doctor', () => {
  test.concurrent('finds nothing to fix in a good installation', async (context) => {
    const { code, stdout } = await runUnstick(['doctor'], (await setUp(context)).serverEnv);
    expect(stdout).toMatch(/Configuration.*Cluster staging.*GitHub App.*Nothing to fix/s);
    expect(code).toBe(0);
  });

  test.concurrent('reports every fault at once, each with its fix', async ({ onTestFinished }) => {
    const github = await startGitHub({ permissions: { metadata: 'read', issues: 'read' } });
    onTestFinished(() => github.stop());
    github.repository();
    const cluster = (file, more) => ({ kubeconfig: { file }, repositories: ['acme/platform'], ...more });
    const clusters = {
      lost: cluster('/absent/kubeconfig', { allow: ['etcd'] }),
      down: cluster(plane.kubeconfigFor(plane.user, { server: 'https://127.0.0.1:1' })),
      weak: cluster(plane.kubeconfigFor(await plane.certificateUser('CN=nobody'))),
    };
    const { code, stdout } = await runUnstick(['doctor'], {
      ...github.env,
      UNSTICK_CONFIG: JSON.stringify({ clusters }),
    });
    expect(stdout).toMatch(/FIX +lost allows etcd steps/);
    expect(stdout).toMatch(/Cluster lost\n +FIX .*no such file/);
    expect(stdout).toMatch(/Cluster down\n +FIX /);
    expect(stdout).toMatch(/Cluster weak\n( +ok.*\n)* +FIX /);
    expect(stdout).toMatch(/GitHub App\n( +ok.*\n)* +FIX .*issues/);
    expect(code).toBe(1);
  });

  test.concurrent("checks the caller's own cluster when nothing is configured", async () => {
    const { code, stdout } = await runUnstick(['doctor'], { KUBECONFIG: plane.kubeconfig });
    expect(stdout).toMatch(/^Your cluster.*Nothing to fix/s);
    expect(code).toBe(0);
  });
});

describe.concurrent('the main job, with request and approval in different processes', () => {
  test.for(everyHost)('runs on the %s under Node %i', async ([host, version], context) => {
    const [world, stuck] = await Promise.all([setUp(context), operatorGone(plane)]);
    const handle = async (login, body) => hosts[host](world, await world.say(login, body), nodes[version]);

    const planning = await handle('alice', `/unstick ns ${stuck.name}`);
    expect(world.thread()).toContain(`${stuck.group}/drain`);
    expect(await plane.admin.get(stuck.one)).toBeDefined();
    const running = await handle('bob', world.approval());

    expect(await keysOf(plane, stuck.name)).toEqual([]);
    expect(await plane.admin.get(stuck.bystander)).toEqual(stuck.bystander);
    expect(world.thread()).toContain('Done in');
    for (const { code, stdout, stderr } of [planning, running]) {
      expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
      expect(stdout).toContain('"ok":true');
      expect(stdout).not.toMatch(new RegExp(`${plane.user.token}|PRIVATE KEY|ghs_|${world.github.env.WEBHOOK_SECRET}`));
    }
  });
});

describe.concurrent('a run that cannot finish in time', () => {
  /** Plans a deletion whose controller looks alive, so that its run can only wait. Resolves to the approval. */
  async function endlessRun(world, host) {
    const { name, group, neighbour, one: held } = await kettleNamespace(plane);
    await operator(plane, { group, namespace: neighbour, name: 'brewer' });
    await hosts[host](world, await world.say('alice', `/unstick kettles.${group} one -n ${name}`));
    const begun = () => until(async () => (await plane.admin.get(held)).metadata.deletionTimestamp);
    return { delivery: await world.say('bob', `${world.approval()} --delete`), begun };
  }
  const saysHowToGoOn = (world) => {
    expect(world.repo.replies(1).at(-1).body).toMatch(/^### (Interrupted|Stopped|Timed out)/);
    expect(world.thread().split(world.approval()).length).toBeGreaterThan(2);
  };

  test('is stopped and reported when the server gets SIGTERM', async (context) => {
    const world = await setUp(context, '1h');
    const { delivery, begun } = await endlessRun(world, 'server');
    const server = await startServer(world.serverEnv);
    expect(await world.github.deliver(delivery, server.url)).toBe(202);
    await begun();
    expect(await server.stop()).toMatchObject({ code: 0 });
    saysHowToGoOn(world);
  });

  test('is stopped and reported when the workflow is cancelled', async (context) => {
    const world = await setUp(context, '1h');
    const { delivery, begun } = await endlessRun(world, 'action');
    const { child, ended } = runAction(delivery, world.action);
    await begun();
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 0 });
    saysHowToGoOn(world);
  });

  test("is stopped and reported before Lambda's deadline", async (context) => {
    const world = await setUp(context, '1h');
    const { delivery } = await endlessRun(world, 'lambda');
    expect(await hosts.lambda(world, delivery, undefined, 65)).toMatchObject({ code: 0 });
    saysHowToGoOn(world);
  });
});

test.concurrent("the Action's schedule opens an incident and the dashboard once", async (context) => {
  const [{ repo, action }, stuck] = await Promise.all([setUp(context), operatorGone(plane)]);
  for (const name of ['schedule', 'workflow_dispatch']) {
    expect(await runAction({ name, payload: {} }, action).ended).toMatchObject({ code: 0, stderr: '' });
    expect(repo.state.issues.filter(({ body }) => body?.includes(`${stuck.group}/drain`))).toMatchObject([
      { labels: expect.arrayContaining(['unstick:incident']) },
      { labels: ['unstick:dashboard'] },
    ]);
  }
});
