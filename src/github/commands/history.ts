import { incidentHistory, incidentTable } from '../incident/history.ts';
import { type Command, type Request, reply } from '../request.ts';
import { chooseCluster } from '../terms.ts';

const MOST_ROWS = 50;

/** It reads only this repository's issues, which the person can read anyway. */
export async function history(request: Request, query: Command<'history'>): Promise<void> {
  if (query.cluster) chooseCluster(request.terms, query.cluster);
  await reply(request, incidentTable(await incidentHistory(request.repository, query), MOST_ROWS));
}
