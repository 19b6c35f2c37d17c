import aws4, { type Credentials } from 'aws4';
import { type Environment, required } from '../environment.ts';
import { Problem, t } from '../text/text.ts';
import { sendToAws } from './aws-http.ts';

// unstick makes three kinds of call to AWS. Loading the SDK for them would be most of a Lambda's cold start, so it is
// loaded only to find what the environment does not hold.

const endpointVariables = {
  lambda: 'AWS_ENDPOINT_URL_LAMBDA',
  secretsmanager: 'AWS_ENDPOINT_URL_SECRETS_MANAGER',
  sts: 'AWS_ENDPOINT_URL_STS',
};
type Service = keyof typeof endpointVariables;

export type AwsCredentials = Credentials & { expiration?: Date };

/** Keys in the environment come first, as in the AWS CLI. That is where Lambda and GitHub's AWS action put them. */
export async function awsCredentials(env: Environment, region: string): Promise<AwsCredentials> {
  const accessKeyId = env.AWS_ACCESS_KEY_ID?.trim();
  if (!accessKeyId) return (await import('./aws-chain.ts')).chainCredentials(env, region);
  return {
    accessKeyId,
    secretAccessKey: required(env, 'AWS_SECRET_ACCESS_KEY', 'the secret of that access key'),
    sessionToken: env.AWS_SESSION_TOKEN?.trim() || undefined,
  };
}

export async function awsRegion(env: Environment): Promise<string> {
  const region =
    env.AWS_REGION?.trim() ||
    env.AWS_DEFAULT_REGION?.trim() ||
    (await (await import('./aws-chain.ts')).awsProfile(env)).region;
  return region || required(env, 'AWS_REGION', 'the AWS region, such as eu-west-1');
}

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
  const { service, path = '/', body, timeout } = call;
  const region = call.region ?? (await awsRegion(env));
  const endpoint = env[endpointVariables[service]] || env.AWS_ENDPOINT_URL || `https://${awsHost(service, region)}`;
  if (!URL.canParse(path, endpoint)) {
    throw new Problem(t`${endpoint} is not an address. Check ${'AWS_REGION'} and ${'AWS_ENDPOINT_URL'}.`);
  }
  const url = new URL(path, endpoint);
  const unsigned = { method: 'POST', host: url.host, path, service, region, headers: call.headers, body };
  const headers = aws4.sign(unsigned, await awsCredentials(env, region)).headers as Record<string, string>;
  const reply = await sendToAws(env, url, { method: 'POST', headers, body }, timeout);
  return { status: reply.statusCode, type: String(reply.headers['x-amzn-errortype'] ?? ''), body: String(reply.body) };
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
