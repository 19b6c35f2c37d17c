import { setImmediate } from 'node:timers/promises';
import type { ConnectionOptions } from 'node:tls';
import { type Dispatcher, Pool } from 'undici';
import type { Transport } from './transport.ts';

/** HTTP/1.1, for a proxy, for `kubectl proxy`, and for whatever else stands in front of a server and lacks HTTP/2. */
export function http1(
  { origin }: URL,
  tls: ConnectionOptions,
  dispatcher: Dispatcher = new Pool(origin, { connect: tls }),
): Transport {
  return {
    async request({ timeout, ...exchange }) {
      // undici frees a connection one turn of the event loop after its reply, and opens another for a request that comes
      // sooner. With this wait there are never more connections than requests in flight.
      await setImmediate();
      const { statusCode, headers, body } = await dispatcher.request({
        ...exchange,
        origin,
        // Left to itself, undici closes the connection after every DELETE that has a body.
        reset: false,
        headersTimeout: timeout,
        bodyTimeout: timeout,
      });
      return { status: statusCode, headers, body, bytes: async () => Buffer.from(await body.arrayBuffer()) };
    },
    isMultiplexed: () => false,
    close: () => dispatcher.destroy(),
  };
}
