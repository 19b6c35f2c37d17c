import type { z } from 'zod';
import { flagWords, inOrder, isRunnable } from '../../approval/steps.ts';
import type { PlanBodyJson, PlanJson } from '../../model/output/plan.ts';
import type { Impact, Inventory, Plan, Step } from '../../model/plan.ts';
import { refusalsOf } from '../provisional.ts';
import { adviceJson, causeJson, clusterJson, headed, objectJson, type Say, targetJson, todoJson } from './common.ts';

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

const effectsJson = (impact: Impact, say: Say): Body['effects'] => ({
  complete: impact.complete,
  objects: impact.objects.map(objectJson),
  data: impact.data.map(objectJson),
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
