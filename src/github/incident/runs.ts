import type { Target } from '../../commands/target.ts';
import type { Attempt, RunRecord } from '../../model/record.ts';
import type { RepositoryCluster } from '../cluster.ts';
import { linkIncident } from '../leftovers/incidents.ts';
import { noteRun } from './events.ts';
import { amendIncident, readIncident } from './store.ts';
import { isResolvedBy } from './verify.ts';

/** Writes runs for some targets into their incident. */
export async function noteRuns(
  opened: RepositoryCluster,
  number: number | undefined,
  targets: Target[],
  runs: { record: RunRecord; attempt: Attempt }[],
) {
  for (const { record, attempt } of runs) {
    const incident = await readIncident(opened.repository, number);
    if (incident?.state.cluster.uid !== opened.cluster.uid) return;
    const resolved = await isResolvedBy(opened, incident, attempt, targets);
    await amendIncident(opened, incident.number, noteRun(record, attempt, resolved));
    await linkIncident(opened, record, incident);
  }
}
