import type { ApiError } from './errors.ts';

/** Priority and fairness asks for pauses of up to 32 s, and two of those fit. */
export const THROTTLED_PATIENCE = 70_000;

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

export const isCacheStarting = ({ status, raw }: ApiError): boolean =>
  status === 429 && /initializing/.test(raw.message);
