import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';

export interface Exchange {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  headers: Record<string, string | string[]>;
  body?: string;
  /** Milliseconds of silence after which it fails. */
  timeout: number;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Readable;
  /** The whole body. One that was cut short is an error. */
  bytes(): Promise<Buffer>;
}

/** Kept-alive connections to one server. It sets no limit of its own: the client bounds what is in flight. */
export interface Transport {
  /** A fault of the network is an error with a `code`. */
  request(exchange: Exchange): Promise<Reply>;
  /** Whether requests share a connection, so that one more costs no handshake. */
  isMultiplexed(): boolean;
  close(): Promise<void>;
}
