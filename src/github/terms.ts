import type { Consent } from '../commands/consent.ts';
import { clusterRules, type OperatorConfig } from '../config/operator.ts';
import { type People, Policy } from '../config/policy.ts';
import { parseConfig } from '../config/yaml.ts';
import type { Rules } from '../model/rules.ts';
import { Problem } from '../text/problem.ts';
import { list, t } from '../text/text.ts';
import { sameName } from './names.ts';
import { type Repository, readFile } from './repository.ts';

/** The terms on which one repository may use one cluster: the operator's, as tightened by the repository's policy. */
export interface Terms {
  cluster: string;
  requesters?: People;
  approvers?: People;
  approvals: number;
  allow: Consent[];
  readOnly: boolean;
  /** Milliseconds. */
  planLifetime: number;
  rules: Rules;
}

export const POLICY_FILE = '.github/unstick.yml';
/** It is read for every command. */
const LARGEST_POLICY = 128 * 1024;
const HOUR = 3_600_000;

/** The clusters that list a repository, as names with their settings. There is at least one. */
export function clustersOf(config: OperatorConfig, fullName: string) {
  const listed = Object.entries(config.clusters).filter(([, { repositories }]) =>
    repositories.some((name) => sameName(name, fullName)),
  );
  if (listed.length) return listed;
  throw new Problem(
    t`${fullName} may not use any cluster. Whoever runs unstick can add it to a cluster's ${'repositories'}.`,
  );
}

/** One entry for each cluster that the repository may use. No other cluster is ever named to it. */
export async function loadTerms(repository: Repository, config: OperatorConfig): Promise<Terms[]> {
  const listed = clustersOf(config, repository.fullName);
  const usable = listed.filter(([, cluster]) => repository.isPrivate || cluster.allowPublicRepositories);
  if (!usable.length) {
    throw new Problem(
      t`This repository is public, and a plan shows cluster internals. Ask in a private one, or have whoever runs unstick set ${'allowPublicRepositories'}.`,
    );
  }
  const policy = await readPolicy(repository);
  const names = usable.map(([name]) => name);
  checkClusterNames(policy, names);

  return usable.map(([name, { approvals, allow, readOnly }]) => {
    const own = Object.entries(policy.clusters).find(([key]) => sameName(key, name))?.[1];
    const rules = clusterRules(config, name);
    return {
      cluster: name,
      requesters: own?.requesters ?? policy.requesters,
      approvers: own?.approvers ?? policy.approvers,
      approvals: Math.max(approvals, own?.approvals ?? policy.approvals ?? 0),
      allow,
      readOnly,
      planLifetime: own?.planLifetime ?? policy.planLifetime ?? HOUR,
      rules: { ...rules, protected: [...rules.protected, ...policy.protected, ...(own?.protected ?? [])] },
    };
  });
}

/** Both spellings are read, because a policy that is silently overlooked would let everybody in. */
async function readPolicy(repository: Repository): Promise<Policy> {
  const other = POLICY_FILE.replace(/yml$/, 'yaml');
  const [yml, yaml] = await Promise.all([readFile(repository, POLICY_FILE), readFile(repository, other)]);
  if (yml !== undefined && yaml !== undefined) throw new Problem(t`Both ${POLICY_FILE} and ${other} exist. Keep one.`);
  return parseConfig(yml ?? yaml ?? '', Policy, yaml === undefined ? POLICY_FILE : other, LARGEST_POLICY);
}

/** Rules under a mistyped name would not apply to the cluster that they were meant for. */
function checkClusterNames(policy: Policy, names: string[]): void {
  const keys = Object.keys(policy.clusters);
  for (const key of keys) {
    const invalid = t`${POLICY_FILE} is not valid: ${`clusters.${key.slice(0, 60)}`}`;
    if (!names.some((name) => sameName(name, key))) {
      throw new Problem(t`${invalid} is not a cluster of this repository, which has ${list(names, 20)}.`);
    }
    if (keys.some((other) => other !== key && sameName(other, key))) throw new Problem(t`${invalid} appears twice.`);
  }
}

export function chooseCluster(all: Terms[], name: string | undefined): Terms {
  const [chosen, another] = name === undefined ? all : all.filter(({ cluster }) => sameName(cluster, name));
  if (chosen && !another) return chosen;
  const flags = all.map(({ cluster }) => `--cluster ${cluster}`);
  const reason = name ? t`This repository has no cluster ${name.slice(0, 60)}.` : t`Which cluster?`;
  throw new Problem(t`${reason} Choose from ${list(flags, 20)}.`, 'usage');
}
