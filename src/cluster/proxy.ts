import { BlockList, isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { type Dispatcher, Pool, ProxyAgent } from 'undici';
import type { Environment } from '../config/environment.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import type { KubeContext } from './kubeconfig.ts';

/** A way through the kubeconfig's `proxy-url`, or else `HTTPS_PROXY`. Undefined when the server is reached directly. */
export function proxyDispatcher(
  { name, cluster }: KubeContext,
  server: URL,
  tls: ConnectionOptions,
  env: Environment,
): Dispatcher | undefined {
  const own = cluster['proxy-url'];
  if (!own && bypassesProxy(server, env.NO_PROXY || env.no_proxy || '')) return undefined;
  const written = (own || env.HTTPS_PROXY || env.https_proxy || '').trim().replace(/^socks5h:/, 'socks5:');
  const uri = written.includes('://') ? written : `http://${written}`;
  if (!/^(https?|socks5):/i.test(uri) || !URL.canParse(uri)) {
    const setting = own ? t`The ${'proxy-url'} of context ${name}` : t`${'HTTPS_PROXY'}`;
    throw new Problem(t`${setting} should be an http, https or socks5 URL.`);
  }
  return new ProxyAgent({
    uri,
    requestTls: tls,
    proxyTls: uri.startsWith('socks5:') ? undefined : { timeout: tls.timeout },
    // The answer to CONNECT is part of connecting.
    clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: tls.timeout }),
  });
}

/** kubectl's reading of `NO_PROXY`. Unlike undici's it knows CIDR ranges, which is how clusters are usually listed. */
export function bypassesProxy(server: URL, noProxy: string): boolean {
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const family = isIP(host) === 6 ? 'ipv6' : 'ipv4';
  const port = server.port || '443';
  const matches = (entry: string): boolean => {
    const [network = '', bits] = entry.split('/');
    if (bits) {
      if (!isIP(host) || isIP(network) !== isIP(host) || !(Number(bits) <= (family === 'ipv6' ? 128 : 32)))
        return false;
      const range = new BlockList();
      range.addSubnet(network, Number(bits), family);
      return range.check(host, family);
    }
    const name = entry.endsWith(`:${port}`) ? entry.slice(0, -port.length - 1) : entry;
    return name === '*' || name === host || name === server.hostname || host.endsWith(name.replace(/^(\*?\.)?/, '.'));
  };
  const entries = ['localhost', '127.0.0.0/8', '::1', ...noProxy.toLowerCase().split(/[\s,]+/)];
  return server.protocol !== 'https:' || entries.filter(Boolean).some(matches);
}
