import type { Logger } from 'probot';
import { clusterAccess } from '../config/operator.ts';
import type { SignedPlan } from '../engine/approval/types.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { openCluster } from '../kube/api/open.ts';
import { type Answer, askFleet, type Fleet, type Opener } from '../scan/fleet.ts';
import { Problem, t } from '../text/text.ts';
import { asProblem } from './failure.ts';
import type { PostedPlan } from './plans/store.ts';
import { type ClusterPolicy, chooseCluster } from './policy.ts';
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

/** Asks each of a repository's clusters at once. A bug's message goes to the log, and never into the result. */
export function askEach<T extends Answer>(
  { log }: { log: Logger },
  policies: ClusterPolicy[],
  ask: (policy: ClusterPolicy) => Promise<T>,
  covers: (one: T, other: T) => boolean,
): Promise<Fleet<T>> {
  const names = policies.map(({ cluster }) => cluster);
  const askByName = (name: string) =>
    ask(chooseCluster(policies, name)).catch((error) => Promise.reject(asProblem(error, log)));
  return askFleet(names, askByName, covers);
}
