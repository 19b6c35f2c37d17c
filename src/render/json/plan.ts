import type { z } from 'zod';
import { uniqueBy } from '../../collections.ts';
import { flagWords, inOrder, isRunnable } from '../../engine/approval/steps.ts';
import type { DataName, Impact, Inventory, Plan, Step } from '../../engine/plan/types.ts';
import { targetOutcomes } from '../../engine/run/recorder.ts';
import { reportable } from '../../leftovers/types.ts';
import { type Attempt, approversOf, outcomeOf, type RunRecord } from '../../records/types.ts';
import type { ClusterHistory } from '../../scan/fleet.ts';
import { readTargetWords } from '../../syntax/words.ts';
import type { Text } from '../../text/text.ts';
import { refusalsOf } from '../plan.ts';
import {
  adviceJson,
  causeJson,
  clusterJson,
  headed,
  objectJson,
  type Say,
  targetJson,
  todoJson,
  unreadableJson,
} from './common.ts';
import type { ApplyJson, PlanBodyJson, PlanJson, RunJson } from './schemas/plan.ts';

type Body = z.infer<typeof PlanBodyJson>;

/** `command` is the `apply` for the same targets, without consent flags. */
export function planJson(plan: Plan, next: { command: string; comment?: string }, say: Say): z.infer<typeof PlanJson> {
  const body = planBodyJson(plan, say);
  const command = body.runnable ? [next.command, ...flagWords(body.needs)].join(' ') : undefined;
  return { ...headed('plan'), ...body, command, comment: next.comment };
}

export const planBodyJson = (plan: Plan, say: Say): Body => ({
  cluster: clusterJson(plan.cluster),
  at: plan.at,
  runnable: isRunnable(plan),
  provisional: !!plan.provisional,
  needs: inOrder(plan.steps.flatMap(({ needs }) => needs)),
  targets: plan.targets.map((target) => targetJson(target, say)),
  causes: plan.causes.map((cause) => ({ ...causeJson(cause, say), targets: cause.targets })),
  steps: plan.steps.map((step) => stepJson(step, say)),
  effects: effectsJson(plan.impact, say),
  cautions: plan.cautions.map(say),
  waits: plan.waits.map(say),
  refusals: refusalsOf(plan).map(say),
  unread: plan.unread.map(({ type, reason, namespace }) => ({ type, reason, namespace })),
  leftovers: plan.leftovers.map((leftover) => todoJson(leftover, say)),
  notes: plan.notes.map(say),
  inventory: inventoryJson(plan.inventory, say),
});

const stepJson = (step: Step, say: Say): Body['steps'][number] => ({
  number: step.number,
  summary: say(step.summary),
  risk: inOrder(step.needs).at(-1) ?? 'routine',
  needs: inOrder(step.needs),
  after: step.after,
  optional: !!step.optional,
  overridesController: !!step.overridesController,
  changes: step.changes.map(({ action, object, fingerprint }) => ({ action, object: objectJson(object), fingerprint })),
});

const dataJson = (data: DataName) => ({
  ...objectJson(data),
  claim: data.claim && objectJson(data.claim),
  size: data.size,
});

export const effectsJson = (impact: Impact, say: Say): Body['effects'] => ({
  complete: impact.complete,
  objects: impact.objects.map(objectJson),
  data: impact.data.map(dataJson),
  kept: impact.kept.map((one) => ({ ...dataJson(one), until: one.until })),
  pods: impact.pods.map(objectJson),
  loadBalancers: impact.loadBalancers.map(objectJson),
  callers: impact.callers.map(objectJson),
  breaks: impact.breaks.map((one) => ({ ...one, object: objectJson(one.object) })),
  elsewhere: impact.elsewhere.map((effect) => ({
    kind: effect.kind,
    object: objectJson(effect.object),
    finalizer: effect.finalizer,
    what: effect.what && say(effect.what),
    identifiers: effect.identifiers && say(effect.identifiers),
    cluster: effect.cluster,
    release: effect.release,
    objects: effect.objects?.map(objectJson),
  })),
});

const inventoryJson = ({ tree, resources, finalizers, releases, etcd }: Inventory, say: Say): Body['inventory'] => ({
  tree,
  resources: resources.map(({ kind, namespace, names }) => ({ kind, namespace, names })),
  finalizers: finalizers.map(({ name, kind, count, verdicts, controller }) => ({
    name,
    kind,
    count,
    verdicts,
    controller: say(controller),
  })),
  releases: releases.map(say),
  etcd: etcd.map((advice) => adviceJson(advice, say)),
});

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
