import { BlockList, isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { Agent, type Dispatcher, Pool, ProxyAgent } from 'undici';
import { type Environment, httpsProxyIn } from '../environment.ts';
import { Problem, type Text, t } from '../text/text.ts';
import { bareHost } from './host.ts';

/** The proxy that the environment names for a server. Undefined when the server is reached directly. */
export function environmentProxy(server: URL, env: Environment): string | undefined {
  const written = httpsProxyIn(env);
  if (!written?.trim() || bypassesProxy(server, env.NO_PROXY || env.no_proxy || '')) return undefined;
  return proxyUrl(written, t`${'HTTPS_PROXY'}`);
}

/** The error names the setting and not its value, which may hold a password. */
export function proxyUrl(written: string, setting: Text): string {
  const tidy = written.trim().replace(/^socks5h:/, 'socks5:');
  const uri = tidy.includes('://') ? tidy : `http://${tidy}`;
  if (!/^(https?|socks5):/i.test(uri) || !URL.canParse(uri)) {
    throw new Problem(t`${setting} should be an http, https or socks5 URL.`);
  }
  return uri;
}

export const tunnel = (uri: string, tls: ConnectionOptions): Dispatcher =>
  new ProxyAgent({
    uri,
    requestTls: tls,
    proxyTls: uri.startsWith('socks5:') ? undefined : { timeout: tls.timeout },
    // The answer to CONNECT is part of connecting.
    clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: tls.timeout }),
  });

/** Chooses for each origin, so that a redirect obeys `NO_PROXY` too. */
export const environmentDispatcher = (env: Environment, tls: ConnectionOptions): Dispatcher =>
  new Agent({
    factory(origin) {
      const proxy = environmentProxy(new URL(origin), env);
      return proxy ? tunnel(proxy, tls) : new Pool(origin, { connect: tls });
    },
  });

/** kubectl's reading of `NO_PROXY`. Unlike undici's it knows CIDR ranges, which is how clusters are usually listed. */
export function bypassesProxy(server: URL, noProxy: string): boolean {
  const host = bareHost(server);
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
