import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { connect } from '../../src/cluster/connection.ts';
import { startAws } from '../support/aws.ts';

let aws;
beforeAll(async () => {
  aws = await startAws();
});
afterAll(() => aws.stop());
afterEach(() => vi.useRealTimers());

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

test("a profile is never swapped for the environment's identity, except on Lambda", async () => {
  const exec = { env: [{ name: 'AWS_PROFILE', value: 'work' }] };
  await expect(presigned(exec)).rejects.toThrow('plugin aws of context eks is not installed');
  const url = await presigned(exec, { ...aws.env, AWS_LAMBDA_FUNCTION_NAME: 'worker' });
  expect(url.searchParams.get('X-Amz-Credential')).toMatch(/^AKIDEXAMPLE\//);
});

test("the kubeconfig's own variables come before the host's", async () => {
  const own = { AWS_REGION: 'us-east-2', AWS_ACCESS_KEY_ID: 'AKIDOWN' };
  const env = Object.entries(own).map(([name, value]) => ({ name, value }));
  const url = await presigned({ args: ['eks', 'get-token', '--cluster-name=staging'], env });
  expect(url.searchParams.get('X-Amz-Credential')).toMatch(/^AKIDOWN\/\d+\/us-east-2\//);
});

test('without keys in the environment, the missing program is named', async () => {
  await expect(presigned({}, {})).rejects.toThrow('plugin aws of context eks is not installed');
});
