import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import pLimit from 'p-limit';
import { stringifyExact, tryParse } from '../../text/json.ts';
import { ApiError } from './errors.ts';
import type { Exchange, Reply, Transport } from './transport.ts';

/** An authenticated way to one API server. */
export interface Connection {
  context: string;
  /** The context's default namespace. */
  namespace?: string;
  server: URL;
  transport: Transport;
  /** Called for each request, so that a token can be renewed. */
  headers(): Promise<Record<string, string | string[]>>;
}

interface Call {
  method?: Exchange['method'];
  path: string;
  query?: Record<string, string | number | undefined>;
  /** For a PATCH, a list is a JSON patch and anything else a merge patch. */
  body?: object;
  /** Keeps the reply's 64-bit integers, as bigints. */
  exact?: boolean;
  accept?: string;
  /** Lets the server compress a large reply. */
  compressed?: boolean;
  /** Milliseconds to wait for an answer. */
  timeout?: number;
}

interface RequestOptions {
  signal?: AbortSignal;
  /** Milliseconds for which a passing fault is retried. */
  patience: number;
  /** Skips the queue, for a heartbeat that must not wait behind a thousand patches. */
  urgent?: boolean;
}

export interface Kube {
  /** Faults are retried, so every write must carry a precondition or be safe to repeat. */
  send<T>(call: Call): Promise<T>;
  /** The same, unparsed. */
  text(call: Call): Promise<string>;
  bytes(call: Call): Promise<Buffer>;
  /** An open response body, for watches. */
  open(call: Call): Promise<Readable>;
  /** How many requests may be in flight. */
  width(): number;
  /** The cluster's time. */
  now(): number;
  /** The same connections, with other options. */
  with(options: Partial<RequestOptions>): Kube;
}

/** Requests in flight, each on its own connection or all on one. To a distant server most of them are on the wire, so it takes more to keep it as busy. */
export const IN_FLIGHT = { connections: 16, streams: 64, far: 96 };
const FAR = 15;
/** How long after it last refused a connection an API server may still be starting. */
const START_UP = 30_000;
/** Longer than the 30 s that an admission webhook may take. */
const TIMEOUT = 40_000;

export function createKube({ server, transport, headers }: Connection): Kube {
  const limit = pLimit(IN_FLIGHT.connections);
  let quickest = Infinity;
  let throttled = false;
  function width(): number {
    if (quickest > FAR && quickest < Infinity) return IN_FLIGHT.far;
    return transport.isMultiplexed() ? IN_FLIGHT.streams : IN_FLIGHT.connections;
  }
  const prefix = server.pathname.replace(/\/$/, '');
  let skew = 0;
  let hasAnswered = false;
  let refusedAt = 0;
  const isStarting = () => Date.now() - refusedAt < START_UP;

  async function dispatch(call: Call, signal?: AbortSignal): Promise<Reply> {
    signal?.throwIfAborted();
    const { method = 'GET', timeout = TIMEOUT } = call;
    const query = Object.entries(call.query ?? {}).flatMap(([key, value]) =>
      value === undefined ? [] : [`${key}=${encodeURIComponent(value)}`],
    );
    const reply = await transport.request({
      method,
      path: `${prefix}${call.path}${query.length ? `?${query.join('&')}` : ''}`,
      headers: {
        ...(await headers()),
        accept: call.accept ?? 'application/json',
        'accept-encoding': call.compressed ? 'gzip' : 'identity',
        'user-agent': 'unstick',
        'content-type': contentType(call),
      },
      body: call.body && stringifyExact(call.body),
      timeout,
      // A write that is under way is seen through, so that its outcome is known.
      signal: method === 'GET' ? signal : undefined,
    });
    hasAnswered = true;
    // The header counts whole seconds, so only a clear difference is believed.
    const difference = Date.parse(String(reply.headers.date)) + 500 - Date.now();
    if (!Number.isNaN(difference)) skew = Math.abs(difference) > 3000 ? difference : 0;
    return reply;
  }

  async function attempt(call: Call, signal?: AbortSignal): Promise<Buffer | Fault> {
    try {
      const sent = performance.now();
      const reply = await dispatch(call, signal);
      quickest = Math.min(quickest, performance.now() - sent);
      const body = await bodyOf(reply);
      if (reply.status < 300) {
        limit.concurrency = Math.min(throttled ? limit.concurrency + 1 : Infinity, width());
        return body;
      }
      const error = new ApiError(
        reply.status,
        tryParse(String(body)) ?? { message: String(body) },
        isRead(call) ? call.path : undefined,
      );
      return { error, retryAfter: Number(reply.headers['retry-after']) * 1000 };
    } catch (cause) {
      signal?.throwIfAborted();
      if (!(cause instanceof Error && 'code' in cause)) throw cause;
      const code = String(cause.code);
      if (code === 'ECONNREFUSED') refusedAt = Date.now();
      return { error: new ApiError(0, { reason: code, message: cause.message || code }) };
    }
  }

  function withOptions(options: RequestOptions): Kube {
    const { signal, patience, urgent } = options;
    async function bytes(call: Call): Promise<Buffer> {
      let firstFault: number | undefined;
      for (let tries = 0; ; tries++) {
        const result = await (urgent ? attempt(call, signal) : limit(attempt, call, signal));
        if (Buffer.isBuffer(result)) return result;
        firstFault ??= Date.now();
        const allowed = retryWindow(result.error, {
          isRead: isRead(call),
          patience,
          hasAnswered,
          isStarting: isStarting(),
        });
        if (allowed >= THROTTLED_PATIENCE && result.error.status === 429) {
          throttled = true;
          limit.concurrency = Math.max(2, limit.concurrency >> 1);
        }
        // A cache that is starting asks for up to 30 s, and is usually ready much sooner.
        const asked = isCacheStarting(result.error) && isStarting() ? 0 : result.retryAfter;
        const pause = asked || Math.min(50 * 2 ** tries, 1000);
        if (Date.now() + pause - firstFault > allowed) throw result.error;
        await sleep(pause, undefined, { signal });
      }
    }
    const text = async (call: Call) => (await bytes(call)).toString();
    return {
      text,
      bytes,
      send: async (call) => tryParse(await text(call), call.exact) ?? notKubernetes(call),
      open: async (call) => (await dispatch(call, signal)).body,
      width,
      now: () => Date.now() + skew,
      with: (changes) => withOptions({ ...options, ...changes }),
    };
  }
  return withOptions({ patience: 1000 });
}

const isRead = ({ method = 'GET' }: Call) => method === 'GET';

function contentType({ method, body }: Call): string {
  if (method !== 'PATCH') return 'application/json';
  return Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json';
}

interface Fault {
  error: ApiError;
  retryAfter?: number;
}

export function notKubernetes({ path }: Call, expected = 'JSON'): never {
  throw new ApiError(502, { message: `the reply to ${path} is not ${expected}` });
}

/** Priority and fairness asks for pauses of up to 32 s, and two of those fit. */
const THROTTLED_PATIENCE = 70_000;

interface Circumstances {
  isRead: boolean;
  /** Milliseconds for which the caller would retry a passing fault. */
  patience: number;
  /** The server has answered some request before. */
  hasAnswered: boolean;
  /** It refused connections a moment ago, so its caches, types and roles may not be loaded yet. */
  isStarting: boolean;
}

/** For how many milliseconds a fault is worth retrying. One with a lasting cause is not. */
export function retryWindow(error: ApiError, { isRead, patience, hasAnswered, isStarting }: Circumstances): number {
  const { status, raw, interceptor, stored } = error;
  if (interceptor || stored) return 0;
  if (isStarting && (status >= 500 || status === 403 || isCacheStarting(error))) return patience;
  // A type's cache takes a moment to start, and never does if one of its values is unreadable.
  if (status === 429) return isCacheStarting(error) ? 2500 : Math.max(patience, THROTTLED_PATIENCE);
  // A server that is busy is slow to take new connections. One that never answered is not waited for twice.
  if (raw.reason?.endsWith('CONNECT_TIMEOUT')) return hasAnswered ? patience : 0;
  if (status === 0) return /^(ECONN|EPIPE|EAI_AGAIN|UND_ERR_SOCKET|ERR_HTTP2)/.test(raw.reason ?? '') ? patience : 0;
  if (status >= 500) return Math.min(patience, 2000);
  // A refused read stops steps, and one of several API servers can lag behind a new role or type.
  return isRead && !error.notFound && status !== 401 && status !== 410 ? Math.min(patience, 100) : 0;
}

const isCacheStarting = ({ status, raw }: ApiError): boolean => status === 429 && /initializing/.test(raw.message);

/** A little more than a page usually is, so that it comes out in one piece. */
const CHUNK = 5 * 2 ** 18;

/** The API server compresses a reply of over 128 KiB when asked, and metadata shrinks to a tenth or less. */
async function bodyOf(reply: Reply): Promise<Buffer> {
  const body = await reply.bytes();
  if (reply.headers['content-encoding'] !== 'gzip') return body;
  try {
    return gunzipSync(body, { chunkSize: CHUNK });
  } catch (cause) {
    // A reply that was cut short may show only now, and is worth another try.
    throw Object.assign(new Error('the reply was cut short', { cause }), { code: 'ECONNRESET' });
  }
}
