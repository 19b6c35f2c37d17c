import { type ClientHttp2Session, type ClientHttp2Stream, connect } from 'node:http2';
import { isIP } from 'node:net';
import { type ConnectionOptions, connect as connectTls, type TLSSocket } from 'node:tls';
import { bareHost } from '../../net/host.ts';
import type { Exchange, Reply, Transport } from './transport.ts';

/** What the API server allows on one connection. A request beyond that would queue behind watches, which never end. */
const STREAMS = 100;
/** Load balancers drop idle connections without a word. */
const IDLE = 20_000;
/** Bytes of one reply that may be on their way. The default of 64 KiB would cost a round trip for each. */
const WINDOW = 2 ** 22;

interface Link {
  socket: TLSSocket;
  /** Undefined if the server turned out not to speak HTTP/2. */
  session: Promise<ClientHttp2Session | undefined>;
  streams: number;
  /** How many it may carry: none once it is closing, or is suspected of being dead. */
  capacity: number;
}

const fault = (code: string, message: string) => Object.assign(new Error(message), { code });

/** HTTP/2, which spares a TLS handshake for each request in flight. A server that lacks it is left to `fallback`. */
export function http2(
  server: URL,
  { timeout, ...tls }: ConnectionOptions,
  fallback: () => Promise<Transport>,
): Transport {
  const host = bareHost(server);
  const links = new Set<Link>();
  /** The fallback, once the server has shown that it needs one. */
  let substitute: Promise<Transport> | undefined;
  let isClosed = false;

  function dial(): Link {
    const servername = tls.servername ?? (isIP(host) ? undefined : host);
    const port = Number(server.port || 443);
    const socket = connectTls({ ...tls, host, port, servername, ALPNProtocols: ['h2', 'http/1.1'] });
    const late = () => socket.destroy(fault('CONNECT_TIMEOUT', `no connection to ${server.host} was made in time`));
    const timer = setTimeout(late, timeout);
    const secured = new Promise((resolve, reject) => socket.once('secureConnect', resolve).on('error', reject));
    const session = secured.finally(() => clearTimeout(timer)).then(() => begin(link));
    const link: Link = { socket, session, streams: 0, capacity: STREAMS };
    for (const event of ['error', 'close']) socket.once(event, () => links.delete(link));
    links.add(link);
    return link;
  }

  function begin(link: Link): ClientHttp2Session | undefined {
    if (link.socket.alpnProtocol !== 'h2') {
      substitute ??= fallback();
      link.socket.destroy();
      return undefined;
    }
    const session = connect(server.origin, {
      createConnection: () => link.socket,
      settings: { enablePush: false, initialWindowSize: WINDOW },
      // In megabytes. Node's own 10 would refuse a few large Secrets in flight.
      maxSessionMemory: 1024,
    });
    // After a GOAWAY, Node takes a reset for an orderly end, and so half a reply for a whole one.
    link.socket.prependListener('error', (error) => session.destroy(error));
    const retire = () => {
      link.capacity = 0;
      session.close();
    };
    // Its streams report the same error.
    session.on('error', retire).on('goaway', retire).on('close', retire).setTimeout(IDLE, retire);
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(4 * WINDOW));
    return session.on('remoteSettings', ({ maxConcurrentStreams = STREAMS }) => {
      link.capacity = Math.min(link.capacity, maxConcurrentStreams);
    });
  }

  async function request(exchange: Exchange): Promise<Reply> {
    if (isClosed) throw fault('CLOSED', 'the connection was closed');
    if (substitute) return (await substitute).request(exchange);
    const link = [...links].find(({ streams, capacity }) => streams < capacity) ?? dial();
    link.streams++;
    const session = await link.session;
    if (!session) return request(exchange);
    const { method, path, headers, body, signal } = exchange;
    // Without its length, a proxy may drop the body of a DELETE, which holds its dry run and preconditions.
    const length = body ? { 'content-length': Buffer.byteLength(body) } : {};
    const head = { ...headers, ...length, ':method': method, ':path': path };
    const stream = session.request(head, { endStream: !body, signal });
    stream.once('close', () => link.streams--);
    stream.setTimeout(exchange.timeout, () => {
      // The silence may be the connection's, so the next request gets a new one.
      link.capacity = 0;
      stream.destroy(fault('ETIMEDOUT', `${server.host} did not answer in time`));
    });
    if (body) stream.end(body);
    return replyOn(stream);
  }

  return {
    request,
    isMultiplexed: () => !substitute,
    async close() {
      isClosed = true;
      for (const { socket } of links) socket.destroy(fault('CLOSED', 'the connection was closed'));
      await (await substitute)?.close();
    },
  };
}

/** When a connection is lost, Node ends its streams without an error. Only their reset code tells. */
function replyOn(stream: ClientHttp2Stream): Promise<Reply> {
  const lost = () => fault('ECONNRESET', 'the connection was lost');
  const bytes = () =>
    new Promise<Buffer>((resolve, reject) => {
      if (stream.destroyed) return reject(stream.errored ?? lost());
      const chunks: Buffer[] = [];
      stream.on('data', (chunk: Buffer) => chunks.push(chunk));
      stream.on('end', () => (stream.rstCode ? reject(lost()) : resolve(Buffer.concat(chunks))));
      stream.on('error', reject).on('close', () => stream.readableEnded || reject(lost()));
    });
  return new Promise((resolve, reject) => {
    let hasAnswered = false;
    stream.on('error', reject).on('close', () => hasAnswered || reject(lost()));
    stream.once('response', (headers) => {
      hasAnswered = true;
      resolve({ status: headers[':status'] ?? 0, headers, body: stream, bytes });
    });
  });
}
