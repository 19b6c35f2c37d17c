import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { eksCredential } from '../../src/kube/api/auth/eks.ts';
import { connect } from '../../src/kube/api/connection.ts';
import { startAws } from '../support/aws.ts';
import { scratch } from '../support/hosts.ts';

let aws;
beforeAll(async () => {
  aws = await startAws();
});
afterAll(() => aws.stop());
afterEach(() => vi.useRealTimers().unstubAllEnvs());

const getToken = ['--region', 'eu-west-1', 'eks', 'get-token', '--cluster-name', 'staging', '--output', 'json'];

/** The URL inside the token that a host without any AWS program sends. */
async function presigned(exec, env = aws.env) {
  const yaml = JSON.stringify({
    'current-context': 'eks',
    contexts: [{ name: 'eks', context: { cluster: 'eks', user: 'eks' } }],
    clusters: [{ name: 'eks', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'eks', user: { exec: { command: 'aws', args: getToken, env: null, ...exec } } }],
  });
  const { authorization } = await (await connect({ kind: 'stored', yaml }, { ...env, PATH: '/absent' })).headers();
  expect(authorization).toMatch(/^Bearer k8s-aws-v1\.[\w-]+$/);
  return new URL(Buffer.from(authorization.split('.')[1], 'base64url').toString());
}

const signer = async (...args) => (await presigned(...args)).searchParams.get('X-Amz-Credential').split('/')[0];

// From `aws --region eu-west-1 eks get-token --cluster-name staging` of aws-cli 2.36.47, with the same made-up keys.
const fromCli = new URL(
  'https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIDEXAMPLE%2F20270102%2Feu-west-1%2Fsts%2Faws4_request&X-Amz-Date=20270102T080204Z&X-Amz-Expires=60&X-Amz-SignedHeaders=host%3Bx-k8s-aws-id&X-Amz-Security-Token=a%2Fb%2Bc%3D&X-Amz-Signature=a23d8ffdb0370dadabfe0b80d582ba79b3699e6c050fc7117ebfd34269f99e5c',
);

test.each([
  { command: 'aws', args: getToken },
  { command: '/absent/bin/aws', args: ['eks', 'get-token', '--cluster-name=staging'] },
  { command: 'aws-iam-authenticator', args: ['token', '-i', 'staging'] },
])("the token for $command is the real CLI's, signature included", async (exec) => {
  vi.useFakeTimers({ now: new Date('2027-01-02T08:02:04Z'), toFake: ['Date'] });
  const url = await presigned(exec);
  expect(url.origin + url.pathname).toBe(fromCli.origin + fromCli.pathname);
  expect(Object.fromEntries(url.searchParams)).toEqual(Object.fromEntries(fromCli.searchParams));
});

test.each(['--role-arn', '--role'])('%s signs as that role', async (flag) => {
  const url = await presigned({ args: [...getToken, flag, 'arn:aws:iam::111122223333:role/ops'] });
  expect(aws.rolesAssumed.at(-1)).toBe('arn:aws:iam::111122223333:role/ops');
  expect(url.searchParams.get('X-Amz-Credential')).toMatch(/^ASIAROLE\//);
});

test('a role that cannot be assumed is explained', async () => {
  const args = [...getToken, '--role-arn', 'arn:aws:iam::111122223333:role/forbidden'];
  await expect(presigned({ args })).rejects.toThrow(/AccessDenied.*sts:AssumeRole/);
});

function withProfiles(text) {
  const AWS_CONFIG_FILE = join(scratch(), 'config');
  writeFileSync(AWS_CONFIG_FILE, text);
  return { ...aws.env, AWS_CONFIG_FILE };
}

test.each([{ env: [{ name: 'AWS_PROFILE', value: 'work' }] }, { args: [...getToken, '--profile', 'work'] }])(
  "a profile is never swapped for the environment's identity, except on Lambda: %j",
  async (exec) => {
    const env = withProfiles('[profile work]\naws_access_key_id = AKIDWORK\naws_secret_access_key = s\n');
    expect(await signer(exec, env)).toBe('AKIDWORK');
    await expect(presigned(exec)).rejects.toThrow('There is no AWS profile named work');
    expect(await signer(exec, { ...env, AWS_LAMBDA_FUNCTION_NAME: 'worker' })).toBe('AKIDEXAMPLE');
  },
);

test("a pod's role signs, or assumes the kubeconfig's role, and the token is renewed before its keys expire", async () => {
  vi.stubEnv('AWS_CONTAINER_CREDENTIALS_FULL_URI', `${aws.url}/v1/credentials`);
  vi.stubEnv('AWS_CONTAINER_AUTHORIZATION_TOKEN', 'pod-token');
  const env = { AWS_ENDPOINT_URL: aws.url };
  expect(await signer({}, env)).toBe('ASIAPOD');
  expect(await signer({ args: [...getToken, '--role-arn', 'arn:aws:iam::111122223333:role/ops'] }, env)).toBe(
    'ASIAROLE',
  );
  expect(aws.signers.at(-1)).toBe('sts eu-west-1 ASIAPOD');
  aws.keySeconds = 400;
  const { renewAt } = await eksCredential({ command: 'aws', args: getToken }, env);
  expect(renewAt).toBeLessThan(Date.now() + 400_000);
});

test("the kubeconfig's own variables come before the host's", async () => {
  const own = { AWS_REGION: 'us-east-2', AWS_ACCESS_KEY_ID: 'AKIDOWN' };
  const env = Object.entries(own).map(([name, value]) => ({ name, value }));
  const url = await presigned({ args: ['eks', 'get-token', '--cluster-name=staging'], env });
  expect(url.searchParams.get('X-Amz-Credential')).toMatch(/^AKIDOWN\/\d+\/us-east-2\//);
});

test('without any credentials, both the missing program and they are named', async () => {
  await expect(presigned({}, {})).rejects.toThrow(/plugin aws of context eks is not installed.*no AWS credentials/);
});
