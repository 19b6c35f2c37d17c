import { once } from 'node:events';
import { createServer } from 'node:https';
import { manifest, uniqueName } from './manifests.ts';

/**
 * The part of a kubelet that the API server asks for a container's log, on a Node of its own. `logOf` gets the
 * container's `namespace`, `pod` and `container`, and whether the `previous` run is meant. It gives the whole log, or
 * nothing for a server error.
 */
export async function startLogServer({ admin, tls }, logOf) {
  const asked = [];
  const server = createServer(tls, async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, 'https://kubelet');
    const [, , namespace, pod, container] = pathname.split('/');
    asked.push(Object.fromEntries(query));
    const log = await logOf({ namespace, pod, container, previous: query.get('previous') === 'true' });
    if (log === undefined) return response.writeHead(500).end('no log');
    const stamp = query.get('timestamps') ? `${new Date().toISOString()} ` : '';
    const lines = log.split('\n').slice(-Number(query.get('tailLines') ?? Infinity));
    response.end(lines.map((line) => `${stamp}${line}\n`).join(''));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const name = uniqueName('node');
  const status = {
    conditions: [{ type: 'Ready', status: 'True' }],
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: server.address().port } },
  };
  const node = await admin.create(manifest('v1', 'Node', { name }, { status }));
  const beat = () => {
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }];
    return admin.patch(node, { status: { conditions } }, '/status').catch(() => undefined);
  };
  const heartbeat = setInterval(beat, 10_000);

  return {
    asked,
    /** Schedules a workload's pod on this node, and returns it. */
    async adopt(namespace, app) {
      const pod = (await admin.list('v1', 'Pod', namespace)).find(({ metadata }) => metadata.labels?.app === app);
      const binding = manifest('v1', 'Binding', { name: pod.metadata.name }, { target: { kind: 'Node', name } });
      await admin.send('POST', `${await admin.path(pod)}/binding`, binding);
      return pod;
    },
    stop() {
      clearInterval(heartbeat);
      server.closeAllConnections();
      server.close();
    },
  };
}
