import { createPrivateKey, hkdfSync } from 'node:crypto';
import { getPrivateKey } from '@probot/get-private-key';
import { type Environment, readNamedFile, required } from '../environment.ts';
import { Problem, t } from '../text/text.ts';

export interface AppCredentials {
  appId: string;
  /** PEM, always in the same encoding however it was given. */
  privateKey: string;
  baseUrl: string;
}

export function githubApiUrl(env: Environment): string {
  const url = env.GITHUB_API_URL?.trim() || 'https://api.github.com';
  if (/^https?:\/\//.test(url) && URL.canParse(url)) return url.replace(/(?<!\/)\/+$/, '');
  throw new Problem(t`${'GITHUB_API_URL'} should be a URL such as ${'https://github.example/api/v3'}.`);
}

export async function appCredentials(env: Environment): Promise<AppCredentials> {
  const appId = required(env, 'APP_ID', "the App ID on the App's settings page");
  if (!/^\d+$/.test(appId)) throw new Problem(t`${'APP_ID'} should be a number: the App ID, not the client ID.`);
  return { appId, privateKey: await privateKey(env), baseUrl: githubApiUrl(env) };
}

async function privateKey(env: Environment): Promise<string> {
  const path = !env.PRIVATE_KEY?.trim() && env.PRIVATE_KEY_PATH?.trim();
  const given = path
    ? await readNamedFile(path, t`${'PRIVATE_KEY_PATH'}`)
    : required(env, 'PRIVATE_KEY', "the App's private key, or set PRIVATE_KEY_PATH to its .pem file");
  try {
    // The library accepts base64 and escaped line ends, as hosting dashboards need them.
    const key = createPrivateKey((given && getPrivateKey({ env: { PRIVATE_KEY: given } })) ?? '');
    return String(key.export({ type: 'pkcs1', format: 'pem' }));
  } catch {
    throw new Problem(
      t`${path ? 'PRIVATE_KEY_PATH' : 'PRIVATE_KEY'} does not hold a private key. Use the whole ${'.pem'} file from the App's settings page.`,
    );
  }
}

/** The key that signs the state in comments: `UNSTICK_SIGNING_KEY`, or else one derived from the App's. */
export function signingKey(env: Environment, app?: AppCredentials): string {
  if (app && !env.UNSTICK_SIGNING_KEY?.trim()) {
    return Buffer.from(hkdfSync('sha256', app.privateKey, '', 'unstick comment signatures', 32)).toString('hex');
  }
  const key = required(env, 'UNSTICK_SIGNING_KEY', 'the output of: openssl rand -hex 32');
  // Every reader of a thread sees signatures, and could guess a short key offline.
  if (key.length >= 32) return key;
  throw new Problem(t`${'UNSTICK_SIGNING_KEY'} needs at least 32 characters. Make one with ${'openssl rand -hex 32'}.`);
}
