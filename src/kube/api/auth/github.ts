import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../../../environment.ts';
import { outboundFetch } from '../../../net/outbound.ts';
import { dig, digText, tryParse } from '../../../text/json.ts';
import { expected, Problem, t, words } from '../../../text/text.ts';
import { bearer, type Credential } from './credential.ts';

// The token of a GitHub Actions job. No reply or error of the request for it is ever quoted, since either could hold a token.

/** Every request waits for a renewal, a run's heartbeat too. So a renewal is brief, and is tried again later. */
const RENEWAL = { tries: 1, timeout: 3000 };
const FIRST = { tries: 3, timeout: 10_000 };

/** Makes the function that fetches the job's next token for one cluster. */
export function jobCredential(audience: string, env: Environment): () => Promise<Credential> {
  const fetch = outboundFetch(env);
  let last: { authorization: string; expiresAt: number } | undefined;
  return async () => {
    const valid = last && Date.now() < last.expiresAt ? last : undefined;
    const askedAt = Date.now();
    const token = await requestToken(fetch, audience, env, valid ? RENEWAL : FIRST).catch(expected);
    if (token instanceof Problem) {
      if (valid) return { authorization: valid.authorization, renewAt: 0 };
      throw token;
    }
    // The token's own two dates, so that the runner's clock does not matter.
    const claims = claimsIn(token);
    const lifetime = (Number(dig(claims, 'exp')) - Number(dig(claims, 'iat'))) * 1000 || 0;
    last = { authorization: bearer(token), expiresAt: askedAt + lifetime };
    return { authorization: last.authorization, renewAt: askedAt + lifetime / 2 };
  };
}

const claimsIn = (token: string): unknown => tryParse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());

async function requestToken(fetch: typeof globalThis.fetch, audience: string, env: Environment, limits: typeof FIRST) {
  const { ACTIONS_ID_TOKEN_REQUEST_URL: address = '', ACTIONS_ID_TOKEN_REQUEST_TOKEN: secret } = env;
  if (!URL.canParse(address) || !secret) {
    throw new Problem(
      env.GITHUB_ACTIONS
        ? t`This job may not ask for the token that ${'githubOidc'} needs. Add ${'id-token: write'} to the workflow's ${'permissions'}.`
        : t`${'githubOidc'} works only in a GitHub Actions job. Anywhere else, give the cluster a stored kubeconfig.`,
    );
  }
  const url = new URL(address);
  url.searchParams.set('audience', audience);
  const headers = { authorization: bearer(secret), accept: 'application/json' };
  for (let tries = 1; ; tries++) {
    const { status, body } = await fetch(url, {
      headers,
      redirect: 'manual',
      signal: AbortSignal.timeout(limits.timeout),
    })
      .then(async (reply) => ({ status: reply.status, body: await reply.text() }))
      .catch(() => ({ status: 0, body: '' }));
    const token = digText(tryParse(body), 'value') ?? '';
    if (status === 200 && /^[\w-]+\.[\w-]+\.[\w-]+$/.test(token)) return token;
    const mayPass = status === 0 || status === 429 || status >= 500;
    if (!mayPass || tries >= limits.tries) {
      const what = status ? t`answered ${status} without one` : t`could not be reached`;
      throw new Problem(t`The job got no token from GitHub: ${url.host} ${what}. Try again.`);
    }
    await sleep(300 * tries);
  }
}

const BOUND = ['iss', 'aud', 'repository_id', 'workflow_ref', 'environment'];

/** The API server does not tell its client which claim it disliked. The claims are no secret, and a person can compare them. */
export function rejectedJob(authorization: string): Problem {
  const claims = claimsIn(authorization);
  const told = BOUND.flatMap((name, at) => t`${at ? t`, ` : []}${words(name)} ${digText(claims, name) ?? t`(none)`}`);
  return new Problem(
    t`The cluster does not accept this job's token, which has ${told}. Compare those with the API server's authentication configuration, which ${'unstick init --github-oidc'} prints.`,
  );
}

export const unboundJob = (summary: string): Problem =>
  new Problem(
    t`The cluster accepts this job's token, but does not let it act as unstick: ${summary}. Apply the Role and RoleBinding that ${'unstick init --github-oidc'} prints.`,
  );
