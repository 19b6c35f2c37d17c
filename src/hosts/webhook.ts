import { verify } from '@octokit/webhooks-methods';
import { type Environment, required } from '../environment.ts';
import { isRelevant } from '../github/relevant.ts';

/** One webhook request from GitHub, with its body exactly as it was signed. */
export interface Webhook {
  id: string;
  name: string;
  signature: string;
  body: string;
}

/** GitHub sends nothing larger. */
export const MAX_BODY = 25 * 2 ** 20;

/** Without one, Probot would accept whatever is signed with the word "development". */
export const webhookSecret = (env: Environment): string =>
  required(env, 'WEBHOOK_SECRET', "the webhook secret on the App's settings page");

export const toWebhook = (headers: Record<string, unknown>, body: string): Webhook => ({
  id: String(headers['x-github-delivery'] ?? ''),
  name: String(headers['x-github-event'] ?? ''),
  signature: String(headers['x-hub-signature-256'] ?? ''),
  body,
});

/** What to answer GitHub, and the payload if there is work to do. */
export async function triage(
  { name, signature, body }: Webhook,
  secret: string,
): Promise<{ status: number; message: string; payload?: unknown }> {
  if (!body || !signature || !(await verify(secret, body, signature))) {
    return { status: 401, message: "Bad signature: the App's webhook secret and this host's must be the same." };
  }
  let payload: unknown;
  try {
    payload = JSON.parse(body);
  } catch {
    return { status: 400, message: 'The body is not JSON.' };
  }
  return isRelevant(name, payload)
    ? { status: 202, message: 'Accepted.', payload }
    : { status: 200, message: 'Ignored.' };
}
