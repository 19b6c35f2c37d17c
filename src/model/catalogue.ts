import { z } from 'zod';
import type { Text } from './text.ts';

const sentence = z.string().trim().min(1).max(400);
const globs = z.array(z.string().trim().min(1).max(317)).max(50);
const path = z.string().trim().min(1).max(400);

/** What is known about the controller behind a finalizer. docs/operators.md explains each field. */
export const OperatorRow = z.strictObject({
  name: sentence,
  finalizers: globs.min(1),
  types: globs.min(1).optional(),
  /** The one workload that reconciles these types, never its siblings. Compare with `isWorkloadOf`. */
  workloads: globs.optional(),
  /** It may run outside the cluster, so it is never judged gone. */
  outside: z.boolean().optional(),
  deletes: sentence.optional(),
  leak: sentence,
  identifiers: z.record(z.string(), path).optional(),
  byHand: z.strictObject({ text: sentence, commands: z.array(sentence).optional() }).optional(),
  source: z.string().optional(),
});
export type OperatorRow = z.output<typeof OperatorRow>;

/** `custom`: the row is a user's, so its text is foreign. */
export type Operator = OperatorRow & { custom?: true };

export interface Catalogue {
  /** The first row that matches wins, and the users' rows come first. */
  operators: Operator[];
  /** Why the users' rows could not be read. Any finalizer may then have a row that unstick has not seen. */
  unread?: Text;
}
