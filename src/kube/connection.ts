import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { type Dispatcher, Pool } from 'undici';
import type { KubeconfigSource } from '../model/access.ts';

/** An authenticated way to one API server. */
export interface Connection {
  context: string;
  /** The context's default namespace. */
  namespace?: string;
  server: URL;
  /** Kept-alive connections to `server`. It sets no limit of its own: the client bounds what is in flight. */
  dispatcher: Dispatcher;
  /** Called for each request, so that a token can be renewed. */
  headers(): Promise<Record<string, string>>;
}

export async function connect(source: KubeconfigSource): Promise<Connection> {
  const config = new KubeConfig();
  if (source.kind === 'in-cluster') config.loadFromCluster();
  else if (source.kind === 'stored') config.loadFromString(source.yaml);
  else if (source.path) config.loadFromFile(source.path);
  else config.loadFromDefault();
  if ('context' in source && source.context) config.setCurrentContext(source.context);
  const options: Parameters<KubeConfig['applyToHTTPSOptions']>[0] = { headers: {} };
  await config.applyToHTTPSOptions(options);
  const server = new URL(config.getCurrentCluster()?.server ?? '');
  const { ca, cert, key } = options;
  return {
    context: config.getCurrentContext(),
    server,
    dispatcher: new Pool(server.origin, { connect: { ca, cert, key } }),
    headers: async () => options.headers as Record<string, string>,
  };
}
