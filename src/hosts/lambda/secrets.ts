import { readAwsSecret } from '../../config/aws.ts';
import { type Environment, required } from '../../config/environment.ts';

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
