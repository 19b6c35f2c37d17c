import type { Dispatcher, Pool as PoolType } from 'undici';
// @ts-expect-error: undici declares types for its index only.
import request from 'undici/lib/api/api-request.js';
// @ts-expect-error: as above.
import Pool from 'undici/lib/dispatcher/pool.js';

export type Requester = Pick<Dispatcher, 'request' | 'destroy'>;

/** undici's pool without the rest of undici, whose fetch, WebSocket, cache and mocks take 20 ms to load. */
export const createPool = (origin: string, options: PoolType.Options): Requester =>
  Object.assign(new Pool(origin, options), { request });
