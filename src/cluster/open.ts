import { digText } from '../data/dig.ts';
import { Namespaces } from '../kubernetes/builtins.ts';
import { DEFAULT_PREFIX } from '../kubernetes/etcd-keys.ts';
import type { ClusterAccess, EtcdAccess } from '../model/access.ts';
import type { Rules } from '../model/rules.ts';
import { expected, Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import { createKube, type Kube } from './client.ts';
import type { Cluster } from './cluster.ts';
import { connect } from './connection.ts';
import { tolerate } from './errors.ts';
import type { Etcd } from './etcd/client.ts';
import { isOwnEtcd } from './etcd/identity.ts';
import { METADATA } from './objects.ts';
import { objectPath } from './paths.ts';

const FIRST_CONTACT = 10_000;

/** `signal` gives the cluster up: it ends its credential plugin and all its connections. */
export async function openCluster(access: ClusterAccess, rules: Rules, signal?: AbortSignal): Promise<Cluster> {
  const connection = await connect(access.kubeconfig, process.env, signal);
  const kube = createKube(connection);
  const etcdPrefix = `/${access.etcd?.prefix ?? DEFAULT_PREFIX}`.replace(/\/+/g, '/').replace(/\/$/, '');
  let etcd: Promise<Etcd | Problem> | undefined;
  async function close() {
    const client = await etcd;
    if (!(client instanceof Problem)) client?.close();
    await connection.transport.close();
  }
  signal?.addEventListener('abort', () => void connection.transport.close());
  try {
    signal?.throwIfAborted();
    const [system, version] = await Promise.all([
      kube
        .send({
          path: objectPath({ type: Namespaces, name: 'kube-system' }),
          accept: METADATA,
          timeout: FIRST_CONTACT,
        })
        .catch(tolerate(...(access.evenUnidentified ? [403] : []))),
      kube.send({ path: '/version', timeout: FIRST_CONTACT }),
    ]);
    const uid = digText(system, 'metadata', 'uid') ?? '';
    if (!uid && !(access.evenUnidentified && digText(version, 'gitVersion')))
      throw new Problem(
        t`${connection.server.host} does not answer like a Kubernetes API server. Check the kubeconfig's server address.`,
      );
    return {
      name: access.name ?? connection.context,
      uid,
      version: digText(version, 'gitVersion') ?? 'unknown',
      namespace: connection.namespace,
      kube,
      rules,
      etcdPrefix,
      async etcd() {
        etcd ??= access.etcd && openEtcd(kube, access.etcd, etcdPrefix);
        return etcd;
      },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

async function openEtcd(kube: Kube, access: EtcdAccess, prefix: string): Promise<Etcd | Problem> {
  let etcd: Etcd | undefined;
  try {
    etcd = await (await import('./etcd/client.ts')).connectEtcd(access);
    if (await isOwnEtcd(kube, etcd, prefix)) return etcd;
    throw new Problem(
      t`The configured etcd does not hold this cluster under ${prefix}. Check its endpoints and prefix.`,
    );
  } catch (error) {
    etcd?.close();
    return expected(error);
  }
}
