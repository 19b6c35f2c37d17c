import { z } from 'zod';
import { Vote } from '../../model/approval.ts';

/** A thread gets one comment for each key, however often a delivery is repeated. */
const keyed = z.object({ key: z.string() });
const aboutPlan = keyed.extend({ id: z.string() });

/** The machine state in one of unstick's comments. */
export const Note = z.discriminatedUnion('kind', [
  keyed.extend({ kind: z.literal('reply') }),
  /** A reply to someone without write access. */
  keyed.extend({ kind: z.literal('denial') }),
  /** One part of a plan. `posting` ties together the parts that were written together. */
  aboutPlan.extend({ kind: z.literal('plan'), posting: z.string(), part: z.number(), parts: z.number() }),
  /** A receipt, because anyone with write access can edit the approver's own comment. */
  keyed.extend({ kind: z.literal('approval'), ...Vote.shape }),
  /** A run's progress, and then its report. It is `unsettled` until the incident and any follow-up plan are written. */
  aboutPlan.extend({
    kind: z.literal('run'),
    stage: z.enum(['unsettled', 'done', 'not-done']),
    /** When unstick wrote this version, which tells its own edits from other people's. */
    at: z.string().optional(),
  }),
  aboutPlan.extend({ kind: z.literal('withdrawal'), by: z.string(), supersededBy: z.string().optional() }),
]);
export type Note = z.infer<typeof Note>;
export type RunNote = Extract<Note, { kind: 'run' }>;
