import type { Connection, TerminalCommand } from '../commands/terminal.ts';
import type { Audience } from '../commands/terminal-values.ts';
import type { Environment } from '../config/environment.ts';
import { coversScan } from '../model/scan.ts';
import { type Aims, aimed, byClusterName } from '../render/aim.ts';
import type { Printing } from '../render/document.ts';
import { historyView } from '../render/history.ts';
import { fleetJson, sayWith } from '../render/json/common.ts';
import { historyJson } from '../render/json/run.ts';
import { scanJson } from '../render/json/scan.ts';
import { inComment } from '../render/markdown-inline.ts';
import { scanView } from '../render/scan.ts';
import { coversHistory, history } from '../workflow/history.ts';
import { scan } from '../workflow/scan.ts';
import { aimAtContext } from './connect.ts';
import { askChosen } from './fleet.ts';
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
function offering({ every, kubeconfig, context, stuckAfter }: Connection & Audience): {
  aims: Aims;
  printing: Printing;
} {
  if (every === 'cluster') return { aims: byClusterName, printing: { request: inComment } };
  return {
    aims: (name) => aimAtContext({ kubeconfig, context: every ? name : context }),
    printing: suggestions({ stuckAfter }),
  };
}
