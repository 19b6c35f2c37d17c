import { type AutomaticRules, approveAutomatically } from '../../engine/approval/automatic.ts';
import { logins } from '../../engine/approval/quorum.ts';
import { runUnattended } from '../../engine/run/unattended.ts';
import type { Ran } from '../../records/types.ts';
import { paragraph } from '../../render/document.ts';
import { targetsIn } from '../../syntax/target.ts';
import { proposeAgain } from '../../targets/propose.ts';
import { t } from '../../text/text.ts';
import { react } from '../admit.ts';
import type { ClusterRequest } from '../cluster.ts';
import { recentIncidents } from '../incident/store.ts';
import { type Draft, publishPlan } from '../plans/publish.ts';
import { wasReopened } from '../previews/closing.ts';
import { runOptions } from '../runs/comment.ts';
import { clearOwed, noteOwed } from './owed.ts';
import { reportRuns } from './report.ts';

type Asked = Omit<Draft, 'incidents'> & Partial<Draft>;
type Limits = Pick<AutomaticRules, 'only' | 'isInferred'>;

/**
 * Runs a plan that `autoApprove` covers, and posts any other for a person.
 * A clean run is one comment. One that sticks or leaks gets an incident, and what remains a plan of its own.
 */
export async function runOrPublish(request: ClusterRequest, draft: Asked, limits: Limits): Promise<void> {
  const { cluster, policy } = request;
  const { plan, thread, key, requesters, closedAt } = draft;
  const rules = { ...policy, ...limits };
  if (draft.forecast || approveAutomatically(plan, rules).kind === 'waits') return publish(request, draft, limits);

  // Its one comment comes last. A reaction takes the same rights, and so shows beforehand that it can be posted.
  await react(request);
  const { only } = limits;
  await noteOwed(request, {
    key,
    thread: thread.number,
    requesters,
    closedAt,
    only,
    targets: targetsIn(plan),
    cautions: plan.cautions,
  });
  const runs = await runUnattended(cluster, plan, rules, {
    key,
    requestedBy: logins(requesters),
    source: thread.url,
    options: () => runOptions(request, closedAt),
  });
  if (!runs.length) return;
  await answerFor(request, draft, runs, limits);
  await clearOwed(cluster, key);
}

/** Posts the report of some runs, and a plan for what they left. It can be repeated. */
export async function answerFor(request: ClusterRequest, draft: Asked, runs: Ran[], limits: Limits): Promise<void> {
  const { cluster, repository } = request;
  const { plan, thread, key, requesters, closedAt } = draft;
  const last = runs.at(-1);
  if (!last) return;
  const isDone = last.attempt.outcome === 'done';
  // An attempt that died may not have recorded its last change.
  const isUntouched = runs.every(({ attempt }) => attempt.endedAt && attempt.steps.every(({ changed }) => !changed));
  if (!isDone && isUntouched && (await wasReopened(repository, thread.number, closedAt))) return;

  // After a run died, a later delivery may have posted a plan for the rest in the report's place.
  const hasPlan = (await thread.find(key))?.note?.kind === 'plan';
  const reportKey = hasPlan ? `${key}:report` : key;
  if (!(await thread.find(reportKey))) await reportRuns(request, { ...draft, key: reportKey }, runs);
  if (isDone || last.record.cancelled || hasPlan) return;
  const rest = last.followUp ?? (await proposeAgain(cluster, targetsIn(plan)));
  await publish(request, { plan: rest, thread, key: `${key}:rest`, requesters, closedAt }, limits);
}

async function publish(request: ClusterRequest, asked: Asked, limits: Limits): Promise<void> {
  const { policy, repository } = request;
  if (await wasReopened(repository, asked.thread.number, asked.closedAt)) return;
  const verdict = approveAutomatically(asked.plan, { ...policy, ...limits });
  const reason = verdict.kind === 'waits' && !asked.forecast && verdict.reason;
  const why = paragraph(reason ? t`${'autoApprove'} does not cover this plan: ${reason}.` : []);
  const incidents = asked.incidents ?? (await recentIncidents(repository));
  await publishPlan(request, { ...asked, incidents, remarks: [...(asked.remarks ?? []), ...why] });
}
