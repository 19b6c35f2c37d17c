import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { readAwsSecret } from '../../src/net/aws.ts';
import { issuedKeys, startAws } from '../support/aws.ts';
import { deployLambda, runUnstick, scratch } from '../support/hosts.ts';
import { startProxy } from '../support/proxy.ts';

const role = 'arn:aws:iam::111122223333:role/ops';
const UNSTICK_CONFIG =
  'clusters: { staging: { kubeconfig: { awsSecret: unstick/staging }, repositories: [acme/platform] } }';
const staticKeys = (id) => `aws_access_key_id = ${id}\naws_secret_access_key = madeup\naws_session_token = a/b+c=\n`;
const sso = `[profile work]\nsso_session = corp\nsso_account_id = 111122223333\nsso_role_name = ops\nregion = eu-west-1
[sso-session corp]\nsso_region = us-east-2\nsso_start_url = https://start.invalid\n`;

/**
 * A machine whose only way to AWS is a proxy, which refuses the metadata and container endpoints. It has an instance
 * role, as most machines in AWS do, so a login that falls through to that role shows.
 */
async function machine({ onTestFinished }) {
  const aws = await startAws({ 'unstick/staging': 'clusters: []', 'unstick/webhook-secret': 'madeup' });
  const proxy = await startProxy({ 'aws.invalid': aws.url });
  onTestFinished(() => Promise.all([proxy.stop(), aws.stop()]));
  const HOME = scratch();
  function write(name, text) {
    mkdirSync(dirname(join(HOME, name)), { recursive: true });
    writeFileSync(join(HOME, name), text);
    return join(HOME, name);
  }
  const base = {
    ...{ HOME, UNSTICK_CONFIG, ...proxy.env, HTTP_PROXY: proxy.env.HTTPS_PROXY },
    AWS_ENDPOINT_URL: 'https://aws.invalid',
    AWS_EC2_METADATA_DISABLED: 'false',
    AWS_EC2_METADATA_SERVICE_ENDPOINT: aws.url,
  };
  async function doctor(env) {
    const { stdout, stderr } = await runUnstick(['doctor'], { ...base, ...env });
    expect(stderr).toBe('');
    return stdout.replace(/\s+/g, ' ');
  }
  return {
    ...{ aws, proxy, write, doctor, base },
    profile: (text) => ({ AWS_PROFILE: 'work', AWS_CONFIG_FILE: write('.aws/config', text) }),
    irsa: (token) => ({ ...inRegion, AWS_ROLE_ARN: role, AWS_WEB_IDENTITY_TOKEN_FILE: write('token', token) }),
    podIdentity: (token) => ({
      ...inRegion,
      AWS_CONTAINER_CREDENTIALS_FULL_URI: `${aws.url}/v1/credentials`,
      AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: write('token', token),
    }),
  };
}
const inRegion = { AWS_REGION: 'eu-west-1' };
const work = (lines) => `[profile work]\nregion = eu-west-1\n${lines}\n`;

describe.concurrent('awsSecret is read, through a proxy,', () => {
  test.for([
    ['with IRSA', 'ASIAWEB', ({ irsa }) => irsa('pod-token')],
    ['with Pod Identity', 'ASIAPOD', ({ podIdentity }) => podIdentity('pod-token')],
    ['with an instance role', 'ASIAINSTANCE', () => inRegion],
    [
      'with an instance role and a profile that names only a region',
      'ASIAINSTANCE',
      ({ profile }) => profile(work('')),
    ],
    [
      'with the default profile, as Windows saves it',
      'AKIDDEFAULT',
      ({ write }) => ({
        AWS_CONFIG_FILE: write('config', '[default]\r\nregion = eu-west-1\r\n'),
        AWS_SHARED_CREDENTIALS_FILE: write(
          'credentials',
          `[default]\n${staticKeys('AKIDDEFAULT')}`.replaceAll('\n', '\r\n'),
        ),
      }),
    ],
    [
      'with a profile that assumes a role',
      'ASIAROLE',
      ({ profile }) => profile(work(`role_arn = ${role}\nsource_profile = me\n[profile me]\n${staticKeys('AKIDME')}`)),
    ],
    [
      'with a profile for a web identity',
      'ASIAWEB',
      ({ profile, write }) =>
        profile(work(`role_arn = ${role}\nweb_identity_token_file = ${write('token', 'pod-token')}`)),
    ],
    [
      'with a credential_process',
      'ASIAPROCESS',
      ({ profile, write }) => {
        const printed = write('keys.json', JSON.stringify({ Version: 1, ...issuedKeys('ASIAPROCESS') }));
        return profile(work(`credential_process = cat ${printed}`));
      },
    ],
    [
      'with an SSO login that is due for a refresh',
      'ASIASSO',
      ({ profile, write }) => {
        const login = { accessToken: 'old', expiresAt: '2001-01-01T00:00:00Z', refreshToken: 'sso-refresh' };
        const name = createHash('sha1').update('corp').digest('hex');
        write(`.aws/sso/cache/${name}.json`, JSON.stringify({ ...login, clientId: 'id', clientSecret: 'secret' }));
        return profile(sso);
      },
    ],
    [
      'with keys in the environment, which come before AWS_PROFILE',
      'AKIDEXAMPLE',
      ({ aws, profile }) => ({
        ...profile(work(staticKeys('AKIDWORK'))),
        ...aws.env,
        AWS_ENDPOINT_URL: 'https://aws.invalid',
      }),
    ],
  ])('%s', async ([, keyId, variables], context) => {
    const host = await machine(context);
    expect(await host.doctor(variables(host))).toContain('The kubeconfig has no current context');
    expect(host.aws.signers.at(-1)).toBe(`secretsmanager eu-west-1 ${keyId}`);
    expect(new Set(host.proxy.seen)).toEqual(new Set(['aws.invalid:443']));
  });
});

describe.concurrent('a login that fails is explained, and no other identity is used:', () => {
  test.for([
    ['a misspelt profile', 'There is no AWS profile named work', ({ profile }) => ({ ...profile(''), ...inRegion })],
    [
      'a credential_process',
      'aws sts get-caller-identity --profile work',
      ({ profile }) => profile(work('credential_process = echo hunter2 >&2; exit 1')),
    ],
    ['no SSO login', 'The AWS profile work gave no credentials', ({ profile }) => profile(sso)],
    ['IRSA', 'AWS_ROLE_ARN (InvalidIdentityToken', ({ irsa }) => irsa('hunter2')],
    ['Pod Identity', 'Check the Pod Identity agent', ({ podIdentity }) => podIdentity('hunter2')],
    ['nothing at all', 'There are no AWS credentials', () => ({ ...inRegion, AWS_EC2_METADATA_DISABLED: 'true' })],
    ['no region', 'AWS_REGION is not set', () => ({})],
    [
      'a proxy that refuses STS',
      'Check that the proxy in HTTPS_PROXY allows it',
      ({ irsa }) => ({ ...irsa('pod-token'), AWS_ENDPOINT_URL_STS: 'https://refused.invalid' }),
    ],
    ['an untrusted proxy', 'set NODE_EXTRA_CA_CERTS', () => ({ ...inRegion, NODE_EXTRA_CA_CERTS: undefined })],
  ])('%s', async ([, message, variables], context) => {
    const host = await machine(context);
    const output = await host.doctor(variables(host));
    expect(output).toContain(message);
    expect(output).not.toContain('hunter2');
    expect(host.aws.secretsRead).toEqual([]);
  });
});

test('keys that a login tool has rewritten are used without a restart', async (context) => {
  const { aws, profile } = await machine(context);
  for (const id of ['AKIDOLD', 'AKIDNEW']) {
    await readAwsSecret({ ...profile(work(staticKeys(id))), AWS_ENDPOINT_URL: aws.url }, 'unstick/staging');
    expect(aws.signers.at(-1)).toBe(`secretsmanager eu-west-1 ${id}`);
  }
});

test('a credential_process that never answers is given up', async (context) => {
  const { profile, write } = await machine(context);
  const running = write('running', '');
  context.onTestFinished(() => {
    vi.useRealTimers();
    rmSync(running);
  });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const env = profile(work(`credential_process = while test -e ${running}; do sleep 1; done`));
  const outcome = readAwsSecret(env, 'unstick/staging').catch((error) => error.message);
  while (!vi.getTimerCount()) await new Promise(setImmediate);
  vi.runAllTimers();
  expect(await outcome).toContain('The AWS profile work gave no credentials (timed out)');
});

test('the SDK is loaded only when the environment has no keys', async (context) => {
  const { aws, doctor } = await machine(context);
  /** Node's coverage report lists every file that a process ran. */
  async function loadsSdk(run) {
    const NODE_V8_COVERAGE = scratch();
    await run({ NODE_V8_COVERAGE });
    const [report] = readdirSync(NODE_V8_COVERAGE);
    const files = JSON.parse(readFileSync(join(NODE_V8_COVERAGE, report))).result.filter(({ url }) =>
      /^file:.*\.js$/.test(url),
    );
    expect(files).not.toEqual([]);
    return files.some(({ url }) => readFileSync(new URL(url), 'utf8').includes('CredentialsProviderError'));
  }
  const lambda = (env) => deployLambda({ env: { ...aws.env, ...env } }, {});
  expect(await loadsSdk((env) => doctor({ ...env, ...inRegion }))).toBe(true);
  expect(await loadsSdk((env) => doctor({ ...env, ...aws.env }))).toBe(false);
  expect(await loadsSdk((env) => lambda(env).receiver({ headers: {}, body: '' }))).toBe(false);
  expect(await loadsSdk((env) => lambda(env).worker({}))).toBe(false);
});
