import { z } from 'zod';
import { Consent } from '../../commands/consent.ts';
import {
  AdviceJson,
  CauseJson,
  ClusterJson,
  comment,
  heading,
  needs,
  ObjectJson,
  objects,
  sentences,
  TargetJson,
  TodoJson,
  time,
  UnreadJson,
  VerdictJson,
} from './common.ts';

const StepJson = z.object({
  number: z.int().describe('As --skip takes it.'),
  summary: z.string(),
  risk: z.enum(['routine', ...Consent.options]).describe('The gravest of its needs.'),
  needs: needs('The flags that it needs itself. A routine step needs none.'),
  after: z.array(z.int()).describe('The steps without which it is left out.'),
  optional: z.boolean().describe('The targets can finish without it.'),
  overridesController: z.boolean().describe('It takes something from a controller that may be at work.'),
  changes: z.array(
    z.object({
      action: z.string().describe('Such as delete, remove-finalizer or exempt.'),
      object: ObjectJson,
      fingerprint: z.string().describe('Stands for the action, the cluster, the UID and the argument.'),
    }),
  ),
});

const ElsewhereJson = z.object({
  kind: z.enum(['deletes', 'prunes', 'unknown']).describe('unknown: its controller may delete things elsewhere.'),
  object: ObjectJson,
  finalizer: z.string(),
  what: z.string().optional().describe('What its controller deletes at a provider.'),
  identifiers: z.string().optional(),
  cluster: z.string().optional().describe('The other cluster that it prunes.'),
  release: z.string().optional().describe('The release that it prunes there.'),
  objects: objects('The objects that it prunes there.').optional(),
});

const EffectsJson = z.object({
  complete: z.boolean().describe('If false, something was unreadable or refused, and an empty list proves nothing.'),
  objects: objects('Everything that is deleted in this cluster, except Events.'),
  data: objects('The volumes and snapshot contents whose data is destroyed.'),
  pods: objects('The running pods that stop.'),
  loadBalancers: objects('The Services whose load balancers stop serving.'),
  callers: objects('The webhook configurations, APIServices and CRDs that stay, and lose their Service.'),
  breaks: z
    .array(z.object({ object: ObjectJson, loses: z.enum(['controller', 'driver', 'data']), sure: z.boolean() }))
    .describe('What stays, and loses its controller, its storage driver or its data.'),
  elsewhere: z.array(ElsewhereJson).describe('What controllers delete outside this cluster.'),
});

const TreeJson = z
  .object({
    label: z.string(),
    get children() {
      return z.array(TreeJson);
    },
  })
  .meta({ id: 'tree' });

const InventoryJson = z.object({
  tree: z.array(TreeJson).describe('What holds what.'),
  resources: z.array(z.object({ kind: z.string(), namespace: z.string().optional(), names: z.array(z.string()) })),
  finalizers: z.array(
    z.object({
      name: z.string(),
      kind: z.string(),
      count: z.int(),
      verdicts: z.array(VerdictJson).describe("None for Kubernetes' own, and several if namespaces differ."),
      controller: z.string().describe('The same in words.'),
    }),
  ),
  releases: z.array(z.string()),
  etcd: z.array(AdviceJson),
});

/** A plan, whether by itself or inside the result of `apply`. */
export const PlanBodyJson = z
  .object({
    cluster: ClusterJson,
    at: time("The cluster's time at the inspection."),
    runnable: z.boolean().describe('There is something that apply can run or wait for with these credentials.'),
    provisional: z.boolean().describe('The credentials may not read all that it depends on, so it cannot run.'),
    needs: needs('The flags that it takes to run every step.'),
    targets: z.array(TargetJson),
    causes: z.array(CauseJson.extend({ targets: z.array(z.int()).describe("Indexes into the plan's targets.") })),
    steps: z.array(StepJson),
    effects: EffectsJson.describe('All that the steps set off.'),
    cautions: sentences('The effects, and other costs, in words.'),
    waits: sentences('What the run waits for after its steps.'),
    refusals: sentences('Why a target cannot be run, whatever the flags.'),
    unread: z.array(UnreadJson).describe('The reads for the targets that failed.'),
    leftovers: z.array(TodoJson).describe('What a run would leave behind.'),
    notes: z.array(z.string()),
    inventory: InventoryJson,
  })
  .meta({ id: 'plan' });

export const PlanJson = z.object({
  ...heading('plan'),
  ...PlanBodyJson.shape,
  command: z.string().optional().describe('The terminal command that runs every step, if the plan is runnable.'),
  comment,
});
