import { digText } from '../data/dig.ts';
import type { Kube } from './client.ts';
import type { Cluster } from './cluster.ts';
import { asApiError } from './errors.ts';

/** The user that the API server takes us for. Servers before 1.28 answer 404. */
export async function username(kube: Kube): Promise<string | undefined> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  return digText(await kube.send({ method: 'POST', path, body, timeout: 3000 }), 'status', 'userInfo', 'username');
}

export const whoAmI = ({ kube }: Cluster) => username(kube).catch((error) => void asApiError(error));
