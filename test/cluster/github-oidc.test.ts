import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { loadOperatorConfig, storedKubeconfig } from '../../src/config/operator.ts';
import { pluginEnvironment } from '../../src/kube/api/auth/credentials.ts';
import { createKube } from '../../src/kube/api/client.ts';
import { username } from '../../src/kube/api/cluster.ts';
import { connect } from '../../src/kube/api/connection.ts';
import { offered, target } from '../support/conversation.ts';
import { startGitHub } from '../support/github/index.ts';
import { runAction, runUnstick, scratch } from '../support/hosts.ts';
import { startIssuer } from '../support/oidc.ts';
import { exec, until } from '../support/processes.ts';
import { sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
const ACCOUNT = 'system:serviceaccount:unstick-system:unstick';
const WORKFLOW = 'acme/platform/.github/workflows/unstick.yml';
const claims = {
  repository: 'acme/platform',
  repository_id: '4711',
  workflow_ref: `${WORKFLOW}@refs/heads/trunk`,
  environment: 'unstick',
  run_id: '99',
};
const known = `echo '{"id":4711,"full_name":"acme/platform","default_branch":"trunk"}'`;

/** Runs init in a new checkout, with a script for gh. */
async function init(remote, gh, ...flags) {
  const dir = scratch();
  await exec('sh', ['-c', 'git init -q && git remote add origin "$1"', '-', remote], { cwd: dir });
  mkdirSync(join(dir, 'bin'));
  writeFileSync(join(dir, 'bin/gh'), `#!/bin/sh\n${gh}\n`, { mode: 0o700 });
  const env = { PATH: `${dir}/bin:${process.env.PATH}`, KUBECONFIG: plane.adminKubeconfig };
  const ended = await runUnstick(['init', '--github-oidc', ...flags], env, dir);
  return {
    ...ended,
    authentication: parse(/^apiVersion: apiserver.*?\n\n/ms.exec(ended.stdout)?.[0] ?? ''),
    workflow: () => readFileSync(join(dir, '.github/workflows/unstick.yml'), 'utf8'),
  };
}

let issuer, printed, source, unbound;
const scan = (job, settings = {}) => {
  const githubOidc = { server: plane.server, ca: { env: 'CA' }, ...settings };
  const clusters = { staging: { kubeconfig: { githubOidc }, repositories: ['acme/platform'] } };
  return runUnstick(['scan', '--all-clusters'], {
    ...job.env,
    CA: plane.tls.ca,
    UNSTICK_CONFIG: stringify({ clusters }),
  });
};
const told = ({ stdout, stderr }) => `${stdout}${stderr}`.replace(/\s+/g, ' ');

beforeAll(async () => {
  [issuer, printed] = await Promise.all([startIssuer(), init('git@github.com:Acme/Platform.git', known)]);
  source = { kind: 'github-oidc', server: plane.server, ca: plane.tls.ca };
  // All is as printed, but for who signs the tokens.
  const file = join(plane.dir, 'authentication.yaml');
  const configuration = structuredClone(printed.authentication);
  Object.assign(configuration.jwt[0].issuer, { url: issuer.url, certificateAuthority: issuer.ca });
  writeFileSync(file, stringify(configuration));
  await plane.restartApiServer([`--authentication-config=${file}`]);
  await until(async () => {
    unbound = told(await scan(issuer.startJob(claims)));
    return !unbound.includes('does not accept');
  });
  const env = { KUBECONFIG: plane.adminKubeconfig, KUBECACHEDIR: plane.dir, PATH: `${plane.bin}:${process.env.PATH}` };
  const applied = await exec('sh', ['-ec', /^kubectl apply.*?^END$/ms.exec(printed.stdout)[0]], { env });
  expect(applied.code, applied.stderr).toBe(0);
  await until(async () => (await scan(issuer.startJob(claims))).code === 0);
});
afterAll(() => issuer.stop());

test.concurrent('the workflow that init writes deletes with no stored credential, and shows no token', async (context) => {
  const [github, stuck] = await Promise.all([startGitHub(), target(plane)]);
  context.onTestFinished(github.stop);
  const workflow = printed.workflow();
  expect(parse(workflow).permissions['id-token']).toBe('write');
  expect(workflow + printed.stdout).not.toContain('STAGING_KUBECONFIG');
  const repo = github.repository();
  const pull = repo.openPull('alice');
  const job = issuer.startJob(claims);
  const settings = { github, repo, workflow, secrets: { UNSTICK_SIGNING_KEY: 'k'.repeat(32) }, variables: job.env };
  const seen = [];
  async function say(login, body) {
    const [delivery] = await github.withheld(() => repo.comment(login, pull, body));
    seen.push(await runAction(delivery, settings).ended);
    return repo.replies(pull).at(-1).body;
  }
  expect(await say('bob', offered(await say('alice', `/unstick ${stuck.words}`)))).toContain('Done');
  expect(await stuck.isGone()).toBe(true);
  job.claims = { ...claims, environment: 'other' };
  expect(await say('alice', `/unstick ns ${stuck.home}`)).toContain('environment `other`');
  job.fault = 500;
  expect(await say('alice', `/unstick ns ${stuck.home}`)).toContain('answered 500');
  const everything = JSON.stringify([seen, repo.replies(pull), repo.state.issues]);
  for (const secret of ['hunter2', ...job.tokens.flatMap((token) => token.split('.').slice(1))])
    expect(everything).not.toContain(secret);
});

test.concurrent.for([
  { repository: 'acme/other' },
  { repository_id: '4712' },
  { workflow_ref: `${WORKFLOW}@refs/heads/feature` },
  { workflow_ref: 'acme/platform/.github/workflows/ci.yml@refs/heads/trunk' },
  { environment: 'production' },
  { environment: undefined },
  { aud: 'https://another-cluster.example' },
  { exp: 1_000_000_000 },
])('the API server refuses a token with %o', async (wrong) => {
  const connection = await connect(source, issuer.startJob({ ...claims, ...wrong }).env);
  const refusal = await username(createKube(connection)).catch((error) => error);
  await connection.transport.close();
  expect(refusal.status).toBe(401);
});

test.concurrent("by itself, the job's token may only act as unstick", async () => {
  const job = issuer.startJob(claims);
  await (await connect(source, job.env)).transport.close();
  const own = ['--kubeconfig', plane.kubeconfigFor({ token: job.tokens[0] })];
  const lists = async (...as) => (await plane.kubectl([...own, ...as, 'get', 'secrets', '-A'])).code === 0;
  const others = [
    ['--as', `${ACCOUNT}-2`],
    ['--as', 'system:admin'],
    ['--as', ACCOUNT, '--as-group', 'system:masters'],
    [],
  ];
  expect(await Promise.all(others.map((as) => lists(...as)))).toEqual([false, false, false, false]);
  expect(await lists('--as', ACCOUNT)).toBe(true);
});

test.concurrent('a connection outlives its first token, and a renewal that fails', async ({ onTestFinished }) => {
  const job = issuer.startJob(claims, 13);
  const connection = await connect(source, job.env);
  onTestFinished(() => connection.transport.close());
  const kube = createKube(connection);
  job.fault = 503;
  await sleep(6600);
  expect(await username(kube)).toBe(ACCOUNT);
  expect(job.tokens).toHaveLength(1);
  job.fault = undefined;
  await sleep(7000);
  expect(await Promise.all([username(kube), username(kube)])).toEqual([ACCOUNT, ACCOUNT]);
  expect(job.tokens).toHaveLength(2);
  expect((await connection.headers()).authorization).toBe(`Bearer ${job.tokens[1]}`);
});

test.concurrent('each slip in the set-up is named, with its cure', async () => {
  expect(unbound).toContain('Apply the Role and RoleBinding');
  expect(told(await scan({ env: { GITHUB_ACTIONS: 'true' } }))).toContain('id-token: write');
  expect(told(await scan({}))).toContain('only in a GitHub Actions job');
  expect(told(await scan(issuer.startJob(claims), { audience: 'mine' }))).toMatch(/aud .?mine/);
  expect(told(await scan({}, { server: 'http://127.0.0.1:1' }))).toContain('githubOidc');
});

test.concurrent('init trusts the right issuer, and nobody where it could not ask GitHub', async () => {
  const issuerOf = ({ authentication }) => authentication.jwt[0].issuer.url;
  const [own, hosted, unknown, piped] = await Promise.all([
    init('ssh://git@git.acme.example:2222/acme/platform.git', known),
    init('https://acme.ghe.com/acme/platform', known),
    init('https://stranger.example/acme/platform.git', 'exit 1'),
    init('https://github.com/acme/platform', 'exit 1', '--rbac'),
  ]);
  expect([printed, own, hosted, unknown].map(issuerOf)).toEqual([
    'https://token.actions.githubusercontent.com',
    'https://git.acme.example/_services/token',
    'https://token.actions.acme.ghe.com',
    'https://token.actions.githubusercontent.com',
  ]);
  expect(unknown.stdout).toMatch(/gh auth login.*requiredValue: "REPOSITORY_ID"/s);
  expect(piped).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('default branch') });
});

test("another cluster's plugin cannot ask for the job's token", async () => {
  const env = { A: 'a kubeconfig', ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'hunter2' };
  async function pluginGets(b) {
    const entry = (kubeconfig) => ({ kubeconfig, repositories: ['acme/platform'] });
    const UNSTICK_CONFIG = stringify({ clusters: { a: entry({ env: 'A' }), b: entry(b) } });
    const stored = await storedKubeconfig(await loadOperatorConfig({ UNSTICK_CONFIG }), 'a', env);
    return pluginEnvironment(stored, env).ACTIONS_ID_TOKEN_REQUEST_TOKEN;
  }
  expect([await pluginGets({ githubOidc: { server: plane.server } }), await pluginGets({ env: 'B' })]).toEqual([
    undefined,
    'hunter2',
  ]);
});
