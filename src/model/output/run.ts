import { z } from 'zod';
import { Attempt, StepOutcome } from '../record.ts';
import { ClusterJson, comment, heading, IncidentLinkJson, needs, sentences, TodoJson, time } from './common.ts';
import { PlanBodyJson } from './plan.ts';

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
