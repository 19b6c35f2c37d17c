import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A TCP proxy on loopback that holds every packet for half a round trip, and a new connection for a whole one. */
export async function startLatencyProxy(target, roundTrip) {
  const later = (action) => setTimeout(action, roundTrip / 2);
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port: new URL(target).port, noDelay: true });
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      from.on('error', () => to.destroy()).on('close', () => later(() => to.end()));
      setTimeout(() => from.on('data', (chunk) => later(() => to.write(chunk))), roundTrip);
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  server.unref();
  return `https://127.0.0.1:${server.address().port}`;
}
