import { incidentHistory, incidentTable } from '../incident/history.ts';
import { type Command, type Request, reply } from '../request.ts';
import { chooseCluster } from '../terms.ts';

const MOST_ROWS = 50;

/** It reads only this repository's issues, which the person can read anyway. */
export async function history(request: Request, { target, cluster }: Command<'history'>): Promise<void> {
  if (cluster) chooseCluster(request.terms, cluster);
  await reply(request, incidentTable(await incidentHistory(request.repository, { target, cluster }), MOST_ROWS));
}
