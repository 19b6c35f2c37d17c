import { required } from '../../environment.ts';
import { callAws } from '../../net/aws.ts';
import { Problem, t } from '../../text/text.ts';
import { toWebhook, triage, type Webhook, webhookSecret } from '../webhook.ts';
import { toJob, withSecrets } from './job.ts';

/** The parts of a function URL's event that matter here. */
interface UrlEvent {
  headers?: Record<string, string>;
  body?: string;
  isBase64Encoded?: boolean;
}

/** For each of two calls to AWS. GitHub hangs up after ten seconds. */
const TIMEOUT = 4000;
const SECRET_LIFETIME = 60_000;

let cached: { secret: string; until: number } | undefined;

/** The function behind the URL. It holds the webhook secret and nothing else, and loads neither Probot nor the engine. */
export async function handler({ headers = {}, body = '', isBase64Encoded }: UrlEvent) {
  const webhook = toWebhook(headers, isBase64Encoded ? Buffer.from(body, 'base64').toString() : body);
  try {
    const { status, message, payload } = await triage(webhook, await secret());
    if (payload) await startWorker(webhook);
    return { statusCode: status, body: `${message}\n` };
  } catch (error) {
    console.error(JSON.stringify({ level: 'error', delivery: webhook.id.slice(0, 40), msg: String(error) }));
    return { statusCode: 500, body: "Not accepted: see the receiver's log, then redeliver.\n" };
  }
}

async function secret(): Promise<string> {
  if (!cached || cached.until < Date.now()) {
    const env = await withSecrets(process.env, ['WEBHOOK_SECRET'], TIMEOUT);
    cached = { secret: webhookSecret(env), until: Date.now() + SECRET_LIFETIME };
  }
  return cached.secret;
}

async function startWorker(webhook: Webhook): Promise<void> {
  const worker = required(process.env, 'UNSTICK_WORKER', 'the name of the worker function');
  const { status, type } = await callAws(process.env, {
    service: 'lambda',
    path: `/2015-03-31/functions/${encodeURIComponent(worker)}/invocations`,
    headers: { 'content-type': 'application/json', 'x-amz-invocation-type': 'Event' },
    body: JSON.stringify(toJob(webhook)),
    timeout: TIMEOUT,
  });
  if (status !== 202) throw new Problem(t`Lambda did not start ${worker}: HTTP ${status} ${type}`);
}
