import { once } from 'node:events';
import { Agent, createServer, request } from 'node:https';
import { buffer } from 'node:stream/consumers';

/**
 * Stands between unstick and the real API server. `decide` sees each request and may answer with a fault:
 * `{ status }` refuses it, `'reset'` drops it unsent, and `{ after }` sends it, calls `after`, and loses the reply.
 */
export async function startFaultProxy(plane, decide = () => undefined) {
  const agent = new Agent({ keepAlive: true, ca: plane.tls.ca });
  const seen = [];
  const server = createServer(plane.tls, async (incoming, response) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const { pathname: path, searchParams: query } = new URL(incoming.url, plane.server);
    const { method, headers } = incoming;
    const dryRun = query.has('dryRun') || body.includes('"dryRun"');
    const call = {
      connection: incoming.socket,
      method,
      path,
      query,
      headers,
      body: body.toString(),
      isWrite: method !== 'GET' && !dryRun && !path.includes('selfsubject'),
    };
    seen.push(call);
    const fault = await decide(call);
    if (fault === 'reset') return incoming.socket.destroy();
    if (fault?.status) {
      response.writeHead(fault.status, { 'content-type': 'application/json', ...fault.headers });
      return response.end(JSON.stringify({ kind: 'Status', code: fault.status, message: 'injected fault', ...fault }));
    }
    const upstream = request(plane.server + incoming.url, { method, headers, agent }, async (reply) => {
      if (!fault?.after)
        return reply.on('error', () => response.destroy()).pipe(response.writeHead(reply.statusCode, reply.headers));
      await buffer(reply);
      await fault.after();
      incoming.socket.destroy();
    });
    response.on('close', () => response.writableFinished || fault?.after || upstream.destroy());
    upstream.on('error', () => incoming.socket.destroy()).end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    seen,
    writes: () => seen.filter(({ isWrite }) => isWrite),
    kubeconfig: plane.kubeconfigFor(plane.user, { server: `https://127.0.0.1:${server.address().port}` }),
    stop() {
      server.closeAllConnections();
      server.close();
      agent.destroy();
    },
  };
}
