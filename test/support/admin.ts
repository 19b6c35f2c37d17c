import { Pool } from 'undici';
import { until } from './processes.ts';

/** The tests' own client, which shares no code with the product's. Objects are addressed by their manifests. */
export function adminClient(server, tls) {
  const pool = new Pool(server, { connect: tls, connections: 16 });
  const types = new Map();

  async function send(method, path, body, contentType = 'application/json') {
    const reply = await pool.request({
      method,
      path,
      headers: { 'content-type': contentType, accept: 'application/json', 'user-agent': 'scenario' },
      body: body && JSON.stringify(body),
    });
    const text = await reply.body.text();
    if (reply.statusCode >= 300) {
      throw Object.assign(new Error(`${method} ${path}: ${reply.statusCode} ${text}`), { status: reply.statusCode });
    }
    return text.startsWith('{') ? JSON.parse(text) : text;
  }

  /** Waits for the kind to be served, so that an instance can follow its CRD at once. */
  async function collection({ apiVersion, kind, metadata }) {
    const base = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
    const key = `${base} ${kind}`;
    const find = async () => (await send('GET', base)).resources.find((r) => r.kind === kind && !r.name.includes('/'));
    if (!types.has(key)) types.set(key, until(find));
    const { name, namespaced } = await types.get(key);
    return `${base}${namespaced && metadata?.namespace ? `/namespaces/${metadata.namespace}` : ''}/${name}`;
  }
  const path = async (object) => `${await collection(object)}/${encodeURIComponent(object.metadata.name)}`;

  return {
    send,
    path,
    create: async (object, query = '') => send('POST', (await collection(object)) + query, object),
    /** The live object, or undefined. */
    get: async (object) =>
      send('GET', await path(object)).catch((error) => {
        if (error.status !== 404) throw error;
      }),
    list: async (apiVersion, kind, namespace) => {
      const { items } = await send('GET', await collection({ apiVersion, kind, metadata: { namespace } }));
      return items.map((item) => ({ apiVersion, kind, ...item }));
    },
    /** A merge patch. `suffix` is a subresource or a query, such as `/status`. */
    patch: async (object, patch, suffix = '') =>
      send('PATCH', (await path(object)) + suffix, patch, 'application/merge-patch+json'),
    delete: async (object, options) => send('DELETE', await path(object), options),
    close: () => pool.destroy(),
  };
}
