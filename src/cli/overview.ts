import type { Environment } from '../environment.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { contextNames } from '../kube/api/kubeconfig.ts';
import { openCluster } from '../kube/api/open.ts';
import { coversHistory, history } from '../records/history.ts';
import { type Aims, aimed, byClusterName } from '../render/choices.ts';
import type { Printing } from '../render/document.ts';
import { fleetJson, sayWith } from '../render/json/common.ts';
import { scanJson } from '../render/json/lists.ts';
import { historyJson } from '../render/json/plan.ts';
import { historyView } from '../render/lists.ts';
import { inComment } from '../render/markdown.ts';
import { scanView } from '../render/scan.ts';
import {
  type Answer,
  askCluster,
  askFleet,
  CLUSTER_LIMIT,
  type Fleet,
  fleetOfOne,
  type Opener,
} from '../scan/fleet.ts';
import { scan } from '../scan/scan.ts';
import { coversScan } from '../scan/types.ts';
import { usage } from '../syntax/table.ts';
import type { Audience, Connection, TerminalCommand } from '../syntax/terminal.ts';
import { Problem, t } from '../text/text.ts';
import { aimAtContext, connect } from './connect.ts';
import { fleetExit, recordsExit, scanExit } from './fleet-exit.ts';
import { printAs } from './output.ts';
import { suggestions } from './suggestions.ts';

type Command<Kind> = Extract<TerminalCommand, { kind: Kind }>;

export async function scanCommand(command: Command<'scan'>, env: Environment): Promise<number> {
  const fleet = await askChosen(command, env, scan, coversScan);
  const { aims, printing } = offering(command);
  const say = sayWith(printing);
  const json = fleetJson('fleet-scan', fleet, (each) => scanJson(aimed(each, aims(each.cluster.name)), say), say);
  printAs(command.output, scanView(fleet, aims), (!command.every && json.clusters[0]) || json, printing);
  return scanExit(fleet, command);
}

export async function historyCommand(command: Command<'history'>, env: Environment): Promise<number> {
  const fleet = await askChosen(command, env, (cluster) => history(cluster, command), coversHistory);
  const { aims, printing } = offering(command);
  const say = sayWith(printing);
  const json = fleetJson('fleet-history', fleet, (each) => historyJson(aimed(each, aims(each.cluster.name)), say), say);
  printAs(
    command.output,
    historyView(fleet),
    command.every ? json : json.clusters.flatMap(({ runs }) => runs),
    printing,
  );
  return Math.max(fleetExit(fleet), recordsExit(fleet.clusters.flatMap(({ unreadable }) => unreadable)));
}

/** How the commands in a result are spelled. Only a comment can ask for a plan on a configured cluster. */
export function offering({ every, kubeconfig, context, stuckAfter }: Connection & Audience): {
  aims: Aims;
  printing: Printing;
} {
  if (every === 'cluster') return { aims: byClusterName, printing: { request: inComment } };
  return {
    aims: (name) => aimAtContext({ kubeconfig, context: every ? name : context }),
    printing: suggestions({ stuckAfter }),
  };
}

/** Asks the clusters that the command line chose. The failure of a single one is thrown, as for any other command. */
export async function askChosen<T extends Answer>(
  command: Connection & Audience,
  env: Environment,
  ask: (cluster: Cluster) => Promise<T>,
  covers: (one: T, other: T) => boolean,
): Promise<Fleet<T>> {
  const { every, timeout } = command;
  if (!every) return fleetOfOne(await askCluster((signal) => connect(command, env, signal), ask, timeout));
  const { names, opener } = every === 'context' ? await allContexts(command, env) : await allClusters(env);
  return askFleet(names, (name) => askCluster(opener(name), ask, timeout ?? CLUSTER_LIMIT), covers);
}

interface Choice {
  names: string[];
  opener(name: string): Opener;
}

async function allContexts(connection: Connection, env: Environment): Promise<Choice> {
  const names = await contextNames(connection.kubeconfig, env);
  if (!names.length) throw new Problem(t`The kubeconfig has no contexts. Choose another with ${'--kubeconfig'}.`);
  // The variables name one cluster's etcd, and do not say whose.
  const withoutEtcd = { ...env, ETCDCTL_ENDPOINTS: undefined };
  return { names, opener: (context) => (signal) => connect({ ...connection, context }, withoutEtcd, signal) };
}

async function allClusters(env: Environment): Promise<Choice> {
  if (!env.UNSTICK_CONFIG?.trim()) {
    throw usage(t`${'--all-clusters'} needs ${'UNSTICK_CONFIG'}. For your own kubeconfig, use ${'--all-contexts'}.`);
  }
  const { clusterAccess, clusterRules, loadOperatorConfig } = await import('../config/operator.ts');
  const config = await loadOperatorConfig(env);
  return {
    names: Object.keys(config.clusters),
    opener: (name) => async (signal) =>
      openCluster(await clusterAccess(config, name, env), clusterRules(config, name), signal),
  };
}
