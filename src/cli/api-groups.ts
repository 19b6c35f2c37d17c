import type { Environment } from '../environment.ts';
import { addedGroups } from '../kube/api/discovery.ts';
import { Policies } from '../kube/builtins.ts';
import { typeName } from '../kube/objects.ts';
import { discoverWithExtensions } from '../kube/reader/extensions.ts';
import { itemsOrThrow } from '../kube/reading.ts';
import type { Rights } from '../syntax/rights.ts';
import type { Connection } from '../syntax/terminal.ts';
import { expected, Problem, t } from '../text/text.ts';
import { connect } from './connect.ts';

/** RBAC cannot leave something out of `*`, so the narrower levels name every API group. */
export const namesGroups = ({ noSecrets, namespaces }: Rights): boolean => noSecrets || namespaces.length > 0;

/** The groups that a level has to name in the caller's cluster, besides Kubernetes' own. */
export async function groupsToName(asked: Rights & Connection, env: Environment): Promise<string[]> {
  if (!namesGroups(asked)) return [];
  const cluster = await connect(asked, env).catch((error: unknown) => {
    throw new Problem(
      t`These rights name the cluster's API groups, so ${'init'} has to read it. ${expected(error).text}`,
    );
  });
  const { discovery, extensions } = await discoverWithExtensions(cluster).finally(() => cluster.close());
  if (asked.noSecrets) return addedGroups(discovery);
  // kubectl would skip the policy, and go on to apply the rights that it should narrow.
  if (!discovery.types.some((type) => typeName(type) === typeName(Policies) && type.versions.includes('v1'))) {
    throw new Problem(
      t`${'--namespaces'} takes a ValidatingAdmissionPolicy, which needs Kubernetes 1.30, and ${cluster.name} has ${cluster.version}. Upgrade it, or use ${'--read-only'}.`,
    );
  }
  itemsOrThrow(extensions);
  return addedGroups(discovery, 'without extension servers');
}
