import type { Logger } from 'pino';
import { Probot, ProbotOctokit } from 'probot';
import { type AppCredentials, appCredentials, signingKey } from '../config/app.ts';
import { loadOperatorConfig } from '../config/operator.ts';
import type { Environment } from '../environment.ts';
import { unstickApp } from '../github/app.ts';
import { transport } from '../github/client.ts';
import type { Settings } from '../github/settings.ts';

type Identity = AppCredentials | { githubToken: string; baseUrl: string };

/** Does the work of one event that is known to come from GitHub. False if that failed, which the log explains. */
type Bot = (event: { id: string; name: string; payload: unknown }) => Promise<boolean>;

/** The stock throttle spaces comments three seconds apart, and only this function form of `defaults` turns it off. */
const clientClass = (env: Environment) =>
  ProbotOctokit.plugin(transport(env)).defaults((options: object) => ({
    ...options,
    throttle: { enabled: false },
    retry: { enabled: false },
  }));

/** The one app that all three hosts run. */
export async function createBot(identity: Identity, settings: Settings, log: Logger): Promise<Bot> {
  const probot = new Probot({ ...identity, Octokit: clientClass(settings.env), log });
  await probot.load(unstickApp(settings));
  return async (event) => {
    const started = Date.now();
    // Probot has logged the error by the time it rejects.
    const ok = await probot.receive(event as Parameters<Probot['receive']>[0]).then(
      () => true,
      () => false,
    );
    log.info({ delivery: event.id, event: event.name, ok, milliseconds: Date.now() - started }, 'Handled');
    return ok;
  };
}

/** The identity and settings of a host that runs as a GitHub App. */
export async function loadApp(env: Environment): Promise<{ app: AppCredentials; settings: Settings }> {
  const app = await appCredentials(env);
  const config = await loadOperatorConfig(env);
  return { app, settings: { config, env, signingKey: signingKey(env, app), host: 'app' } };
}

/** Resolves at the first SIGINT or SIGTERM. Later ones are ignored, so that a run can put back what it borrowed. */
export const stopRequested = (): Promise<NodeJS.Signals> =>
  new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
