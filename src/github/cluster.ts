import type { Cluster } from '../cluster/cluster.ts';
import { openCluster } from '../cluster/open.ts';
import { clusterAccess } from '../config/operator.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import type { SignedPlan } from './plans/store.ts';
import type { Settings } from './settings.ts';
import type { Terms } from './terms.ts';

/** The only way from GitHub to a cluster, and it takes the `Terms` that a listed repository alone can get. */
export async function withCluster<T>(
  { config, env }: Pick<Settings, 'config' | 'env'>,
  terms: Terms,
  use: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const cluster = await openCluster(await clusterAccess(config, terms.cluster, env), terms.rules);
  try {
    return await use(cluster);
  } finally {
    await cluster.close();
  }
}

export function requireSameCluster(cluster: Cluster, { ticket }: SignedPlan): void {
  if (cluster.uid === ticket.clusterUid) return;
  throw new Problem(
    t`The kubeconfig of ${cluster.name} now points at another cluster than the one plan ${ticket.id} was made for. Check it, then ask for a new plan.`,
  );
}
