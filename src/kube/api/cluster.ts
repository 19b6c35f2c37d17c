import type { Rules } from '../../config/rules.ts';
import { digText } from '../../text/json.ts';
import type { Problem } from '../../text/text.ts';
import type { Kube } from './client.ts';
import { asApiError } from './errors.ts';
import type { Etcd } from './etcd.ts';

/** An open cluster. */
export interface Cluster {
  name: string;
  /** The UID of `kube-system`. It is empty if that may not be read: see `evenUnidentified`. */
  uid: string;
  version: string;
  /** The default namespace of the kubeconfig's context. */
  namespace?: string;
  kube: Kube;
  rules: Rules;
  etcdPrefix: string;
  /** Its etcd, proved to be its own; or why that cannot be used; or undefined when no access is configured. */
  etcd(): Promise<Etcd | Problem | undefined>;
  /** Makes something once for as long as the cluster is open, which is one command or one delivery. */
  once<T>(make: () => T): T;
  close(): Promise<void>;
}

export async function usableEtcd(cluster: Cluster): Promise<Etcd | undefined> {
  const etcd = await cluster.etcd();
  return etcd instanceof Error ? undefined : etcd;
}

/** The user that the API server takes us for. Servers before 1.28 answer 404. */
export async function username(kube: Kube): Promise<string | undefined> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  return digText(await kube.send({ method: 'POST', path, body, timeout: 3000 }), 'status', 'userInfo', 'username');
}

export const whoAmI = ({ kube }: Cluster) => username(kube).catch((error) => void asApiError(error));
