import { clusterRules, type OperatorConfig } from '../config/operator.ts';
import { POLICY_FILE, Policy } from '../config/policy.ts';
import type { PreviewRule } from '../config/previews.ts';
import type { Rules } from '../config/rules.ts';
import { parseConfig } from '../config/yaml.ts';
import type { AutomaticRules } from '../engine/approval/automatic.ts';
import type { ApprovalRules } from '../engine/approval/quorum.ts';
import type { SignedPlan } from '../engine/approval/types.ts';
import type { Printing } from '../render/document.ts';
import { inComment } from '../render/markdown.ts';
import { sameName } from '../syntax/names.ts';
import { usage } from '../syntax/table.ts';
import { list, Problem, t } from '../text/text.ts';
import { type Repository, readFile } from './repository.ts';

/** How one repository may use one cluster: the operator's settings, as tightened by the repository's policy file. */
export interface ClusterPolicy extends ApprovalRules, AutomaticRules {
  /** This repository's own. */
  previews: PreviewRule[];
  /** The repository's dashboard shows it. */
  dashboard: boolean;
  rules: Rules;
  printing: Printing;
  /** Patterns for the repository's files that belong to the cluster. */
  paths?: string[];
  check: { block: boolean; bots: string[] };
}

/** It is read for every command. */
const LARGEST_POLICY = 128 * 1024;
const HOUR = 3_600_000;

/** The clusters that list a repository, as names with their settings. There is at least one. */
function clustersOf(config: OperatorConfig, fullName: string) {
  const listed = Object.entries(config.clusters).filter(([, { repositories }]) =>
    repositories.some((name) => sameName(name, fullName)),
  );
  if (listed.length) return listed;
  throw new Problem(
    t`${fullName} may not use any cluster. Whoever runs unstick can add it to a cluster's ${'repositories'}.`,
  );
}

/** One entry for each cluster that the repository may use. No other cluster is ever named to it. */
export async function loadPolicies(repository: Repository, config: OperatorConfig): Promise<ClusterPolicy[]> {
  const listed = clustersOf(config, repository.fullName);
  const usable = listed.filter(([, cluster]) => repository.isPrivate || cluster.allowPublicRepositories);
  if (!usable.length) {
    throw new Problem(
      t`This repository is public, and a plan shows cluster internals. Ask in a private one, or have whoever runs unstick set ${'allowPublicRepositories'}.`,
    );
  }
  const file = await readPolicy(repository);
  const names = usable.map(([name]) => name);
  checkClusterNames(file, names);

  return usable.map(([name, { approvals, allow, readOnly, previews, autoApprove, dashboard }]) => {
    const own = Object.entries(file.clusters).find(([key]) => sameName(key, name))?.[1];
    const rules = clusterRules(config, name);
    const isOwn = (rule: PreviewRule) => sameName(rule.repository, repository.fullName);
    const requesters = own?.requesters ?? file.requesters;
    return {
      cluster: name,
      requesters,
      approvers: own?.approvers ?? file.approvers,
      approvals: Math.max(approvals, own?.approvals ?? file.approvals ?? 0),
      allow,
      readOnly,
      autoApprove: (own?.autoApprove ?? file.autoApprove) === false ? [] : autoApprove,
      previews: previews.filter(isOwn),
      foreignPreviews: previews.filter((rule) => !isOwn(rule)),
      // Whoever can read the issue would see what only the requesters may ask for.
      dashboard: dashboard && (own?.dashboard ?? file.dashboard ?? (repository.isPrivate && !requesters)),
      planLifetime: own?.planLifetime ?? file.planLifetime ?? HOUR,
      paths: own?.paths,
      check: {
        block: own?.check?.block ?? file.check?.block ?? false,
        bots: own?.check?.bots ?? file.check?.bots ?? [],
      },
      printing: printing(names, name),
      rules: { ...rules, protected: [...rules.protected, ...file.protected, ...(own?.protected ?? [])] },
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
function checkClusterNames(file: Policy, names: string[]): void {
  const keys = Object.keys(file.clusters);
  for (const key of keys) {
    const invalid = t`${POLICY_FILE} is not valid: ${`clusters.${key.slice(0, 60)}`}`;
    if (!names.some((name) => sameName(name, key))) {
      throw new Problem(t`${invalid} is not a cluster of this repository, which has ${list(names, 20)}.`);
    }
    if (keys.some((other) => other !== key && sameName(other, key))) throw new Problem(t`${invalid} appears twice.`);
  }
}

export function chooseCluster(all: ClusterPolicy[], name: string | undefined): ClusterPolicy {
  const [chosen, another] = name === undefined ? all : all.filter(({ cluster }) => sameName(cluster, name));
  if (chosen && !another) return chosen;
  const flags = all.map(({ cluster }) => `--cluster ${cluster}`);
  const reason = name ? t`This repository has no cluster ${name.slice(0, 60)}.` : t`Which cluster?`;
  throw usage(t`${reason} Choose from ${list(flags, 20)}.`);
}

/** The cluster that is named, or else all. */
export const chooseClusters = (all: ClusterPolicy[], name: string | undefined): ClusterPolicy[] =>
  name ? [chooseCluster(all, name)] : all;

/** A command that is offered has to work as it stands, so it names the cluster when there is a choice. */
export const printing = (all: unknown[], cluster: string): Printing =>
  all.length > 1 ? { request: (target) => inComment([...target, '--cluster', cluster]) } : {};

export function policyFor(all: ClusterPolicy[], { cluster, ticket }: SignedPlan): ClusterPolicy {
  const policy = all.find((each) => each.cluster === cluster);
  if (!policy) throw new Problem(t`This repository may no longer use the cluster of plan ${ticket.id}.`);
  return policy;
}
