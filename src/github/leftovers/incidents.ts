import { unique } from '../../collections.ts';
import { type Sighting, sightingsIn } from '../../leftovers/sighting.ts';
import { amendRecord } from '../../records/records.ts';
import type { Attempt, RunRecord } from '../../records/types.ts';
import { expected } from '../../text/text.ts';
import type { RepositoryCluster } from '../cluster.ts';
import { eventIndex, hasEvent } from '../incident/body.ts';
import { runKey } from '../incident/events.ts';
import type { Incident } from '../incident/state.ts';

export const toDoRunKey = ({ id }: Attempt): string => `to-do run ${id}`;

/** For the incidents of one cluster, finds those that tell of a record's run, or of what it left. */
export function incidentIndex(incidents: Incident[]) {
  const having = eventIndex(incidents);
  const ofRun = ({ attempts }: RunRecord) => unique(attempts.flatMap((attempt) => having(runKey(attempt))));
  /** A run that cleared the to-dos of many incidents gave each of them only its own boxes. */
  function ofSighting({ record, leftover }: Sighting): Incident[] {
    const cleared = record.attempts.flatMap((attempt) => having(toDoRunKey(attempt)));
    return unique([...ofRun(record), ...cleared.filter(({ state }) => hasEvent(state, leftover))]);
  }
  return { ofRun, ofSighting };
}

/** Lets the terminal, which does not read GitHub, name a leftover's incident. */
export async function linkIncident(
  { cluster, policy }: RepositoryCluster,
  record: RunRecord,
  { number, url }: Incident,
) {
  if (record.incident || !sightingsIn(record).length) return;
  const incident = { number, url };
  record.incident = incident;
  // What fails now is tried again by the next check.
  if (!policy.readOnly) await amendRecord(cluster.kube, record.id, () => ({ incident })).catch(expected);
}
