import type { ConnectionOptions } from 'node:tls';
import type { Dispatcher } from 'undici';
import type { Environment } from '../../environment.ts';
import { environmentProxy, proxyUrl, tunnel } from '../../net/proxy.ts';
import { t } from '../../text/text.ts';
import type { KubeContext } from './kubeconfig.ts';

/** A way through the kubeconfig's `proxy-url`, or else `HTTPS_PROXY`. Undefined when the server is reached directly. */
export function proxyDispatcher(
  { name, cluster }: KubeContext,
  server: URL,
  tls: ConnectionOptions,
  env: Environment,
): Dispatcher | undefined {
  const own = cluster['proxy-url'];
  const proxy = own ? proxyUrl(own, t`The ${'proxy-url'} of context ${name}`) : environmentProxy(server, env);
  return proxy ? tunnel(proxy, tls) : undefined;
}
