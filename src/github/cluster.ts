import type { Cluster } from '../cluster/cluster.ts';
import { openCluster } from '../cluster/open.ts';
import { clusterAccess } from '../config/operator.ts';
import type { SignedPlan } from '../model/approval.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import type { Opener } from '../workflow/fleet.ts';
import type { PostedPlan } from './plans/store.ts';
import type { ClusterPolicy } from './policy.ts';
import type { Repository } from './repository.ts';
import type { Request } from './request.ts';
import type { Settings } from './settings.ts';

/** A cluster that is open for a repository. */
export interface RepositoryCluster {
  repository: Repository;
  cluster: Cluster;
  policy: ClusterPolicy;
}
export type ClusterRequest = Request & RepositoryCluster;
export type PlanRequest = ClusterRequest & { plan: PostedPlan };

/** The only way from GitHub to a cluster, and it takes the policy that a listed repository alone can get. */
export const openerFor =
  ({ config, env }: Pick<Settings, 'config' | 'env'>, policy: ClusterPolicy): Opener =>
  async (signal) =>
    openCluster(await clusterAccess(config, policy.cluster, env), policy.rules, signal);

export async function withCluster<Asking extends { settings: Pick<Settings, 'config' | 'env'> }, T>(
  request: Asking,
  policy: ClusterPolicy,
  use: (opened: Asking & { cluster: Cluster; policy: ClusterPolicy }) => Promise<T>,
): Promise<T> {
  const cluster = await openerFor(request.settings, policy)();
  return use({ ...request, cluster, policy }).finally(() => cluster.close());
}

export function requireSameCluster(cluster: Cluster, { ticket }: SignedPlan): void {
  if (cluster.uid === ticket.clusterUid) return;
  throw new Problem(
    t`The kubeconfig of ${cluster.name} now points at another cluster than the one plan ${ticket.id} was made for. Check it, then ask for a new plan.`,
  );
}
