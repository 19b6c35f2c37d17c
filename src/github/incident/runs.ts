import { flatMapAsync } from '../../collections.ts';
import { readRecord } from '../../records/records.ts';
import type { Attempt, RunRecord } from '../../records/types.ts';
import { inline, issue, moment, paragraph, title } from '../../render/document.ts';
import { outcomeTitle, stepOutcomeList, targetOutcomeList } from '../../render/run.ts';
import type { Target } from '../../syntax/target.ts';
import { list, t } from '../../text/text.ts';
import type { PlanRequest, RepositoryCluster } from '../cluster.ts';
import { linkIncident } from '../leftovers/incidents.ts';
import { hasEvent } from './body.ts';
import { type IncidentEvent, noteRun, runKey } from './events.ts';
import { amendIncident, listIncidents, readIncident } from './store.ts';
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

/** Notes a restore in the incidents that tell of the run it undoes. Their stage stays: that deletion did happen. */
export async function noteRestore(request: PlanRequest, record: RunRecord, attempt: Attempt): Promise<void> {
  const { cluster, repository, plan } = request;
  const ids = plan.ticket.targets.flatMap(({ kind, name }) => (kind === 'restore' ? name : []));
  if (!ids.length) return;
  const [incidents, undone] = await Promise.all([
    listIncidents(repository, 'all'),
    flatMapAsync(ids, async (id) => (await readRecord(cluster, id))?.attempts ?? []),
  ]);
  const event: IncidentEvent = {
    key: runKey(attempt),
    entry: () => [
      ...title(t`${moment(attempt.startedAt)} · Restore · ${outcomeTitle(attempt)}`),
      ...paragraph(
        inline`${list(attempt.approvedBy, 10)} approved plan ${record.id} in ${issue(plan.thread.number)}, to undo this deletion.`,
      ),
      ...stepOutcomeList(attempt),
      ...paragraph(attempt.error),
      ...targetOutcomeList(attempt),
    ],
    change: () => ({}),
  };
  for (const { number, state } of incidents) {
    const tellsOfIt = state.cluster.uid === cluster.uid && undone.some((one) => hasEvent(state, { key: runKey(one) }));
    if (tellsOfIt) await amendIncident(request, number, event);
  }
}
