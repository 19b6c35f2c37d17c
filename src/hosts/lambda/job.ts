import { gunzipSync, gzipSync } from 'node:zlib';
import { type Environment, required } from '../../environment.ts';
import { readAwsSecret } from '../../net/aws.ts';
import { MAX_BODY, type Webhook } from '../webhook.ts';

/** What the receiver hands the worker. The body is compressed, since an asynchronous invocation takes only 1 MB. */
export type Job = Omit<Webhook, 'body'> & { gzippedBody: string };

export const toJob = ({ body, ...rest }: Webhook): Job => ({
  ...rest,
  gzippedBody: gzipSync(body).toString('base64'),
});

export const fromJob = ({ id, name, signature, gzippedBody }: Job): Webhook => ({
  id,
  name,
  signature,
  body: gunzipSync(Buffer.from(gzippedBody, 'base64'), { maxOutputLength: MAX_BODY }).toString(),
});

/** A function's variables are small and widely readable, so these come from Secrets Manager. */
const secretNames = { WEBHOOK_SECRET: 'webhook-secret', PRIVATE_KEY: 'private-key', UNSTICK_CONFIG: 'config' };

/** The environment with these variables filled in, each from its secret unless it is already set. */
export async function withSecrets(
  env: Environment,
  names: (keyof typeof secretNames)[],
  timeout?: number,
): Promise<Environment> {
  const read = async (name: keyof typeof secretNames) => {
    const prefix = required(
      env,
      'UNSTICK_SECRET_PREFIX',
      "what the names of unstick's secrets start with, such as unstick",
    );
    return [name, await readAwsSecret(env, `${prefix}/${secretNames[name]}`, timeout)];
  };
  return { ...env, ...Object.fromEntries(await Promise.all(names.filter((name) => !env[name]).map(read))) };
}
