import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { type Environment, httpsProxyIn } from '../environment.ts';
import { Problem, type Text, t } from '../text/text.ts';

interface Request {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

interface Reply {
  statusCode: number;
  headers: Record<string, string | string[] | undefined>;
  body: Buffer;
}

/** One request to AWS, through `HTTPS_PROXY` where that applies. `fetch` would add its loading to every cold start. */
export async function sendToAws(env: Environment, url: URL, request: Request, timeout = 10_000): Promise<Reply> {
  const mayBeProxied = httpsProxyIn(env);
  const proxy = mayBeProxied && (await import('./proxy.ts')).environmentProxy(url, env);
  try {
    return await (proxy ? sendThrough(proxy, url, request, timeout) : sendDirectly(url, request, timeout));
  } catch (error) {
    const { code, name } = error as NodeJS.ErrnoException;
    const cause = code === 'ABORT_ERR' || name.endsWith('TimeoutError') ? 'timed out' : (code ?? 'no reply');
    throw new Problem(t`Cannot reach ${url.host} (${cause}). ${remedy(env, cause, Boolean(proxy))}`);
  }
}

function remedy(env: Environment, cause: string, proxied: boolean): Text {
  if (/CERT|VERIFY/.test(cause))
    return t`If a proxy signs its certificate, set ${'NODE_EXTRA_CA_CERTS'} to the proxy's CA file.`;
  if (proxied) return t`Check that the proxy in ${'HTTPS_PROXY'} allows it, or add it to ${'NO_PROXY'}.`;
  if (env.AWS_LAMBDA_FUNCTION_NAME) return t`A function in a VPC needs a NAT gateway or a VPC endpoint.`;
  return t`Check the region, and set ${'HTTPS_PROXY'} if this network needs a proxy.`;
}

async function sendDirectly(url: URL, { method, headers, body }: Request, timeout: number): Promise<Reply> {
  const { request } = await (url.protocol === 'http:' ? import('node:http') : import('node:https'));
  // A connection kept alive across a frozen Lambda is often dead when it thaws.
  const sent = request(url, { method, headers, agent: false, signal: AbortSignal.timeout(timeout) });
  const [reply] = (await once(sent.end(body), 'response')) as [IncomingMessage];
  return { statusCode: reply.statusCode ?? 0, headers: reply.headers, body: await buffer(reply) };
}

async function sendThrough(proxy: string, url: URL, request: Request, timeout: number): Promise<Reply> {
  const dispatcher = (await import('./proxy.ts')).tunnel(proxy, { timeout });
  try {
    const { statusCode, headers, body } = await dispatcher.request({
      ...request,
      origin: url.origin,
      path: url.pathname + url.search,
      signal: AbortSignal.timeout(timeout),
    });
    return { statusCode, headers, body: await buffer(body) };
  } finally {
    await dispatcher.destroy();
  }
}
