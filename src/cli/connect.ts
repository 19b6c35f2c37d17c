import type { ClusterAccess, EtcdAccess } from '../config/rules.ts';
import { defaultRules } from '../config/rules.ts';
import type { Environment } from '../environment.ts';
import { readNamedFile } from '../environment.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { openCluster } from '../kube/api/open.ts';
import type { Aim } from '../render/choices.ts';
import type { Connection } from '../syntax/terminal.ts';
import { flag } from '../syntax/words.ts';
import { t } from '../text/text.ts';

/** Opens the caller's own cluster. */
export async function connect(
  connection: Connection & Pick<ClusterAccess, 'evenUnidentified'> & { quoteLogs?: boolean },
  env: Environment,
  signal?: AbortSignal,
): Promise<Cluster> {
  const {
    kubeconfig,
    context,
    stuckAfter = defaultRules.stuckAfter,
    allowKubeSystem = false,
    quoteLogs = false,
    evenUnidentified,
    keepData,
  } = connection;
  return openCluster(
    { kubeconfig: { kind: 'caller', path: kubeconfig, context }, etcd: await etcdAccess(env), evenUnidentified },
    { ...defaultRules, stuckAfter, allowKubeSystem, quoteLogs, keepData },
    signal,
  );
}

/** Aims commands at a context of the caller's own kubeconfig, in the words that the caller used. */
export function aimAtContext({ kubeconfig, context }: Connection): Aim {
  const flags = [...flag('--kubeconfig', kubeconfig), ...flag('--context', context)];
  return { unstick: flags, kubectl: flags };
}

/** The variables that etcdctl reads. Like it, we take endpoints without a scheme. */
async function etcdAccess(env: Environment): Promise<EtcdAccess | undefined> {
  const endpoints = env.ETCDCTL_ENDPOINTS?.split(/[\s,]+/).filter(Boolean);
  if (!endpoints?.length) return undefined;
  const read = (name: string) => {
    const path = env[name]?.trim();
    return path ? readNamedFile(path, t`${name}`) : undefined;
  };
  const [ca, cert, key] = await Promise.all(['ETCDCTL_CACERT', 'ETCDCTL_CERT', 'ETCDCTL_KEY'].map(read));
  const scheme = ca || cert ? 'https://' : 'http://';
  return {
    endpoints: endpoints.map((endpoint) => (endpoint.includes('://') ? endpoint : scheme + endpoint)),
    ca,
    cert,
    key,
    prefix: env.UNSTICK_ETCD_PREFIX?.trim() || undefined,
  };
}
