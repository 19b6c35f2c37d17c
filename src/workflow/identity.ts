import { asApiError } from '../cluster/errors.ts';
import { username } from '../cluster/identity.ts';
import type { Cluster } from '../cluster/open.ts';

/** The caller's Kubernetes user name, where the API server will tell it. */
export async function whoAmI({ kube }: Cluster): Promise<string | undefined> {
  const name = await username(kube).catch(asApiError);
  return name instanceof Error ? undefined : name;
}
