import { flatMapAsync } from '../collections.ts';
import { loadOperatorConfig, type OperatorConfig, storedKubeconfig } from '../config/operator.ts';
import { DEFAULT_KEEP_BACKUPS, keepingFor } from '../config/rules.ts';
import type { Environment } from '../environment.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { openCluster } from '../kube/api/open.ts';
import { askCluster } from '../scan/fleet.ts';
import { expected, list, Problem, t } from '../text/text.ts';
import { warn } from './output.ts';

/**
 * The caller's cluster, with the `protected`, `keepData` and `keepBackups` of each configured cluster that is the same one. An entry that cannot be
 * told apart from it counts as the same.
 */
export async function withProtected(cluster: Cluster, env: Environment): Promise<Cluster> {
  const config = await loadOperatorConfig(env);
  const entries = await flatMapAsync(Object.entries(config.clusters), async ([name, entry]) => {
    if (!entry.protected.length && !entry.keepData && !entry.keepBackups) return [];
    let { keepBackups } = entry;
    const isSame = await isSameCluster(cluster, config, name, env).catch((error: unknown) => {
      // Another cluster's setting must not cut short the backups of this one.
      if (keepBackups && keepBackups < DEFAULT_KEEP_BACKUPS) keepBackups = undefined;
      if (!entry.protected.length && !entry.keepData && !keepBackups) return false;
      const kept = entry.keepData ? t`keeps data` : t`keeps backups longer`;
      const effect = entry.protected.length ? t`protects ${list(entry.protected, 10)}` : kept;
      warn(
        t`unstick: it cannot tell whether this is the cluster ${name} of ${'UNSTICK_CONFIG'}, so it ${effect} here too. ${expected(error).text}`,
      );
      return true;
    });
    return isSame ? [{ ...entry, keepBackups }] : [];
  });
  const rules = keepingFor(cluster.rules, ...entries.map(({ keepData }) => keepData));
  const keepBackups = Math.max(0, ...entries.map((one) => one.keepBackups ?? 0)) || undefined;
  return {
    ...cluster,
    rules: { ...rules, keepBackups, protected: [rules, ...entries].flatMap((one) => one.protected) },
  };
}

/** Names and addresses prove nothing: one cluster can have several, and a tunnel gives one to several clusters. */
async function isSameCluster({ uid, rules }: Cluster, config: OperatorConfig, name: string, env: Environment) {
  if (!uid) throw new Problem(t`Your credentials may not read the namespace ${'kube-system'}, whose UID tells.`);
  const open = async () => openCluster({ name, kubeconfig: await storedKubeconfig(config, name, env) }, rules);
  return askCluster(open, async (other) => other.uid === uid);
}
