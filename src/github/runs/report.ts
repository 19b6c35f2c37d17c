import { exceeds } from '../../approval/steps.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Plan } from '../../model/plan.ts';
import type { Attempt, RunRecord } from '../../model/record.ts';
import { proposeAgain } from '../../workflow/propose.ts';
import { noteRun } from '../incident/events.ts';
import { amendIncident, readIncident, recentIncidents } from '../incident/store.ts';
import { isResolvedBy } from '../incident/verify.ts';
import { publishPlan } from '../plans/publish.ts';
import { expiry, lifetimeOf } from '../plans/standing.ts';
import type { PostedPlan } from '../plans/store.ts';
import { doneElsewhere, printing, type Request } from '../request.ts';
import type { Terms } from '../terms.ts';
import { isSettled, putRunComment } from './comment.ts';
import { reportView } from './view.ts';

/** A plan, with the open cluster that it is for. */
export interface Scene {
  request: Request;
  cluster: Cluster;
  terms: Terms;
  plan: PostedPlan;
}

/** Gives each ended attempt its report. The cluster's record has the outcome, even if a process or GitHub failed. */
export async function catchUp(scene: Scene, record: RunRecord): Promise<void> {
  const { request, cluster, terms, plan } = scene;
  for (const attempt of record.attempts) {
    if (attempt.outcome === 'running') continue;
    if (await doneElsewhere(request, plan.thread, (comment) => isSettled(comment, attempt))) continue;
    // A follow-up plan speaks for the requesters, and their request does not last for ever.
    const recent = Date.now() - Date.parse(attempt.endedAt ?? '') <= lifetimeOf(plan, terms);
    const stalled = recent && attempt === record.attempts.at(-1) && /^(blocked|timed-out)$/.test(attempt.outcome);
    await report(scene, record, attempt, stalled ? await proposeAgain(cluster, plan.ticket.targets) : undefined);
  }
}

/** The comment is written last and whatever else fails, and is marked settled only if nothing did. */
export async function report(scene: Scene, record: RunRecord, attempt: Attempt, remaining?: Plan): Promise<void> {
  const { request, cluster, terms, plan } = scene;
  const options = printing(request.terms, terms.cluster);
  const done = attempt.outcome === 'done';
  let followUp: string | undefined;
  let stage: 'unsettled' | 'done' | 'not-done' = 'unsettled';
  try {
    const incident = await readIncident(request.repository, plan.incident);
    if (incident?.state.cluster.uid === cluster.uid) {
      const event = noteRun(
        record,
        attempt,
        await isResolvedBy(request.repository, cluster, incident, attempt, plan.ticket.targets),
      );
      await amendIncident(request.repository, incident.number, event, options);
    }
    if (remaining && !record.cancelled && needsNewPlan(scene, remaining)) {
      const { thread, requesters } = plan;
      const incidents = await recentIncidents(request.repository);
      const draft = { plan: remaining, thread, key: `plan:after-${attempt.id}`, requesters, incidents };
      followUp = await publishPlan(request, cluster, terms, draft);
    }
    stage = done ? 'done' : 'not-done';
  } finally {
    await putRunComment(plan, attempt, stage, reportView(scene, record, attempt, followUp, remaining), options);
  }
}

/** Approving the same plan again covers whatever it already showed, at the risk that it showed. */
function needsNewPlan({ plan, terms }: Scene, remaining: Plan): boolean {
  if (expiry(plan, terms)) return remaining.steps.length + remaining.waits.length > 0;
  if (exceeds(plan.ticket)(remaining.effects)) return true;
  const shown = new Map(
    plan.ticket.steps.flatMap(({ fingerprints, needs }) => fingerprints.map((each) => [each, needs])),
  );
  return remaining.steps.some(({ changes, needs }) =>
    changes.some(
      ({ fingerprint }) => !shown.has(fingerprint) || needs.some((flag) => !shown.get(fingerprint)?.includes(flag)),
    ),
  );
}
