import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Octokit } from '@octokit/rest';
import { parse } from 'yaml';
import { api } from './api.ts';
import { appKeys, createAuth } from './auth.ts';
import { createRepository } from './repository.ts';
import { pullJson } from './repository-routes.ts';
import { createWebhooks } from './webhooks.ts';
import { createWorld, issueJson, repositoryJson } from './world.ts';

const manifest = parse(readFileSync(new URL('../../../app.yml', import.meta.url), 'utf8'));
const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/**
 * A stateful GitHub on loopback, with the App installed as app.yml describes it. It starts in milliseconds, so each
 * test can have its own. `latency` is added to each request that is not a person's, and listings are `lag`
 * milliseconds behind.
 *
 *     const github = await startGitHub();
 *     github.deliverTo(`${server}/api/github/webhooks`); // a server started with github.env
 *     const repo = github.repository('acme/platform'); // private; alice, bob and carol can write
 *     const pull = repo.openPull('alice');
 *     await repo.comment('alice', pull, '/unstick ns payments');
 *     const plan = await until(() => repo.replies(pull)[0]);
 */
export async function startGitHub({
  permissions = manifest.default_permissions,
  events = manifest.default_events,
  latency = 0,
  lag = 300,
} = {}) {
  const app = { id: 4242, slug: 'unstick', permissions, events };
  // Octokit shares pending token requests by installation id across a whole process, whatever the server.
  const installation = { id: randomInt(2 ** 40) };
  const secret = randomBytes(16).toString('hex');
  const [world, auth] = [createWorld(lag), createAuth(app.id)];
  const webhooks = createWebhooks(secret);
  const hub = {
    world,
    auth,
    latency,
    quota: { left: 5000 },
    faults: [],
    requests: [],
    versions: new Set(),
    departures: [],
    tokenFor: (login) => auth.issue({ user: world.user(login) }),
    as: (login) => new Octokit({ baseUrl: url, auth: hub.tokenFor(login), log: quiet }),
    callFrom: (caller, repository) => ({
      ...{ world, auth, app, installation, caller, repository },
      emit(name, action, issue, more) {
        // An App that may write checks gets their events without subscribing.
        if (!app.events.includes(name) && !name.startsWith('check_')) return;
        const about =
          name === 'pull_request'
            ? { number: issue.number, pull_request: pullJson(repository, issue) }
            : issue && { issue: issueJson(repository, issue) };
        const origin = { repository: repositoryJson(repository), sender: caller.user, installation };
        webhooks.emit(name, { action, ...about, ...more, ...origin });
      },
    }),
  };
  const server = createServer(api(hub)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;

  return {
    url,
    /** What a host needs in order to be this App. */
    env: { APP_ID: String(app.id), PRIVATE_KEY: appKeys.privateKey, WEBHOOK_SECRET: secret, GITHUB_API_URL: url },
    ...webhooks,
    /** Every request but people's, as `METHOD /path`. */
    requests: hub.requests,
    /** What replies say is `left` of this hour's requests. */
    quota: hub.quota,
    /** The API versions that those have named. */
    versions: hub.versions,
    /** The requests that GitHub's OpenAPI description does not allow. Any that are left make `stop` fail. */
    departures: hub.departures,
    as: hub.as,
    tokenFor: hub.tokenFor,
    rename: world.rename,
    /** Lets the listings show all that has happened so far. Give it a number to change the lag from now on. */
    catchUp: world.lag.catchUp,
    repository: (fullName = 'acme/platform', options = {}) => createRepository(hub, fullName, options),
    /** `members` maps logins to `active` or `pending`. */
    team: (name, members) => world.teams.set(name.toLowerCase(), members),
    /**
     * Spoils the next requests whose `METHOD /path` matches. `how` is a status, `rate-limit`, or `lose-reply`, which
     * does the work and hangs up, or a promise that holds them up.
     * Set the result's `times` to 0 to end an outage.
     */
    fail(match, how, times = 1) {
      hub.faults.push({ match, how, times });
      return hub.faults.at(-1);
    },
    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
      if (hub.departures.length) throw new Error(hub.departures.join('\n'));
    },
  };
}
