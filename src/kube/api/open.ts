import { memoize } from '../../collections.ts';
import type { ClusterAccess, EtcdAccess, Rules } from '../../config/rules.ts';
import { digText } from '../../text/json.ts';
import { expected, Problem, t } from '../../text/text.ts';
import { Leases, Namespaces } from '../builtins.ts';
import { DEFAULT_PREFIX, keyOf } from '../etcd-keys.ts';
import { type Ref, toItem } from '../objects.ts';
import { rejectedJob, unboundJob } from './auth/github.ts';
import { createKube, type Kube } from './client.ts';
import type { Cluster } from './cluster.ts';
import { connect } from './connection.ts';
import { ApiError, tolerate } from './errors.ts';
import type { Etcd } from './etcd.ts';
import { listObjects } from './list.ts';
import { getObject, METADATA, objectPath } from './requests.ts';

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
      once: memoize((make: () => unknown) => make()) as Cluster['once'],
      close,
    };
  } catch (error) {
    await close();
    if (access.kubeconfig.kind !== 'github-oidc' || !(error instanceof ApiError)) throw error;
    if (error.status === 401) throw rejectedJob(String((await connection.headers()).authorization));
    throw / cannot impersonate /.test(error.summary) ? unboundJob(error.summary) : error;
  }
}

async function openEtcd(kube: Kube, access: EtcdAccess, prefix: string): Promise<Etcd | Problem> {
  let etcd: Etcd | undefined;
  try {
    etcd = await (await import('./etcd.ts')).connectEtcd(access);
    if (await isOwnEtcd(kube, etcd, prefix)) return etcd;
    throw new Problem(
      t`The configured etcd does not hold this cluster under ${prefix}. Check its endpoints and prefix.`,
    );
  } catch (error) {
    etcd?.close();
    return expected(error);
  }
}

/**
 * Whether this etcd is the one behind this API server. Two young clusters can agree on a revision by chance, so the
 * UID must match too. A restored copy has that UID, so the most recently renewed Lease must match as well.
 */
async function isOwnEtcd(kube: Kube, etcd: Etcd, prefix: string): Promise<boolean> {
  async function agreeOn(ref: Ref) {
    // An object can change between the two reads.
    for (let tries = 0; tries < 3; tries++) {
      const [live, stored] = await Promise.all([getObject(kube, ref, METADATA), etcd.get(keyOf(prefix, ref))]);
      if (!live?.metadata.uid || !stored || stored.revision !== live.metadata.resourceVersion) continue;
      if (stored.value.includes(live.metadata.uid)) return 'uid';
      return stored.value.subarray(0, 8).toString() === 'k8s:enc:' ? 'revision' : undefined;
    }
    return undefined;
  }
  const leases = await listObjects(kube, Leases, { namespace: 'kube-system' }, (lease) => toItem(Leases, lease));
  const newest = leases.sort((a, b) => Number(b.resourceVersion) - Number(a.resourceVersion)).slice(0, 1);
  const proofs = await Promise.all([{ type: Namespaces, name: 'kube-system' }, ...newest].map(agreeOn));
  return proofs.every(Boolean) && (proofs.length > 1 || proofs[0] === 'uid');
}
