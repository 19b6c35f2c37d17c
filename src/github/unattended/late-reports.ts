import { isVerified } from '../../engine/plan/types.ts';
import { unattendedRecords, verifyAfter } from '../../engine/run/unattended.ts';
import { settled } from '../../records/records.ts';
import type { Ran } from '../../records/types.ts';
import { proposeAgain } from '../../targets/propose.ts';
import { type Text, t } from '../../text/text.ts';
import { react } from '../admit.ts';
import type { ClusterRequest } from '../cluster.ts';
import { asProblem } from '../failure.ts';
import { readIssue } from '../issues.ts';
import type { PreviewCluster } from '../previews/clean-up.ts';
import { runOptions, timeLeft } from '../runs/comment.ts';
import { openThread } from '../thread.ts';
import { clearOwed, listOwed, type OwedReport, stateOfReport } from './owed.ts';
import { answerFor } from './run-or-publish.ts';

/** Well inside GitHub's limit on creating content. */
const MOST_POSTED = 10;

/**
 * Posts the reports of unattended runs whose process died, or could not reach GitHub: those of one thread, or else all
 * of the repository's. Returns what there is to say about them.
 */
export async function postOwedReports(opened: PreviewCluster, thread?: number): Promise<Text[]> {
  const { policy, settings, log } = opened;
  if (policy.readOnly) return [];
  const all = (await listOwed(opened)).filter((owed) => owed.thread === (thread ?? owed.thread));
  const lines: Text[] = [];
  let posted = 0;
  for (const owed of all) {
    if (posted === MOST_POSTED || timeLeft(settings) <= 0 || settings.signal?.aborted) break;
    const number = String(owed.thread);
    try {
      if (!(await postOwed(opened, owed))) continue;
      posted++;
      lines.push(t`Thread ${number} now has the report of an earlier run.`);
    } catch (error) {
      lines.push(t`Thread ${number} still lacks the report of an earlier run. ${asProblem(error, log).text}`);
    }
  }
  return lines;
}

/** False when there is nothing to post, or somebody else does. */
async function postOwed(opened: PreviewCluster, owed: OwedReport): Promise<boolean> {
  const { cluster, repository, settings } = opened;
  const { key, requesters, closedAt, only, targets, cautions } = owed;
  if ((await stateOfReport(cluster, key)) !== 'abandoned') return false;
  const runs = (await unattendedRecords(cluster, key)).flatMap((stored): Ran[] => {
    const record = settled(cluster.kube, stored);
    return record.attempts.slice(-1).map((attempt) => ({ kind: 'ran', record, attempt }));
  });
  const [last, [person]] = [runs.pop(), requesters];
  if (last?.attempt.outcome === 'running') return false;
  const issue = last && (await readIssue(repository, owed.thread));
  if (!last || !issue || !person) {
    await clearOwed(cluster, key);
    return false;
  }

  const thread = openThread(repository, issue.number, settings.signingKey);
  const at = last.record.createdAt;
  const request: ClusterRequest = { ...opened, issue, thread, person, key, at, repeated: Promise.resolve(false) };
  // While the thread is locked this fails, before any incident is opened for a report that cannot be posted.
  await react(request);
  const plan = { ...(await proposeAgain(cluster, targets)), cautions };
  const wentSince = !last.attempt.endedAt && plan.targets.every(isVerified);
  runs.push(wentSince ? await verifyAfter(cluster, last, targets, runOptions(request)) : last);
  await answerFor(request, { plan, thread, key, requesters, closedAt }, runs, { only });
  await clearOwed(cluster, key);
  return true;
}
