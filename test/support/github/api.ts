import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { accountRoutes } from './account-routes.ts';
import { canSee } from './auth.ts';
import { checkRoutes } from './check-routes.ts';
import { commentRoutes } from './comment-routes.ts';
import { departure } from './description.ts';
import { graphqlRoutes } from './graphql-routes.ts';
import { issueRoutes } from './issue-routes.ts';
import { repositoryRoutes } from './repository-routes.ts';
import { found, refusal } from './world.ts';

const compile = (table, inRepository) =>
  Object.entries(table).map(([route, handler]) => {
    const source = (inRepository ? route.replace(' ', ' /repos/:owner/:repo') : route)
      .replace(/:(\w+)/g, '(?<$1>[^/]+)')
      .replace(/\*(\w+)/, '(?<$1>.+)');
    return { pattern: new RegExp(`^${source}$`), handler, inRepository };
  });
const routes = [
  ...compile({ ...accountRoutes, ...graphqlRoutes }, false),
  ...compile({ ...issueRoutes, ...commentRoutes, ...repositoryRoutes, ...checkRoutes }, true),
];

function page(items, url) {
  const size = Math.min(Number(url.searchParams.get('per_page') ?? 30), 100);
  const number = Number(url.searchParams.get('page') ?? 1);
  const next = new URL(url);
  next.searchParams.set('page', String(number + 1));
  const headers = number * size < items.length ? { link: `<${next}>; rel="next"` } : {};
  return [200, items.slice((number - 1) * size, number * size), headers];
}

async function answer(hub, caller, line, url, body) {
  const { pattern, handler, inRepository } = found(routes.find((route) => route.pattern.test(line)));
  const groups = Object.entries(pattern.exec(line).groups ?? {});
  const params = Object.fromEntries(groups.map(([name, value]) => [name, decodeURIComponent(value)]));
  const repository = hub.world.repositories.get(`${params.owner}/${params.repo}`.toLowerCase());
  if (inRepository) found(repository && canSee(caller, repository));
  const query = Object.fromEntries(url.searchParams);
  const [status, json] = await handler({ ...hub.callFrom(caller, repository), params, query, body });
  return line.startsWith('GET') && Array.isArray(json) ? page(json, url) : [status, json];
}

/** Only the tests have the description, which their set-up fetches. The demo and the benchmark do without. */
function check(hub, line, url, body) {
  if (!process.env.VITEST || line === 'POST /graphql') return;
  const fault = departure(line, Object.fromEntries(url.searchParams), body);
  if (!fault) return;
  hub.departures.push(`${line}: ${fault}`);
  throw refusal(400, `Not as GitHub describes it: ${fault}`);
}

const limited = [403, { message: 'You have exceeded a secondary rate limit.' }, { 'retry-after': '1' }];

/** The REST API as a request listener. Faults and latency spare people, so that a test can always act and look. */
export const api = (hub) => async (request, response) => {
  const url = new URL(request.url, `http://${request.headers.host}`);
  const line = `${request.method} ${url.pathname.replace(/^\/api(\/v3)?/, '')}`;
  const raw = await text(request);
  const body = raw ? JSON.parse(raw) : {};
  let reply;
  try {
    const caller = hub.auth.identify(request.headers.authorization);
    const machine = caller.app || caller.permissions;
    if (machine) hub.requests.push(line);
    if (machine) hub.versions.add(request.headers['x-github-api-version']);
    check(hub, line, url, body);
    if (request.method === 'PATCH' && !raw) throw refusal(400, 'Body should be a JSON object');
    if (machine && hub.latency) await sleep(hub.latency);
    const fault = machine && hub.faults.find(({ match, times }) => times > 0 && match.test(line));
    if (fault) fault.times--;
    await fault?.how;
    if (fault?.how === 'rate-limit') reply = limited;
    else if (typeof fault?.how === 'number') reply = [fault.how, { message: 'Server Error' }];
    else reply = await answer(hub, caller, line, url, body);
    if (fault?.how === 'lose-reply') return void request.socket.destroy();
  } catch (error) {
    if (!error.status) throw error;
    const location = error.movedTo && request.url.replace(/.*\/issues\/\d+/, error.movedTo);
    // Only a 307 makes a client repeat a write at the new address.
    const status = location && request.method !== 'GET' ? 307 : error.status;
    reply = [status, { message: error.message }, location && { location }];
  }
  const [status, json, headers] = reply;
  const type = Buffer.isBuffer(json) ? 'application/x-gzip' : 'application/json; charset=utf-8';
  response.writeHead(status, { 'content-type': type, 'x-ratelimit-remaining': hub.quota.left, ...headers });
  response.end(Buffer.isBuffer(json) ? json : JSON.stringify(json));
};
