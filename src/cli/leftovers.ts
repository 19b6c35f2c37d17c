import { userInfo } from 'node:os';
import type { Environment } from '../environment.ts';
import { type Cluster, whoAmI } from '../kube/api/cluster.ts';
import { type AllLeftovers, coversLeftovers, idsIn, listAll, surveyAll, tick } from '../leftovers/list.ts';
import { aimed, noAim } from '../render/choices.ts';
import { fleetJson, sayWith } from '../render/json/common.ts';
import { leftoversJson } from '../render/json/lists.ts';
import { leftoversView, TICK_IN_COMMENT, tickedView } from '../render/leftovers.ts';
import { duplicateNotes, notesSection, unreachableAlert } from '../render/scan.ts';
import { usage } from '../syntax/table.ts';
import type { TerminalCommand } from '../syntax/terminal.ts';
import { list, t } from '../text/text.ts';
import { fleetExit, recordsExit } from './fleet-exit.ts';
import { printAs } from './output.ts';
import { askChosen, offering } from './overview.ts';
import { suggestions } from './suggestions.ts';

type Command = Extract<TerminalCommand, { kind: 'leftovers' }>;

/** Ticks what was asked for, lists the rest, and gives the exit code. */
export async function leftoversCommand(command: Command, env: Environment): Promise<number> {
  const { every, kubeconfig, context } = command;
  const fleet = await askChosen(command, env, (cluster) => tickAndList(cluster, command), coversLeftovers);
  const { aims, printing } = every ? offering(command) : { aims: noAim, printing: suggestions(command) };
  const tickOn = (name: string) =>
    every === 'cluster' ? TICK_IN_COMMENT : suggestions({ kubeconfig, context: every ? name : context }).tick;
  const aim = (answer: AllLeftovers) => aimed(answer, aims(answer.cluster.name));
  const say = sayWith(printing);
  const json = fleetJson('fleet-leftovers', fleet, (each) => leftoversJson(aim(each), say), say);
  const document = [
    ...tickedView(command.tick),
    ...unreachableAlert(fleet),
    ...fleet.clusters.flatMap((each) => leftoversView(aim(each), tickOn(each.cluster.name))),
    ...notesSection(duplicateNotes(fleet)),
  ];
  printAs(command.output, document, (!every && json.clusters[0]) || json, printing);
  return Math.max(fleetExit(fleet), recordsExit(fleet.clusters.flatMap(({ unreadable }) => unreadable)));
}

async function tickAndList(cluster: Cluster, command: Command): Promise<AllLeftovers> {
  const [survey, user] = await Promise.all([surveyAll(cluster), command.tick.length ? whoAmI(cluster) : '']);
  const unknown = command.tick.filter((asked) => !idsIn(survey).includes(asked));
  if (unknown.length) {
    const next = survey.unreadable[0]?.reason ?? t`The list's first column has the ids.`;
    const which = survey.unreadable.length ? t`known leftover` : t`leftover`;
    throw usage(t`No ${which} has the id ${list(unknown)}, so nothing was ticked. ${next}`);
  }
  await tick(survey, command.tick, user ?? userInfo().username);
  return listAll(survey, command.since);
}
