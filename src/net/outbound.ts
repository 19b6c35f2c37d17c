import { type Environment, httpsProxyIn } from '../environment.ts';
import { Problem } from '../text/text.ts';

const CONNECT_TIMEOUT = 10_000;

/**
 * `fetch` for everything outside the cluster. It obeys `HTTPS_PROXY` and `NO_PROXY`, which Node's own does not, and
 * keeps its connections, so make one for each client. `ca` is PEM text to trust in place of the system's authorities.
 */
export function outboundFetch(env: Environment, ca?: string): typeof fetch {
  if (!ca && !httpsProxyIn(env)) return (input, init) => fetch(input, init);
  let dispatcher: unknown;
  return async (input, init) => {
    const { environmentDispatcher } = await import('./proxy.ts');
    dispatcher ??= environmentDispatcher(env, { ca, timeout: CONNECT_TIMEOUT });
    return fetch(input, { ...init, dispatcher } as RequestInit).catch((error: Error) => {
      throw error.cause instanceof Problem ? error.cause : error;
    });
  };
}
