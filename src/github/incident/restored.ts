import { flatMapAsync } from '../../data/collections.ts';
import type { Attempt, RunRecord } from '../../model/record.ts';
import { inline, issue, paragraph, title } from '../../render/document.ts';
import { outcomeTitle, stepOutcomeList, targetOutcomeList } from '../../render/run.ts';
import { moment } from '../../render/time.ts';
import { readRecord } from '../../store/records.ts';
import { list, t } from '../../text/text.ts';
import type { PlanRequest } from '../cluster.ts';
import { hasEvent } from './body.ts';
import { type IncidentEvent, runKey } from './events.ts';
import { amendIncident, listIncidents } from './store.ts';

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
