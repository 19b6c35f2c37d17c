import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { Channel, type ClientOptions, credentials } from '@grpc/grpc-js';
import { Etcd3, type ITxnRequest } from 'etcd3';
import { flatMapAsync } from '../../collections.ts';
import type { EtcdAccess } from '../../config/rules.ts';
import { bareHost } from '../../net/host.ts';
import { excerpt } from '../../text/redact.ts';
import { Problem, t } from '../../text/text.ts';
import { memberUsage } from './metrics.ts';

interface StoredValue {
  key: string;
  value: Buffer;
  revision: string;
}

/** Bytes, of the member that has the least room. What is absent is not known. */
export interface EtcdUsage {
  size?: number;
  quota?: number;
  /** It has run out of space, and refuses writes. */
  alarmed?: boolean;
}

/** The little of etcd that unstick uses. It cannot put a key, or delete a range. */
export interface Etcd {
  get(key: string): Promise<StoredValue | undefined>;
  keys(prefix: string): Promise<string[]>;
  /** Deletes one key if it is still at this revision, and says whether it was. */
  deleteKey(key: string, revision: string): Promise<boolean>;
  usage(): Promise<EtcdUsage>;
  close(): void;
}

const PAGE = 10_000;
const within = (milliseconds: number) => ({ deadline: Date.now() + milliseconds });

function clientFor(endpoint: string, { ca, cert, key }: EtcdAccess): Etcd3 {
  const url = new URL(endpoint);
  if (url.protocol !== 'https:') return new Etcd3({ hosts: endpoint });
  const host = bareHost(url);
  const [root, privateKey, chain] = [ca, key, cert].map((pem) => (pem ? Buffer.from(pem) : null));
  const tls = credentials.createSsl(root, privateKey, chain, {
    checkServerIdentity: (_, peer) => checkServerIdentity(host, peer),
  });
  const grpcOptions: ClientOptions = {
    // gRPC would send an IP address as the TLS server name, which Node 25 refuses. The certificate is still checked for it.
    'grpc.ssl_target_name_override': isIP(host) ? 'etcd' : host,
    // A value can be 1.5 MiB, and a page of keys more.
    'grpc.max_receive_message_length': 64 * 2 ** 20,
    channelFactoryOverride: (address, _, options) => new Channel(address, tls, options),
  };
  return new Etcd3({ hosts: endpoint, grpcOptions });
}

/** Connects to whichever endpoint answers first. */
export async function connectEtcd(access: EtcdAccess): Promise<Etcd> {
  let clients: Etcd3[];
  try {
    clients = access.endpoints.map((endpoint) => clientFor(endpoint, access));
  } catch {
    throw new Problem(
      t`etcd's endpoints or certificates are malformed. An endpoint is a URL, and a certificate needs its key.`,
    );
  }
  const answering = async (client: Etcd3) => {
    await client.kv.range({ key: Buffer.from('/'), count_only: true }, within(10_000));
    return client;
  };
  const client = await Promise.any(clients.map(answering)).catch((error: AggregateError) => error);
  for (const other of clients) if (other !== client) other.close();
  if (client instanceof AggregateError) return failure(client.errors[0]);

  return {
    async get(key) {
      const { kvs } = await client.kv.range({ key: Buffer.from(key) }, within(10_000)).catch(failure);
      return kvs[0] && { key, value: kvs[0].value, revision: kvs[0].mod_revision };
    },
    async keys(prefix) {
      // The prefix ends in a slash, and `0` is the character after it.
      const range = { range_end: Buffer.from(`${prefix.slice(0, -1)}0`), keys_only: true, limit: PAGE };
      const found: string[] = [];
      for (let from = prefix; ; from = `${found.at(-1)}\0`) {
        const page = await client.kv.range({ key: Buffer.from(from), ...range }, within(30_000)).catch(failure);
        found.push(...page.kvs.map((entry) => entry.key.toString()));
        if (!page.more) return found;
      }
    },
    async deleteKey(name, revision) {
      const key = Buffer.from(name);
      const ifUnchanged: ITxnRequest = {
        compare: [{ key, target: 'Mod', result: 'Equal', mod_revision: revision }],
        success: [{ request_delete_range: { key } }],
      };
      const { succeeded } = await client.kv.txn(ifUnchanged, within(10_000)).catch(failure);
      return succeeded;
    },
    async usage() {
      const [status, members] = await Promise.all([
        client.maintenance.status(within(10_000)).catch(failure),
        flatMapAsync(access.endpoints, (endpoint) => memberUsage(endpoint, access).catch(() => [])),
      ]);
      const [tightest] = members.sort((a, b) => a.quota - a.size - (b.quota - b.size));
      return {
        size: Number(status.dbSize),
        ...tightest,
        alarmed: status.errors.some((error) => /NOSPACE/.test(error)),
      };
    },
    close: () => client.close(),
  };
}

function failure(error: Error): never {
  throw new Problem(t`etcd did not answer: ${excerpt(error.message)}. Check its endpoints and certificates.`);
}
