import { coversScan } from '../../model/scan.ts';
import { byClusterName, noAim } from '../../render/aim.ts';
import { paragraph } from '../../render/document.ts';
import { commentHelp } from '../../render/help.ts';
import { scanView } from '../../render/scan.ts';
import { list, t } from '../../text/text.ts';
import { CLUSTER_LIMIT } from '../../workflow/fleet.ts';
import { askEach } from '../fleet.ts';
import { scanAndResolve } from '../incident/from-scan.ts';
import { incidentHistory, incidentTable } from '../incident/history.ts';
import { incidentList } from '../incident/views.ts';
import { requireRole } from '../people.ts';
import { type ClusterPolicy, chooseCluster, chooseClusters } from '../policy.ts';
import { reply } from '../reply.ts';
import type { Command, Request } from '../request.ts';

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
