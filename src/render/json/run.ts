import type { z } from 'zod';
import { readTargetWords } from '../../commands/words.ts';
import { uniqueBy } from '../../data/collections.ts';
import type { ClusterHistory } from '../../model/fleet.ts';
import { reportable } from '../../model/leftover.ts';
import type { ApplyJson, RunJson } from '../../model/output/run.ts';
import type { Plan } from '../../model/plan.ts';
import { type Attempt, approversOf, outcomeOf, type RunRecord } from '../../model/record.ts';
import { targetOutcomes } from '../../run/outcomes.ts';
import type { Text } from '../../text/text.ts';
import { clusterJson, headed, type Say, todoJson, unreadableJson } from './common.ts';
import { planBodyJson } from './plan.ts';

type Run = z.infer<typeof RunJson>;
type Apply = z.infer<typeof ApplyJson>;

/** What one `apply` or `restore` did, over all its plans. */
export interface Applied {
  kind: Apply['kind'];
  outcome: Apply['outcome'];
  plan: Plan;
  followUps: Plan[];
  runs: RunRecord[];
  error?: Text;
  comment?: string;
}

export function applyJson({ kind, outcome, plan, followUps, runs, error, comment }: Applied, say: Say): Apply {
  const attempts = runs.flatMap((record) => record.attempts);
  const sightings = [...targetOutcomes(plan), ...attempts.flatMap(({ targets }) => targets)];
  const lastSeen = new Map(sightings.map((target) => [target.words, target]));
  const leftovers = uniqueBy(
    attempts.flatMap((attempt) => reportable(attempt.leftovers)),
    ({ key }) => key,
  );
  return {
    ...headed(kind),
    cluster: clusterJson(plan.cluster),
    outcome,
    targets: [...lastSeen.values()].map((target) => targetOutcomeJson(target, say)),
    plan: planBodyJson(plan, say),
    followUps: followUps.map((followUp) => planBodyJson(followUp, say)),
    runs: runs.map((record) => runJson(record, plan.cluster, say)),
    leftovers: leftovers.map((leftover) => todoJson(leftover, say)),
    error: error && say(error),
    comment,
  };
}

export const historyJson = ({ cluster, records, unreadable }: ClusterHistory, say: Say) => ({
  cluster: clusterJson(cluster),
  runs: records.map((record) => runJson(record, cluster, say)),
  unreadable: unreadableJson(unreadable, say),
});

const runJson = (record: RunRecord, cluster: { name: string; uid: string }, say: Say): Run => ({
  ...headed('run'),
  id: record.id,
  cluster: clusterJson(cluster),
  createdAt: record.createdAt,
  source: record.source,
  requestedBy: record.requestedBy,
  approvedBy: approversOf(record),
  outcome: outcomeOf(record),
  targets: record.targets,
  causes: record.causes,
  backedUp: record.backedUp,
  backupFile: record.backupFile,
  incident: record.incident,
  attempts: record.attempts.map((attempt) => attemptJson(attempt, say)),
  cancelled: record.cancelled,
});

const attemptJson = (attempt: Attempt, say: Say): Run['attempts'][number] => ({
  id: attempt.id,
  approval: attempt.approval,
  approvedBy: attempt.approvedBy,
  consent: attempt.consent,
  skip: attempt.skip,
  startedAt: attempt.startedAt,
  endedAt: attempt.endedAt,
  outcome: attempt.outcome,
  steps: attempt.steps.map(({ number, summary, status, needs, changed, milliseconds, error }) => ({
    number,
    summary: say(summary),
    status,
    needs,
    changed,
    milliseconds,
    error: error && say(error),
  })),
  targets: attempt.targets.map((target) => targetOutcomeJson(target, say)),
  leftovers: reportable(attempt.leftovers).map((leftover) => todoJson(leftover, say)),
  unreturned: attempt.unreturned.map(say),
  error: attempt.error && say(attempt.error),
});

const targetOutcomeJson = ({ words, outcome, hasSurvivors, detail }: Attempt['targets'][number], say: Say) => ({
  words,
  ...readTargetWords(words),
  outcome,
  hasSurvivors,
  detail: detail && say(detail),
});
