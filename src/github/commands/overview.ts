import type { Cluster } from '../../kube/api/cluster.ts';
import {
  type AllLeftovers,
  coversLeftovers,
  type FullSurvey,
  idsIn,
  listAll,
  surveyAll,
  tick,
} from '../../leftovers/list.ts';
import { aimed, byClusterName, noAim } from '../../render/choices.ts';
import { paragraph } from '../../render/document.ts';
import { commentHelp } from '../../render/help.ts';
import { leftoversView, TICK_IN_COMMENT, tickedView } from '../../render/leftovers.ts';
import { duplicateNotes, notesSection, scanView, unreachableAlert } from '../../render/scan.ts';
import { askCluster, CLUSTER_LIMIT } from '../../scan/fleet.ts';
import { coversScan } from '../../scan/types.ts';
import { expected, list, Problem, type Text, t } from '../../text/text.ts';
import { askEach, openerFor } from '../cluster.ts';
import { incidentList } from '../incident/events.ts';
import { scanAndResolve } from '../incident/from-scan.ts';
import { incidentHistory, incidentTable } from '../incident/history.ts';
import type { Incident } from '../incident/state.ts';
import { listIncidents } from '../incident/store.ts';
import { reconcile } from '../leftovers/reconcile.ts';
import { requireRole } from '../people.ts';
import { type ClusterPolicy, chooseCluster, chooseClusters } from '../policy.ts';
import { type Command, type Request, reply } from '../request.ts';

/** Scans the cluster that is named, or else all of the repository's. */
export async function scanClusters(request: Request, command: Command<'scan'>): Promise<void> {
  const policies = chooseClusters(request.policies, command.cluster);
  const permissions = policies.map((policy) => requireRole(request, policy, 'requesters'));
  // Someone who may ask about none of them is refused. Otherwise each refusal is the reason for leaving one out.
  await Promise.any(permissions).catch(() => Promise.all(permissions));
  const limit = policies.length > 1 ? CLUSTER_LIMIT : undefined;
  async function scan(policy: ClusterPolicy) {
    await permissions[policies.indexOf(policy)];
    return scanAndResolve(request, policy, limit);
  }
  const fleet = await askEach(request, policies, scan, coversScan);
  const resolved = fleet.clusters.flatMap((each) => each.resolved);
  const aims = request.policies.length > 1 ? byClusterName : noAim;
  await reply(request, [...scanView(fleet, aims), ...incidentList('Resolved, since the target has gone', resolved)]);
}

const MOST_ROWS = 50;

/** It reads only this repository's issues, which the person can read anyway. */
export async function history(request: Request, query: Command<'history'>): Promise<void> {
  if (query.cluster) chooseCluster(request.policies, query.cluster);
  await reply(request, incidentTable(await incidentHistory(request.repository, query), MOST_ROWS));
}

export function help(request: Request): Promise<void> {
  const clusters = request.policies.map(({ cluster }) => cluster);
  return reply(request, [...commentHelp(), ...paragraph(t`This repository can use ${list(clusters, 20)}.`)]);
}

/** For all clusters together, so that the commands under each list still fit the reply. */
const MOST_LEFTOVERS = 240;

type ClusterAnswer = AllLeftovers & { ticked: string[]; closed: number[]; unfinished?: Text };

/** Lists the leftovers of the cluster that is named, or else of all of the repository's. */
export async function leftovers(request: Request, command: Command<'leftovers'>): Promise<void> {
  const policies = chooseClusters(request.policies, command.cluster);
  const incidents = await listIncidents(request.repository, 'all');
  const limit = policies.length > 1 ? CLUSTER_LIMIT : undefined;
  const fleet = await askEach(
    request,
    policies,
    (policy) => checkCluster(request, policy, { incidents, ids: command.tick, limit }),
    coversLeftovers,
  );
  const aims = request.policies.length > 1 ? byClusterName : noAim;
  const most = Math.ceil(MOST_LEFTOVERS / fleet.clusters.length);
  const ticked = fleet.clusters.flatMap((answer) => answer.ticked);
  const unticked = command.tick.filter((id) => !ticked.includes(id));
  await reply(request, [
    ...tickedView(ticked),
    ...paragraph(unticked.length ? t`Not ticked, since no leftover here has that id: ${list(unticked)}.` : []),
    ...unreachableAlert(fleet),
    ...fleet.clusters.flatMap((answer) => [
      ...leftoversView(aimed(answer, aims(answer.cluster.name)), TICK_IN_COMMENT, most),
      ...incidentList('Closed', answer.closed),
      ...paragraph(answer.unfinished && t`Not every incident was brought up to date. ${answer.unfinished}`),
    ]),
    ...notesSection(duplicateNotes(fleet)),
  ]);
}

/** A cluster that runs out of time while its incidents are being written still gets its list. */
async function checkCluster(
  { repository, settings, person }: Request,
  policy: ClusterPolicy,
  { incidents, ids, limit }: { incidents: Incident[]; ids: string[]; limit?: number },
): Promise<ClusterAnswer> {
  await requireRole({ repository, person }, policy, 'requesters');
  let surveyed: { survey: FullSurvey; ticked: string[] } | undefined;
  async function check(cluster: Cluster): Promise<number[]> {
    const survey = await surveyAll(cluster);
    if (policy.readOnly && idsIn(survey).some((id) => ids.includes(id))) {
      throw new Problem(t`It is read-only, and a tick is written into its records. Tick the incident's box instead.`);
    }
    surveyed = { survey, ticked: await tick(survey, ids, person.login) };
    return reconcile({ repository, cluster, policy }, survey, incidents);
  }
  const result = await askCluster(openerFor(settings, policy), check, limit, settings.signal).catch(expected);
  if (!surveyed) throw result;
  const outcome = result instanceof Problem ? { closed: [], unfinished: result.text } : { closed: result };
  return { ...listAll(surveyed.survey), ticked: surveyed.ticked, ...outcome };
}
