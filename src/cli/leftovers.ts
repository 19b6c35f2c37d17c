import { userInfo } from 'node:os';
import type { Cluster } from '../kube/api/cluster.ts';
import { whoAmI } from '../kube/api/cluster.ts';
import { listLeftovers, surveyLeftovers, tickByIds } from '../leftovers/survey.ts';
import { sayWith } from '../render/json/common.ts';
import { leftoversJson } from '../render/json/lists.ts';
import { leftoversView, tickedView } from '../render/lists.ts';
import { usage } from '../syntax/table.ts';
import type { TerminalCommand } from '../syntax/terminal.ts';
import { list, t } from '../text/text.ts';
import { recordsExit } from './fleet-exit.ts';
import { printAs } from './output.ts';
import { suggestions } from './suggestions.ts';

/** Ticks what was asked for, lists the rest, and gives the exit code. */
export async function leftovers(cluster: Cluster, command: Extract<TerminalCommand, { kind: 'leftovers' }>) {
  const [survey, user] = await Promise.all([surveyLeftovers(cluster), command.tick.length ? whoAmI(cluster) : '']);
  const unknown = command.tick.filter((asked) => !survey.tracked.some(({ id }) => id === asked));
  if (unknown.length) {
    const next = survey.unreadable[0]?.reason ?? t`The list's first column has the ids.`;
    const which = survey.unreadable.length ? t`known leftover` : t`leftover`;
    throw usage(t`No ${which} has the id ${list(unknown)}, so nothing was ticked. ${next}`);
  }
  await tickByIds(survey, command.tick, user ?? userInfo().username);
  const found = listLeftovers(survey, command.since);
  const suggest = suggestions(command);
  const document = [...tickedView(command.tick), ...leftoversView(found, suggest.tick)];
  printAs(command.output, document, leftoversJson(found, sayWith(suggest)), suggest);
  return recordsExit(found.unreadable);
}
