import { runsConcernedBy } from '../../backup/runs.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { listRecords } from '../../records/records.ts';
import { type Attempt, isPurgeRun, isRestoreRun, type RunRecord } from '../../records/types.ts';
import { type Inline, inline, issue, moment, paragraph, title } from '../../render/document.ts';
import { outcomeTitle, stepOutcomeList, targetOutcomeList } from '../../render/run.ts';
import { targetWords } from '../../syntax/words.ts';
import { expected, list, Problem, t } from '../../text/text.ts';
import type { PlanRequest, RepositoryCluster } from '../cluster.ts';
import { hasEvent } from './body.ts';
import { type IncidentEvent, runKey } from './events.ts';
import { isTrusted } from './runs.ts';
import type { Incident } from './state.ts';
import { amendIncident, listIncidents } from './store.ts';

/** A purge settles that a deletion is never undone, and is noted just as a restore is. */
const isNoted = (record: RunRecord) => isRestoreRun(record) || isPurgeRun(record);

/** One attempt at a restore, where it was approved, and the runs of the deletion that it undoes. */
interface Restore {
  record: RunRecord;
  attempt: Attempt;
  place: Inline;
  undone: RunRecord[];
}

/** Notes a restore that was approved on GitHub. */
export async function noteRestore(request: PlanRequest, record: RunRecord, attempt: Attempt): Promise<void> {
  if (!isNoted(record)) return;
  const { cluster, repository, plan } = request;
  const [incidents, { records }] = await Promise.all([listIncidents(repository, 'all'), listRecords(cluster)]);
  const restore = { record, attempt, place: issue(plan.thread.number), undone: runsConcernedBy(record, records) };
  await noteRestores(request, cluster.uid, incidents, [restore]);
}

/** After this long, a scan no longer asks GitHub whether a restore has been noted. */
const NEWS = 30 * 86_400_000;

/** A terminal does not write to GitHub, so whatever next looks at the cluster does. Records that it cannot read wait. */
export async function restoresInTerminals(cluster: Cluster): Promise<Restore[]> {
  const read = await listRecords(cluster).catch(expected);
  const records = read instanceof Problem ? [] : read.records;
  const isNews = ({ createdAt }: RunRecord) => cluster.kube.now() - Date.parse(createdAt) < NEWS;
  return records
    .filter((record) => record.source === 'terminal' && isNoted(record) && isNews(record))
    .toReversed()
    .flatMap((record) =>
      record.attempts
        .filter(({ outcome }) => outcome !== 'running')
        .map((attempt) => ({ record, attempt, place: t`a terminal`, undone: runsConcernedBy(record, records) })),
    );
}

/** Notes restores in the incidents of the deletions that they undo. Their stage stays: those deletions did happen. */
export async function noteRestores(
  opened: Omit<RepositoryCluster, 'cluster'>,
  clusterUid: string,
  incidents: Incident[],
  restores: Restore[],
): Promise<void> {
  for (const incident of incidents.filter(({ state }) => state.cluster.uid === clusterUid)) {
    for (const restore of restores) {
      const event = eventOf(restore);
      if (hasEvent(incident.state, event)) continue;
      const { undone } = restore;
      const isOwn =
        undone.some((run) => tellsOf(incident, run)) ||
        (undone.some((run) => wasOpenFor(incident, run)) && (await isTrusted(opened.repository, incident)));
      if (isOwn) await amendIncident(opened, incident.number, event);
    }
  }
}

const tellsOf = ({ state }: Incident, { attempts }: RunRecord) =>
  attempts.some((attempt) => hasEvent(state, { key: runKey(attempt) }));

/** A deletion that was finished in a terminal has no entry in its incident. */
function wasOpenFor({ state, openedAt }: Incident, { targets, createdAt }: RunRecord): boolean {
  const at = Date.parse(createdAt);
  const wasOpen = Date.parse(openedAt) <= at && !(Date.parse(state.resolvedAt ?? '') < at);
  return wasOpen && state.targets.some((target) => targets.includes(targetWords(target)));
}

const eventOf = ({ record, attempt, place }: Restore): IncidentEvent => ({
  key: runKey(attempt),
  entry: () => [
    ...title(
      t`${moment(attempt.startedAt)} · ${isPurgeRun(record) ? t`Purge` : t`Restore`} · ${outcomeTitle(attempt)}`,
    ),
    ...paragraph(
      inline`${list(attempt.approvedBy, 10)} approved plan ${record.id} in ${place}, to ${isPurgeRun(record) ? t`delete a backup of` : t`undo`} this deletion.`,
    ),
    ...stepOutcomeList(attempt),
    ...paragraph(attempt.error),
    ...targetOutcomeList(attempt),
  ],
  change: () => ({}),
});
