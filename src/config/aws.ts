import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import aws4, { type Credentials } from 'aws4';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import { type Environment, required } from './environment.ts';

// unstick makes three kinds of call to AWS. Loading the SDK for them would be most of a Lambda's cold start.

const endpointVariables = {
  lambda: 'AWS_ENDPOINT_URL_LAMBDA',
  secretsmanager: 'AWS_ENDPOINT_URL_SECRETS_MANAGER',
  sts: 'AWS_ENDPOINT_URL_STS',
};
type Service = keyof typeof endpointVariables;

/** Only the environment is consulted, which is where Lambda and GitHub's AWS action put them. */
export const awsCredentials = (env: Environment): Credentials => ({
  accessKeyId: required(env, 'AWS_ACCESS_KEY_ID', 'an AWS access key: unstick reads no profile or instance role'),
  secretAccessKey: required(env, 'AWS_SECRET_ACCESS_KEY', 'the secret of that access key'),
  sessionToken: env.AWS_SESSION_TOKEN || undefined,
});

export const awsRegion = (env: Environment): string =>
  env.AWS_REGION || env.AWS_DEFAULT_REGION || required(env, 'AWS_REGION', 'the AWS region, such as eu-west-1');

export const awsHost = (service: Service, region: string): string =>
  `${service}.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;

interface AwsCall {
  service: Service;
  region?: string;
  path?: string;
  headers: Record<string, string>;
  body: string;
  /** Milliseconds. */
  timeout?: number;
}

/** Sends one signed POST. */
export async function callAws(env: Environment, call: AwsCall) {
  const { service, region = awsRegion(env), path = '/', body, timeout = 10_000 } = call;
  const endpoint = env[endpointVariables[service]] || env.AWS_ENDPOINT_URL || `https://${awsHost(service, region)}`;
  const url = new URL(path, endpoint);
  const unsigned = { method: 'POST', host: url.host, path, service, region, headers: call.headers, body };
  const { headers } = aws4.sign(unsigned, awsCredentials(env));
  const { request } = await (url.protocol === 'http:' ? import('node:http') : import('node:https'));
  try {
    // A connection kept alive across a frozen Lambda is often dead when it thaws.
    const sent = request(url, { method: 'POST', headers, agent: false, signal: AbortSignal.timeout(timeout) });
    const [reply] = (await once(sent.end(body), 'response')) as [IncomingMessage];
    return {
      status: reply.statusCode ?? 0,
      type: String(reply.headers['x-amzn-errortype'] ?? ''),
      body: await text(reply),
    };
  } catch (error) {
    const { code = 'no reply' } = error as NodeJS.ErrnoException;
    throw new Problem(
      t`Cannot reach ${url.host} (${code === 'ABORT_ERR' ? 'timed out' : code}). A function in a VPC needs a NAT gateway or a VPC endpoint.`,
    );
  }
}

export async function readAwsSecret(env: Environment, id: string, timeout?: number): Promise<string> {
  const { status, body } = await callAws(env, {
    service: 'secretsmanager',
    region: id.startsWith('arn:') ? id.split(':')[3] : undefined,
    headers: { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': 'secretsmanager.GetSecretValue' },
    body: JSON.stringify({ SecretId: id }),
    timeout,
  });
  if (status !== 200) {
    const reason = /"__type"\s*:\s*"([^"]+)"/.exec(body)?.[1] ?? `HTTP ${status}`;
    throw new Problem(
      t`Secrets Manager did not give out ${id}: ${reason}. Check its name and region, and that this role may call ${'secretsmanager:GetSecretValue'} on it.`,
    );
  }
  const { SecretString, SecretBinary = '' } = JSON.parse(body) as { SecretString?: string; SecretBinary?: string };
  return SecretString ?? Buffer.from(SecretBinary, 'base64').toString();
}
