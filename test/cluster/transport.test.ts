import { once } from 'node:events';
import { constants, createSecureServer } from 'node:http2';
import { createServer } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { createKube } from '../../src/kube/api/client.ts';
import { connect } from '../../src/kube/api/connection.ts';
import { discover } from '../../src/kube/api/discovery.ts';
import { listObjects } from '../../src/kube/api/list.ts';
import { Pods } from '../../src/kube/builtins.ts';
import { certificateAuthority } from '../support/certificates.ts';

// What a network does to a connection. No Kubernetes behaviour is involved.

const authority = await certificateAuthority();
const tls = await authority.issue('CN=localhost');

/** A client of a server that answers its nth request as `answer` says. */
async function served({ onTestFinished }, answer, create = createSecureServer) {
  const sockets = [];
  const wires = [];
  let requests = 0;
  const server = create(tls, (request, response) => answer({ request, response, sockets, wires, nth: ++requests }));
  server.on('connection', (socket) => wires.push(socket));
  server.on('secureConnection', (socket) => sockets.push(socket)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const cluster = {
    server: `https://127.0.0.1:${server.address().port}`,
    'certificate-authority-data': btoa(authority.ca),
  };
  const yaml = JSON.stringify({
    'current-context': 'one',
    contexts: [{ name: 'one', context: { cluster: 'one', user: 'one' } }],
    clusters: [{ name: 'one', cluster }],
    users: [{ name: 'one', user: { token: 'made-up' } }],
  });
  const connection = await connect({ kind: 'stored', yaml }, {});
  onTestFinished(async () => {
    await connection.transport.close();
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { kube: createKube(connection).with({ patience: 20_000 }), sockets, transport: connection.transport };
}

const path = '/things';
const many = (count, make) => Promise.all(Array.from({ length: count }, make));

test('hundreds of requests share one connection', async (context) => {
  const { kube, sockets } = await served(context, ({ response }) => response.end('whole'));
  expect(await many(300, () => kube.text({ path }))).toEqual(Array(300).fill('whole'));
  expect(sockets).toHaveLength(1);
});

test('a server without HTTP/2 is spoken to in HTTP/1.1', async (context) => {
  const { kube } = await served(context, ({ request, response }) => response.end(request.httpVersion), createServer);
  expect(await many(3, () => kube.text({ path }))).toEqual(['1.1', '1.1', '1.1']);
});

test('in HTTP/1.1 there are no more connections than requests at once, deletions included', async (context) => {
  const { kube } = await served(
    context,
    ({ request, response }) => response.end(`${request.socket.remotePort}`),
    createServer,
  );
  const ports = new Set();
  await many(8, async () => {
    for (let sent = 0; sent < 25; sent++) ports.add(await kube.text({ method: 'DELETE', path, body: {} }));
  });
  expect(ports.size).toBeLessThanOrEqual(8);
});

test('large bodies with characters of several bytes pass whole, many at once', async (context) => {
  const { kube } = await served(context, async ({ request, response }) => response.end(await buffer(request)));
  const body = { value: 'é€'.repeat(200_000) };
  const replies = await many(20, () => kube.send({ method: 'PUT', path, body }));
  expect(replies.filter(({ value }) => value === body.value)).toHaveLength(20);
});

test("a deletion's body states its length, so that a proxy passes its dry run and preconditions on", async (context) => {
  const { kube } = await served(context, ({ request, response }) => response.end(request.headers['content-length']));
  expect(await kube.text({ method: 'DELETE', path, body: { a: 'é' } })).toBe('10');
});

const { NGHTTP2_CANCEL, NGHTTP2_INTERNAL_ERROR, NGHTTP2_NO_ERROR, NGHTTP2_REFUSED_STREAM } = constants;
const halfway = (then) => (seen) => seen.response.write('half', () => setTimeout(then, 20, seen));
const faults = {
  'a connection lost before the answer': ({ sockets }) => sockets[0].destroy(),
  'a connection lost in mid-answer': halfway(({ sockets }) => sockets[0].destroy()),
  'a connection reset in mid-answer, by a server that is shutting down': halfway(({ request, wires }) => {
    const { session, id } = request.stream;
    session.goaway(NGHTTP2_NO_ERROR, id);
    session.ping(() => session.ping(() => wires[0].resetAndDestroy()));
  }),
  'a refused stream': ({ request }) => request.stream.close(NGHTTP2_REFUSED_STREAM),
  'a cancelled stream': ({ request }) => request.stream.close(NGHTTP2_CANCEL),
  'a stream that fails in mid-answer': halfway(({ request }) => request.stream.destroy(new Error('failed'))),
  'a connection ended with an error': ({ request }) => request.stream.session.goaway(NGHTTP2_INTERNAL_ERROR),
};

test.for(Object.keys(faults))('%s is retried, and never taken for a reply', async (name, context) => {
  const { kube } = await served(context, (seen) => (seen.nth === 1 ? faults[name](seen) : seen.response.end('whole')));
  expect(await kube.text({ path })).toBe('whole');
});

test('a server that asks clients to move on still gives its answer, and gets a new connection', async (context) => {
  const { kube, sockets } = await served(context, ({ request, response, nth }) => {
    if (nth === 1) request.stream.session.close();
    response.end(`answer ${nth}`);
  });
  expect([await kube.text({ path }), await kube.text({ path })]).toEqual(['answer 1', 'answer 2']);
  expect(sockets).toHaveLength(2);
});

test('a connection that has fallen silent is not used again', async (context) => {
  const { kube, sockets } = await served(
    context,
    ({ request, response }) => request.url === path && response.end('whole'),
  );
  await expect(kube.text({ path: '/silent', timeout: 50 })).rejects.toThrow('did not answer in time');
  expect(await kube.text({ path })).toBe('whole');
  expect(sockets).toHaveLength(2);
});

test('watches do not use up the streams that other requests need', async (context) => {
  const limited = (options, handler) =>
    createSecureServer({ ...options, settings: { maxConcurrentStreams: 100 } }, handler);
  const { kube } = await served(
    context,
    ({ request, response }) => (request.url === path ? response.end('whole') : response.write('\n')),
    limited,
  );
  await many(200, () => kube.open({ path: '/watch' }));
  expect(await kube.text({ path })).toBe('whole');
});

test('a stop and a close each end a request that is waiting', async (context) => {
  const stopper = new AbortController();
  const { kube, transport } = await served(context, ({ nth }) =>
    nth === 1 ? stopper.abort(new Error('stopped')) : transport.close(),
  );
  await expect(kube.with({ signal: stopper.signal }).text({ path })).rejects.toThrow('stopped');
  await expect(kube.text({ path })).rejects.toThrow('the connection was closed');
});

test("a proxy's own JSON is not taken for a cluster without types, or for an empty list", async (context) => {
  const { kube } = await served(context, ({ response }) => response.end('{"error":"log in again"}'));
  await expect(discover(kube)).rejects.toThrow('is not a list');
  await expect(listObjects(kube, Pods, {}, (pod) => pod)).rejects.toThrow('is not a list');
});
