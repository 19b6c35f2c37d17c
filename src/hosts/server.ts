import { once, setMaxListeners } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { clusterAccess } from '../config/operator.ts';
import { scanInterval } from '../config/values.ts';
import type { Environment } from '../environment.ts';
import { type AppHost, scanAsApp } from '../github/schedule/app.ts';
import { loadContext } from '../kube/api/kubeconfig.ts';
import { Problem, t } from '../text/text.ts';
import { createBot, loadApp, stopRequested } from './bot.ts';
import { createLog } from './log.ts';
import { MAX_BODY, toWebhook, triage, webhookSecret } from './webhook.ts';

const WEBHOOK_PATH = '/api/github/webhooks';

/** How long runs may go on after SIGTERM. Docker kills after ten seconds, and stopping a run takes some of them. */
const GRACE = 5000;

/** `unstick serve`. Resolves when it has been told to stop and its work has ended. */
export async function serve(env: Environment): Promise<void> {
  const secret = webhookSecret(env);
  const scanEvery = scanInterval(env);
  const log = createLog(env);
  const { app, settings } = await loadApp(env);
  const clusters = Object.keys(settings.config.clusters);
  // A bad kubeconfig should show now, not during an incident. A cluster that is down must not stop the server.
  for (const name of clusters) await loadContext((await clusterAccess(settings.config, name, env)).kubeconfig, env);

  const stopRuns = new AbortController();
  // Each cluster of a scan listens.
  setMaxListeners(0, stopRuns.signal);
  const stoppable = { ...settings, signal: stopRuns.signal };
  const bot = await createBot(app, stoppable, log);
  const working = new Set<Promise<unknown>>();

  async function answer(request: IncomingMessage): Promise<{ status: number; message: string }> {
    const path = request.url?.replace(/\/?(\?.*)?$/s, '');
    if (path === '/healthz') return { status: 200, message: 'ok' };
    if (path !== WEBHOOK_PATH || request.method !== 'POST') return { status: 404, message: 'Not found.' };
    // Node reads no more than the declared length, so this bounds what a stranger can make us hold.
    const length = request.headers['content-length'];
    if (!length) return { status: 411, message: 'Content-Length is required.' };
    if (Number(length) > MAX_BODY) return { status: 413, message: 'Too large.' };

    const webhook = toWebhook(request.headers, await text(request));
    const { payload, ...reply } = await triage(webhook, secret);
    if (reply.status >= 400) log.warn({ status: reply.status }, reply.message);
    if (!payload) return reply;
    if (!server.listening) return { status: 503, message: 'Stopping.' };
    const work = bot({ id: webhook.id, name: webhook.name, payload }).finally(() => working.delete(work));
    working.add(work);
    return reply;
  }
  const server = createServer({ requestTimeout: 30_000 }, (request, response) => {
    answer(request).then(
      ({ status, message }) => response.writeHead(status, { 'content-type': 'text/plain' }).end(`${message}\n`),
      (err) => {
        log.warn({ err }, 'A request could not be read');
        response.destroy();
      },
    );
  });

  const stopping = stopRequested();
  log.info({ url: (await listen(server, env)) + WEBHOOK_PATH, clusters }, 'Listening');
  const schedule = scanEvery && keepScanning(scanEvery, stopping, { app, settings: stoppable, log });
  log.info({ signal: await stopping, working: working.size }, 'Stopping');
  server.close();
  const grace = setTimeout(() => stopRuns.abort(), GRACE);
  await Promise.all([...working, schedule]);
  clearTimeout(grace);
  server.closeAllConnections();
  log.info('Stopped');
}

async function listen(server: Server, env: Environment): Promise<string> {
  const [host, port] = [env.HOST?.trim() || '127.0.0.1', env.PORT?.trim() || '3000'];
  if (!/^\d+$/.test(port) || Number(port) > 65_535) throw new Problem(t`${'PORT'} should be a number up to 65535.`);
  await once(server.listen(Number(port), host), 'listening').catch(({ code }) => {
    throw new Problem(t`Cannot listen on ${`${host}:${port}`}: ${code}. Choose another ${'HOST'} or ${'PORT'}.`);
  });
  return `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

/** Scans now, and again `interval` milliseconds after each scan has ended, so that two never overlap. */
async function keepScanning(interval: number, stopping: Promise<unknown>, host: AppHost): Promise<void> {
  const stop = new AbortController();
  void stopping.then(() => stop.abort());
  while (!stop.signal.aborted) {
    await scanAsApp(host);
    await sleep(interval, undefined, { signal: stop.signal }).catch(() => undefined);
  }
}
