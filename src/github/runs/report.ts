import { decideFollowUp } from '../../engine/approval/follow-up.ts';
import { hasExpired, isRecent } from '../../engine/approval/quorum.ts';
import type { Plan } from '../../engine/plan/types.ts';
import type { Attempt, RunRecord } from '../../records/types.ts';
import { proposeAgain } from '../../targets/propose.ts';
import type { PlanRequest } from '../cluster.ts';
import { doneElsewhere } from '../done-elsewhere.ts';
import { noteRestore } from '../incident/restores.ts';
import { noteRuns } from '../incident/runs.ts';
import { recentIncidents } from '../incident/store.ts';
import { noteToDoRun } from '../leftovers/to-dos.ts';
import { publishPlan } from '../plans/publish.ts';
import type { RunNote } from '../state.ts';
import { isSettled, putRunComment } from './comment.ts';
import { reportView } from './view.ts';

/** Gives each ended attempt its report. The cluster's record has the outcome, even if a process or GitHub failed. */
export async function writeMissingReports(request: PlanRequest, record: RunRecord): Promise<void> {
  const { cluster, policy, plan } = request;
  for (const attempt of record.attempts) {
    if (attempt.outcome === 'running') continue;
    if (await doneElsewhere(request, plan.thread, (comment) => isSettled(comment, attempt))) continue;
    // A follow-up plan speaks for the requesters, and their request does not last for ever.
    const recent = isRecent(attempt.endedAt ?? '', plan, policy, Date.now());
    const unfinished = attempt.outcome === 'blocked' || attempt.outcome === 'timed-out';
    const stalled = recent && unfinished && attempt === record.attempts.at(-1);
    await report(request, record, attempt, stalled ? await proposeAgain(cluster, plan.ticket.targets) : undefined);
  }
}

/** The comment is written last and whatever else fails, and is marked settled only if nothing did. */
export async function report(
  request: PlanRequest,
  record: RunRecord,
  attempt: Attempt,
  remaining?: Plan,
): Promise<void> {
  let followUp: string | undefined;
  let stage: RunNote['stage'] = 'unsettled';
  try {
    // An incident that cannot be written to must not cost the follow-up plan.
    await noteInIncidents(request, record, attempt).finally(async () => {
      if (remaining) followUp = await postFollowUp(request, record, attempt, remaining);
    });
    stage = attempt.outcome === 'done' ? 'done' : 'not-done';
  } finally {
    await putRunComment(request, attempt, stage, reportView(request, record, attempt, followUp, remaining));
  }
}

async function noteInIncidents(request: PlanRequest, record: RunRecord, attempt: Attempt): Promise<void> {
  const { plan } = request;
  await noteRuns(request, plan.incident, plan.ticket.targets, [{ record, attempt }]);
  await noteRestore(request, record, attempt);
  await noteToDoRun(request, record, attempt);
}

/** Undefined when approving the same plan again covers what remains. */
async function postFollowUp(request: PlanRequest, record: RunRecord, attempt: Attempt, followUp: Plan) {
  const { repository, policy, plan } = request;
  const { ticket, thread, requesters, closedAt } = plan;
  const expired = hasExpired(plan, policy, Date.now());
  if (decideFollowUp({ record, attempt, followUp }, { by: 'comment', ticket, expired }).kind !== 'post') return;
  const incidents = await recentIncidents(repository);
  return publishPlan(request, {
    plan: followUp,
    thread,
    key: `plan:after-${attempt.id}`,
    requesters,
    incidents,
    closedAt,
  });
}
