import { z } from 'zod';
import { Attempt, StepOutcome } from '../../../records/types.ts';
import { Consent } from '../../../syntax/consent.ts';
import {
  AdviceJson,
  CauseJson,
  ClusterJson,
  comment,
  heading,
  IncidentLinkJson,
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

const DataJson = z.object({
  ...ObjectJson.shape,
  claim: ObjectJson.optional().describe('The claim or snapshot that it belongs to.'),
  size: z.string().optional().describe('As a Kubernetes quantity.'),
});

export const EffectsJson = z.object({
  complete: z.boolean().describe('If false, something was unreadable or refused, and an empty list proves nothing.'),
  objects: objects('Everything that is deleted in this cluster, except Events.'),
  data: z.array(DataJson).describe('The volumes and snapshot contents whose data is destroyed.'),
  kept: z
    .array(DataJson.extend({ until: time('When it may be released.') }))
    .describe('Those that are kept instead, by --keep-data.'),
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

const TargetOutcomeJson = z
  .object({
    words: z.string().describe('Such as "ns payments".'),
    type: z.string().describe('plural.group, or helm, or restore.'),
    name: z.string(),
    namespace: z.string().optional(),
    outcome: Attempt.shape.targets.element.shape.outcome,
    hasSurvivors: z.boolean().optional().describe('It has gone, and not all that the plan said would go with it has.'),
    detail: z.string().optional(),
  })
  .meta({ id: 'targetOutcome' });

const AttemptJson = z.object({
  id: z.string(),
  approval: z.string().describe("The approval's id."),
  approvedBy: z.array(z.string()),
  consent: needs('The flags that the approval gave.'),
  skip: z.array(z.int()),
  startedAt: time('When it began.'),
  endedAt: time('Absent while it runs, and if it died.').optional(),
  outcome: Attempt.shape.outcome,
  steps: z.array(
    z.object({
      number: z.int(),
      summary: z.string(),
      status: StepOutcome.shape.status,
      needs: needs('The flags that it needs, with those of the steps that it depends on.'),
      changed: z.int().describe('How many objects it changed.'),
      milliseconds: z.number(),
      error: z.string().optional(),
    }),
  ),
  targets: z.array(TargetOutcomeJson),
  leftovers: z.array(TodoJson),
  unreturned: sentences('Exemptions and temporary edits that could not be put back.'),
  error: z.string().optional(),
});

export const RunJson = z
  .object({
    ...heading('run'),
    id: z.string().describe("The plan's id, as backup and restore take it."),
    cluster: ClusterJson,
    createdAt: time('When the record was made.'),
    source: z.string().describe('The word terminal, or the address of the thread on GitHub.'),
    requestedBy: z.array(z.string()),
    approvedBy: z.array(z.string()).describe('Whoever approved any attempt.'),
    outcome: z
      .enum([...Attempt.shape.outcome.options, 'cancelled', 'superseded', 'not-run'])
      .describe('That of the last attempt, unless the plan was withdrawn before it was done.'),
    targets: z.array(z.string()).describe('The words of each target.'),
    causes: z.array(z.string()).describe('The key of each cause.'),
    backedUp: z.int().describe('How many manifests the backup holds.'),
    backupFile: z.string().optional().describe('Where --backup-to put them.'),
    incident: IncidentLinkJson.optional(),
    attempts: z.array(AttemptJson).describe('One for each approval, oldest first.'),
    cancelled: z.object({ by: z.string(), at: time('When.'), supersededBy: z.string().optional() }).optional(),
  })
  .meta({ id: 'run' });

export const ApplyJson = z.object({
  ...heading('apply', 'restore'),
  cluster: ClusterJson,
  outcome: z
    .enum(['done', 'refused', 'needs-consent', 'unconfirmed', 'blocked', 'timed-out', 'interrupted', 'failed'])
    .describe('done exits with 0, failed with 1, and the others with 3.'),
  targets: z.array(TargetOutcomeJson).describe('How each target stood when it was last seen.'),
  plan: PlanBodyJson.describe('The first plan.'),
  followUps: z.array(PlanBodyJson).describe('The plans for what remained after each run. The last may not have run.'),
  runs: z.array(RunJson).describe('One for each plan that ran. If there is none, no step was performed.'),
  leftovers: z.array(TodoJson).describe('What the runs left behind.'),
  error: z.string().optional(),
  comment,
});
