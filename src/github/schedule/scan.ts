import pLimit from 'p-limit';
import type { Logger } from 'probot';
import { prune } from '../../engine/run/prune.ts';
import type { Fleet } from '../../scan/fleet.ts';
import { coversScan, type Scan } from '../../scan/types.ts';
import { type Text, t } from '../../text/text.ts';
import { askEach, withCluster } from '../cluster.ts';
import { openForFindings, resolveGone, scanAndResolve } from '../incident/from-scan.ts';
import { listIncidents } from '../incident/store.ts';
import type { ClusterPolicy } from '../policy.ts';
import { cleanUpMissed } from '../previews/triggers.ts';
import type { Repository } from '../repository.ts';
import type { Settings } from '../settings.ts';
import { releaseExpired } from '../unattended/expired.ts';
import { postOwedReports } from '../unattended/late-reports.ts';
import { finishRoutine } from '../unattended/routine.ts';

/** For all that one scheduled scan does. That is as long as a Lambda runs, and half of the example workflow's job. */
export const SCHEDULE_LIMIT = 15 * 60_000;
/** For reading one cluster. Nobody is waiting, so a large one gets longer than in a comment. */
export const READ_LIMIT = 4 * 60_000;

/** One repository's turn. Without a signing key it cannot answer for previews. */
export interface Schedule {
  repository: Repository;
  policies: ClusterPolicy[];
  settings: Omit<Settings, 'signingKey' | 'deadline'> & { signingKey?: string; deadline: () => number };
  log: Logger;
}

/** A cluster's scan, with what the schedule did about it. */
export interface ScheduledScan extends Scan {
  incidents: { opened: number[]; known: number[]; resolved: number[]; deferred: number };
  previews: Text[];
  finished: Text[];
}

/** On each cluster by itself: cleans up missed previews, scans, keeps the incidents, finishes routine steps, and lets go of expired data and backups. */
export function scheduledScan(
  schedule: Schedule,
  chosen: ClusterPolicy[],
  limit = READ_LIMIT,
): Promise<Fleet<ScheduledScan>> {
  // GitHub limits how fast issues are created, and two names for one cluster have to see each other's.
  const inTurn = pLimit(1);
  async function scan(policy: ClusterPolicy): Promise<ScheduledScan> {
    const previews = await missedPreviews(schedule, policy);
    const { resolved, ...found } = await scanAndResolve(schedule, policy, limit);
    return withCluster(schedule, policy, async (opened) => {
      const none = { opened: [], known: [], deferred: 0 };
      const incidents = { ...(found.findings.length ? await inTurn(openForFindings, opened, found) : none), resolved };
      const finished = [
        ...(await finishRoutine(opened, found, schedule.settings)),
        ...(await releaseExpired(opened, schedule.settings)),
      ];
      if (!policy.readOnly) await prune(opened.cluster);
      return { ...found, previews, incidents, finished };
    });
  }
  return askEach(schedule, chosen, scan, coversScan);
}

/** For a repository that gets no new incidents from this cluster: its missed previews, and the incidents it has. */
export async function tidyUp(schedule: Schedule, policy: ClusterPolicy) {
  const [previews, incidents] = await Promise.all([
    missedPreviews(schedule, policy),
    listIncidents(schedule.repository, 'open'),
  ]);
  const { resolved, failure } = await resolveGone(schedule, policy, incidents, READ_LIMIT);
  if (failure) throw failure;
  return { previews, resolved };
}

/** Also posts the reports that unattended runs did not live to post. */
async function missedPreviews(schedule: Schedule, policy: ClusterPolicy): Promise<Text[]> {
  const { signingKey, deadline } = schedule.settings;
  if (!policy.previews.length && !(signingKey && policy.autoApprove.length)) return [];
  if (!signingKey) {
    return [t`Not looked at: that needs ${'UNSTICK_SIGNING_KEY'}, and a workflow's or an App's ${'GITHUB_TOKEN'}.`];
  }
  // Teardowns that drag on must leave time for the scan.
  const settings = { ...schedule.settings, signingKey, deadline: () => deadline() - READ_LIMIT };
  return withCluster({ ...schedule, settings }, policy, async (opened) => [
    ...(policy.previews.length ? await cleanUpMissed(opened) : []),
    ...(await postOwedReports(opened)),
  ]);
}
