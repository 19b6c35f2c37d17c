import { scanAsApp } from '../../github/schedule/app.ts';
import { createBot, loadApp } from '../bot.ts';
import { createLog } from '../log.ts';
import { triage, webhookSecret } from '../webhook.ts';
import { fromJob, type Job, withSecrets } from './job.ts';

const log = createLog(process.env);

/** The function that does the work. Whoever may invoke it is not trusted: only GitHub's signature is. */
export async function handler(job: Job, context: { getRemainingTimeInMillis(): number }): Promise<void> {
  const deadline = Date.now() + context.getRemainingTimeInMillis();
  const env = await withSecrets(process.env, ['WEBHOOK_SECRET', 'PRIVATE_KEY', 'UNSTICK_CONFIG']);
  const webhook = fromJob(job);
  const { status, message, payload } = await triage(webhook, webhookSecret(env));
  if (status >= 400) throw new Error(message);
  if (!payload) return;
  const { app, settings } = await loadApp(env);
  const bot = await createBot(app, { ...settings, deadline: () => deadline }, log);
  // Failing the invocation is what raises the function's error metric.
  if (!(await bot({ id: webhook.id, name: webhook.name, payload }))) throw new Error(`Delivery ${webhook.id} failed`);
}

/** The scheduled function. It reads nothing from its event, and does only what the operator's configuration says. */
export async function scan(_event: unknown, context: { getRemainingTimeInMillis(): number }): Promise<void> {
  const deadline = Date.now() + context.getRemainingTimeInMillis();
  const { app, settings } = await loadApp(await withSecrets(process.env, ['PRIVATE_KEY', 'UNSTICK_CONFIG']));
  const complete = await scanAsApp({ app, settings: { ...settings, deadline: () => deadline }, log });
  if (!complete) throw new Error('Not every cluster was scanned');
}
