import { z } from 'zod';
import { Problem } from '../text/problem.ts';
import { type Text, t } from '../text/text.ts';
import type { Environment } from './environment.ts';
import { readNamedFile } from './files.ts';

/** Where a secret is kept. The configuration never holds one itself. */
export const Secret = z.union(
  [
    z.strictObject({ file: z.string().min(1) }),
    z.strictObject({ env: z.string().regex(/^\w{1,100}$/, 'expected the name of a variable, not its value') }),
    z.strictObject({ awsSecret: z.string().regex(/^[\w/+=.@:-]+$/, 'expected the name or ARN of a secret') }),
  ],
  'expected { file: PATH }, { env: NAME } or { awsSecret: ID }',
);
export type Secret = z.infer<typeof Secret>;

/** Read at each use, so that a rotated secret needs no restart. */
export async function readSecret(secret: Secret, env: Environment, what: Text): Promise<string> {
  if ('file' in secret) return readNamedFile(secret.file, what);
  if ('awsSecret' in secret) return (await import('./aws.ts')).readAwsSecret(env, secret.awsSecret);
  const value = env[secret.env];
  if (!value?.trim()) throw new Problem(t`Cannot read ${what}: the variable ${secret.env} is not set, or is empty.`);
  return value;
}
