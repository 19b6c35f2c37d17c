import { resolve } from 'node:path';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { KubeconfigSource } from '../../config/rules.ts';
import { type Environment, httpsProxyIn, readNamedFile } from '../../environment.ts';
import { Problem, t, words } from '../../text/text.ts';
import { credentials, impersonation, pluginEnvironment } from './auth/credentials.ts';
import type { Connection } from './client.ts';
import { http2 } from './http2.ts';
import { type KubeContext, loadContext } from './kubeconfig.ts';

const CONNECT_TIMEOUT = 10_000;

export async function connect(
  source: KubeconfigSource,
  env: Environment = process.env,
  signal?: AbortSignal,
): Promise<Connection> {
  const context = { ...(await loadContext(source, env)), signal };
  const { name, cluster, user } = context;
  const server = serverUrl(context);
  const [ca, cert, key] = await Promise.all([
    readPem(context, cluster, 'certificate-authority'),
    readPem(context, user, 'client-certificate'),
    readPem(context, user, 'client-key'),
  ]);
  // Like kubectl, never send a credential in the clear. Plain HTTP is for `kubectl proxy`, which needs none.
  const credential =
    server.protocol === 'https:' ? credentials(context, { ca, cert, key }, pluginEnvironment(source, env)) : undefined;
  const tls = {
    // Built once: left to Node, every connection would parse the certificates again.
    secureContext: secureContext(name, { ca, cert, key, ...(await credential?.())?.certificate }),
    servername: cluster['tls-server-name'] || undefined,
    rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
    timeout: CONNECT_TIMEOUT,
  };
  const mayBeProxied = cluster['proxy-url'] || httpsProxyIn(env);
  const proxied = mayBeProxied && (await import('./proxy.ts')).proxyDispatcher(context, server, tls, env);
  // undici takes longer to load and warm up than a whole plan's requests take without it.
  const http1 = async () => (await import('./http1.ts')).http1(server, tls, proxied || undefined);
  const actingAs = impersonation(user);
  return {
    context: name,
    namespace: context.namespace,
    server,
    transport: proxied || server.protocol !== 'https:' ? await http1() : http2(server, tls, http1),
    async headers() {
      const authorization = (await credential?.())?.authorization;
      return { ...actingAs, ...(authorization && { authorization }) };
    },
  };
}

export function serverUrl({ name, cluster }: KubeContext): URL {
  const written = cluster.server?.trim() ?? '';
  const address = written.includes('://') ? written : `https://${written}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw new Problem(t`Context ${name} has no usable ${'server'}. It should be a URL such as ${'https://HOST:6443'}.`);
  }
  const { origin, pathname } = new URL(address);
  return new URL(origin + pathname.replace(/(?<!\/)\/+$/, ''));
}

type PemField = 'certificate-authority' | 'client-certificate' | 'client-key';

/** The PEM text that an entry holds in `FIELD-data`, or else names in `FIELD`. */
export async function readPem(
  { name }: KubeContext,
  entry: { directory: string } & Partial<Record<PemField | `${PemField}-data`, string | null>>,
  field: PemField,
): Promise<string | undefined> {
  const [data, path] = [entry[`${field}-data`], entry[field]];
  const what = t`the ${words(field)} of context ${name}`;
  const pem = data
    ? Buffer.from(data, 'base64').toString()
    : path && (await readNamedFile(resolve(entry.directory, path), what));
  if ((data || path) && !pem?.includes('-----END ')) {
    throw new Problem(t`Cannot use ${what}: it is not PEM, or is cut short. Export the kubeconfig again.`);
  }
  return pem || undefined;
}

function secureContext(name: string, pem: { ca?: string; cert?: string; key?: string }): SecureContext {
  const unusable = (reason: string) =>
    new Problem(
      t`Cannot use the client certificate of context ${name}: ${words(reason)}. Export the kubeconfig again.`,
    );
  if (!pem.cert !== !pem.key) throw unusable('it needs both a certificate and a key');
  try {
    return createSecureContext(pem);
  } catch {
    throw unusable('it or its key is damaged or encrypted, or they do not belong together');
  }
}
