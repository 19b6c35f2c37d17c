import { paragraph } from '../../render/document.ts';
import { commentHelp } from '../../render/help.ts';
import { scanView } from '../../render/scan.ts';
import { list, t } from '../../text/text.ts';
import { withCluster } from '../cluster.ts';
import { scanAndResolve } from '../incident/from-scan.ts';
import { incidentHistory, incidentTable } from '../incident/history.ts';
import { incidentList } from '../incident/views.ts';
import { requireRole } from '../people.ts';
import { chooseCluster } from '../policy.ts';
import { type Command, type Request, reply } from '../request.ts';

export async function scanCluster(request: Request, command: Command<'scan'>): Promise<void> {
  const policy = chooseCluster(request.policies, command.cluster);
  await requireRole(request, policy, 'requesters');
  await withCluster(request, policy, async (opened) => {
    const { found, resolved } = await scanAndResolve(opened);
    const document = [...scanView(found), ...incidentList('Resolved, since the target has gone', resolved)];
    await reply(request, document, policy.printing);
  });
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
