import { request } from 'node:http';
import { describe, expect, test } from 'vitest';
import { startAws } from '../support/aws.ts';
import { startGitHub } from '../support/github/index.ts';
import { deployLambda, runAction, runUnstick, shipped, startServer, template } from '../support/hosts.ts';
import { startProxy } from '../support/proxy.ts';

const kubeconfig = JSON.stringify({
  'current-context': 'down',
  contexts: [{ name: 'down', context: { cluster: 'down' } }],
  clusters: [{ name: 'down', cluster: { server: 'https://127.0.0.1:1' } }],
});
const UNSTICK_CONFIG = 'clusters: { staging: { kubeconfig: { env: STAGING }, repositories: [acme/platform] } }';

/** Of its own for each test, with a command and some chatter that are yet to be delivered. */
async function setUp({ onTestFinished }, options) {
  const github = await startGitHub(options);
  const repo = github.repository();
  const pull = repo.openPull('alice');
  const say = async (body) => (await github.withheld(() => repo.comment('alice', pull, body)))[0];
  const [command, chatter] = [await say('/unstick help\n\nSent from my café'), await say('Looks good')];
  const aws = await startAws({
    'unstick/webhook-secret': github.env.WEBHOOK_SECRET,
    'unstick/private-key': github.env.PRIVATE_KEY,
    'unstick/config': UNSTICK_CONFIG,
  });
  onTestFinished(() => Promise.all([github.stop(), aws.stop()]));
  return {
    ...{ github, repo, aws, command, chatter },
    env: { ...github.env, UNSTICK_CONFIG, STAGING: kubeconfig },
    altered: { ...command, body: command.body.replace('help', 'scan') },
    unsigned: { ...command, headers: { 'x-github-event': command.name } },
    replies: () => repo.replies(pull),
  };
}

describe.concurrent('serve', () => {
  test.for([
    [{ WEBHOOK_SECRET: ' ' }, 'WEBHOOK_SECRET is not set'],
    [{ APP_ID: 'Iv1.abc' }, 'APP_ID should be a number'],
    [{ PRIVATE_KEY: '' }, 'PRIVATE_KEY is not set'],
    [{ UNSTICK_CONFIG: UNSTICK_CONFIG.replace('repositories', 'repos') }, 'clusters.staging.repos: unknown setting'],
    [{ STAGING: '' }, 'the variable STAGING is not set'],
    [{ STAGING: 'e30=' }, 'not its path or its base64'],
    [{ PORT: 'http' }, 'PORT should be a number'],
  ])('refuses to start with %j', async ([change, message], context) => {
    const { code, stderr } = await runUnstick(['serve'], { PORT: '0', ...(await setUp(context)).env, ...change });
    expect(stderr).toContain(message);
    expect(code).toBe(1);
  });

  test('answers before it works, and finishes that work on SIGTERM', async (context) => {
    const { github, env, command, replies } = await setUp(context, { latency: 400 });
    const server = await startServer(env);
    expect(await github.deliver(command, server.url)).toBe(202);
    expect(replies()).toEqual([]);
    expect(await server.stop()).toMatchObject({ code: 0, stderr: '' });
    expect(replies()).toHaveLength(1);
    expect(server.logs()).toContainEqual(expect.objectContaining({ level: 'info', delivery: command.id, ok: true }));
  });

  test('has a bare health endpoint, and acts on nothing but signed commands', async (context) => {
    const { github, env, chatter, altered, unsigned } = await setUp(context);
    const server = await startServer(env);
    context.onTestFinished(() => server.stop());
    expect(await (await fetch(new URL('/healthz', server.url))).text()).toBe('ok\n');
    expect((await fetch(new URL('/', server.url))).status).toBe(404);
    const statuses = await Promise.all([chatter, altered, unsigned].map((each) => github.deliver(each, server.url)));
    expect(statuses).toEqual([200, 401, 401]);
    const oversized = await new Promise((resolve) => {
      const sent = request(server.url, { method: 'POST', headers: { 'content-length': 2 ** 30 } }, (reply) => {
        resolve(reply.statusCode);
        sent.destroy();
      });
      sent.flushHeaders();
    });
    expect(oversized).toBe(413);
    expect(github.requests).toEqual([]);

    const second = await runUnstick(['serve'], { ...env, PORT: new URL(server.url).port });
    expect(second.stderr).toContain('EADDRINUSE');
  });
});

describe.concurrent('every way to GitHub names an API version and obeys HTTPS_PROXY:', () => {
  const ways = {
    async 'the server'({ github, env, command, replies }, variables) {
      const server = await startServer({ ...env, ...variables });
      await github.deliver(command, server.url);
      await server.stop();
      expect(replies()).toHaveLength(1);
    },
    async 'the Action'({ github, repo, command, replies }, variables) {
      const secrets = { STAGING_KUBECONFIG: kubeconfig, UNSTICK_SIGNING_KEY: 'k'.repeat(32) };
      await runAction(command, { github, repo, secrets, variables }).ended;
      expect(replies()).toHaveLength(1);
    },
    async history({ repo }, variables) {
      const env = { ...variables, GITHUB_TOKEN: repo.actionsToken() };
      expect(await runUnstick(['history', '--repo', repo.fullName], env)).toMatchObject({ code: 0, stderr: '' });
    },
    async doctor({ env }, variables) {
      expect((await runUnstick(['doctor'], { ...env, ...variables })).stdout).toContain('The App is installed');
    },
  };

  test.for([
    ['the server', '', '2026-03-10'],
    ['the Action', '', '2026-03-10'],
    ['history', '/api/v3', '2022-11-28'],
    ['doctor', '', '2026-03-10'],
  ])('%s', async ([way, path, version], context) => {
    const world = await setUp(context);
    // Only the proxy knows this name.
    const proxy = await startProxy({ 'github.invalid': world.github.url });
    context.onTestFinished(proxy.stop);
    await ways[way](world, { ...proxy.env, GITHUB_API_URL: `https://github.invalid${path}` });
    expect([new Set(proxy.seen), world.github.versions]).toEqual([new Set(['github.invalid:443']), new Set([version])]);
  });
});

test("the stand-in for GitHub refuses what GitHub's own description does not allow", async (context) => {
  const { github, repo } = await setUp(context);
  const { request } = github.as('alice');
  for (const [route, fields] of [
    ['GET /repos/{owner}/{repo}/issues', { state: 'shut' }],
    ['GET /repos/{owner}/{repo}/issues', { label: 'one' }],
    ['POST /repos/{owner}/{repo}/issues', { body: 'It has no title.' }],
    ['POST /repos/{owner}/{repo}/issues', { title: 'One', label: 'one' }],
    ['GET /repos/{owner}/{repo}/incidents', {}],
  ]) {
    await expect(request(route, { ...repo.where, ...fields })).rejects.toThrow('Not as GitHub describes it');
  }
  expect(github.departures.splice(0)).toHaveLength(5);
});

describe.concurrent('Lambda', () => {
  test('the receiver hands on signed commands only, and reads no secret but its own', async (context) => {
    const { github, aws, command, chatter, altered, unsigned, replies } = await setUp(context);
    const { receiver, worker } = deployLambda(aws, github.env);
    const answers = await Promise.all([chatter, altered, unsigned].map((each) => receiver(each)));
    expect(answers.map(({ result }) => result.statusCode)).toEqual([200, 401, 401]);
    expect(aws.invocations).toEqual([]);

    expect((await receiver(command, true)).result.statusCode).toBe(202);
    expect(aws.invocations).toMatchObject([{ name: 'the-worker' }]);
    expect(new Set(aws.secretsRead)).toEqual(new Set(['unstick/webhook-secret']));
    expect(github.requests).toEqual([]);
    expect(await worker(aws.invocations[0].event)).toMatchObject({ code: 0 });
    expect(replies()).toHaveLength(1);
  });

  test('the worker checks the signature again', async (context) => {
    const { github, aws, command, chatter } = await setUp(context);
    const { receiver, worker } = deployLambda(aws, github.env);
    await receiver(command);
    const { code, stderr } = await worker({ ...aws.invocations[0].event, signature: chatter.signature });
    expect(stderr).toContain('Bad signature');
    expect(code).toBe(1);
    expect(github.requests).toEqual([]);
  });

  test('a delivery that was not handed on fails, and only the log says why', async (context) => {
    const { github, aws, command } = await setUp(context);
    const { receiver } = deployLambda(aws, github.env);
    aws.invokeStatus = 429;
    expect(await receiver(command)).toMatchObject({
      result: { statusCode: 500 },
      stderr: expect.stringContaining('429'),
    });
    delete aws.secrets['unstick/webhook-secret'];
    const { result, stderr } = await receiver(command);
    expect(stderr).toContain('unstick/webhook-secret: ResourceNotFoundException');
    expect(result).toEqual({ statusCode: 500, body: expect.not.stringContaining('unstick/') });
  });

  test('each function names its own code, which is all that the AWS CLI packages', () => {
    const functions = Object.values(template.Resources).filter(({ Type }) => Type === 'AWS::Serverless::Function');
    expect(new Set(functions.map(({ Properties }) => Properties.CodeUri))).toEqual(new Set(['../dist']));
  });

  test('the template refers only to what it declares, and uses all of it', () => {
    const text = shipped('deploy/template.yaml');
    const used = [...text.matchAll(/(?:!Ref |!GetAtt |\$\{|!If\s+(?:- |\[)|Condition: )(?!AWS::)(\w+)/g)].map(
      ([, name]) => name,
    );
    const { Parameters, Conditions, Resources } = template;
    expect(Object.keys({ ...Parameters, ...Conditions, ...Resources })).toEqual(expect.arrayContaining(used));
    expect(used).toEqual(expect.arrayContaining(Object.keys({ ...Parameters, ...Conditions })));
    expect(text).not.toMatch(/(Resource|Action): "?\*/);
  });
});

describe.concurrent('the Action', () => {
  const secrets = { STAGING_KUBECONFIG: kubeconfig, UNSTICK_SIGNING_KEY: 'k'.repeat(32) };

  test('ignores what is not for it, with workflow commands switched off meanwhile', async (context) => {
    const { github, repo, chatter } = await setUp(context);
    const { code, stdout } = await runAction(chatter, { github, repo, secrets }).ended;
    expect(stdout).toMatch(/^::stop-commands::(\S+)\n.*"Ignored".*\n::\1::\n$/);
    expect([code, github.requests]).toEqual([0, []]);
  });

  test("refuses events that run a branch's workflow, and a missing signing key", async (context) => {
    const { github, repo, command } = await setUp(context);
    const review = await runAction({ ...command, name: 'pull_request_review' }, { github, repo, secrets }).ended;
    expect(review).toMatchObject({ code: 1, stderr: expect.stringContaining('does not run on pull_request_review') });
    const pull = await runAction({ ...command, trigger: 'pull_request' }, { github, repo, secrets }).ended;
    expect(pull).toMatchObject({ code: 1, stderr: expect.stringContaining('does not run on pull_request.') });
    const keyless = await runAction(command, { github, repo, secrets: {} }).ended;
    expect(keyless).toMatchObject({ code: 1, stderr: expect.stringContaining('UNSTICK_SIGNING_KEY is not set') });
    expect(github.requests).toEqual([]);
  });

  test('fails a scheduled scan of a cluster that is down', async (context) => {
    const { github, repo } = await setUp(context);
    const { code, stderr } = await runAction({ name: 'schedule', payload: {} }, { github, repo, secrets }).ended;
    expect(stderr).toContain('staging');
    expect([code, repo.state.issues.length]).toEqual([1, 1]);
  });
});
