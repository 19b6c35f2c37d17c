import { basename } from 'node:path';
import { parseArgs } from 'node:util';
import aws4 from 'aws4';
import type { Environment } from '../../../environment.ts';
import { type AwsCredentials, awsCredentials, awsHost, awsRegion, callAws } from '../../../net/aws.ts';
import { Problem, t } from '../../../text/text.ts';
import type { ExecEntry } from '../kubeconfig.ts';
import { bearer, type Credential } from './credential.ts';

const text = { type: 'string' } as const;
const options = {
  'cluster-name': text,
  'cluster-id': { ...text, short: 'i' },
  'role-arn': text,
  role: { ...text, short: 'r' },
  region: text,
  profile: text,
  output: text,
};

/**
 * What `aws eks get-token` or `aws-iam-authenticator token` would print, for hosts that have neither: a presigned
 * request that lets the cluster ask STS who we are. Undefined for any other plugin.
 */
export async function eksCredential(exec: ExecEntry, pluginEnv: Environment): Promise<Credential | undefined> {
  const { values, positionals } = parseArgs({ args: exec.args ?? [], options, strict: false });
  const flag = (name: keyof typeof options) => (typeof values[name] === 'string' ? values[name] : undefined);
  const invoked = [basename(exec.command), ...positionals].join(' ');
  const cluster = flag('cluster-id') ?? flag('cluster-name');
  if (!['aws eks get-token', 'aws-iam-authenticator token'].includes(invoked) || !cluster) return undefined;

  const env = withProfile(pluginEnv, flag('profile') ?? exec.env?.find(({ name }) => name === 'AWS_PROFILE')?.value);
  const region = flag('region') ?? (await awsRegion(env));
  const role = flag('role-arn') ?? flag('role');
  const credentials = await (role ? assumeRole(env, role, region) : awsCredentials(env, region));
  const host = awsHost('sts', region);
  const { path } = aws4.sign(
    {
      host,
      path: '/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60',
      service: 'sts',
      region,
      headers: { 'x-k8s-aws-id': cluster },
      signQuery: true,
    },
    credentials,
  );
  const token = `k8s-aws-v1.${Buffer.from(`https://${host}${path}`).toString('base64url')}`;
  // EKS accepts it for 15 minutes, whatever X-Amz-Expires says, and only while the keys that signed it last.
  const expiry = Math.min(Date.now() + 15 * 60_000, credentials.expiration?.getTime() ?? Number.POSITIVE_INFINITY);
  return { authorization: bearer(token), renewAt: expiry - 60_000 };
}

/** A kubeconfig's profile means another identity than the environment's keys, except on Lambda, which has only its role. */
function withProfile(env: Environment, profile?: string | null): Environment {
  if (!profile || env.AWS_LAMBDA_FUNCTION_NAME) return env;
  return { ...env, AWS_PROFILE: profile, AWS_ACCESS_KEY_ID: undefined };
}

async function assumeRole(env: Environment, role: string, region: string): Promise<AwsCredentials> {
  const query = { Action: 'AssumeRole', Version: '2011-06-15', RoleArn: role, RoleSessionName: 'unstick' };
  const { status, body } = await callAws(env, {
    service: 'sts',
    region,
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
    body: String(new URLSearchParams(query)),
  });
  // These elements hold only words and base64, so there is nothing to unescape.
  const element = (name: string) => new RegExp(`<${name}>([^<]+)<`).exec(body)?.[1];
  const [accessKeyId, secretAccessKey, sessionToken] = ['AccessKeyId', 'SecretAccessKey', 'SessionToken'].map(element);
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  throw new Problem(
    t`Cannot assume the role that the kubeconfig names: ${element('Code') ?? `HTTP ${status}`}. Allow ${'sts:AssumeRole'} on it, or remove ${'--role-arn'} from the kubeconfig.`,
  );
}
