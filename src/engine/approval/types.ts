import { z } from 'zod';
import { Consent } from '../../syntax/consent.ts';
import { StoredText } from '../../syntax/stored-text.ts';
import { Target } from '../../syntax/target.ts';

/** The part of a plan that an approval refers to, and that a front end has to keep safe until then. */
export const Ticket = z.object({
  /** Eight hex digits, chosen by the front end. It also names the run record and the backup. */
  id: z.string().regex(/^[0-9a-f]{8}$/),
  clusterUid: z.string(),
  targets: z.array(Target),
  steps: z.array(
    z.object({
      number: z.number(),
      /** For the report on a step that no later inspection finds. Older tickets lack it. */
      summary: StoredText.optional(),
      needs: z.array(Consent),
      after: z.array(z.number()).optional(),
      fingerprints: z.array(z.string()),
    }),
  ),
  /** The losses of data or service that the plan showed. Absent when there are none. */
  effects: z.array(z.string()).optional(),
});
export type Ticket = z.infer<typeof Ticket>;

export interface Approval {
  /** Identifies this act of approving, such as its comment's id. Deliveries that share it run once. */
  id: string;
  ticket: Ticket;
  consent: Consent[];
  /** Step numbers. */
  skip: number[];
  requestedBy: string[];
  approvedBy: string[];
  /** Where it was given: the thread's URL, or `terminal`. */
  source: string;
  /** An automatic approval holds only while the fresh plan stays inside these namespaces. */
  within?: string[];
}

export type Terms = Omit<Approval, 'id'>;

/** People are told apart by id, since a login can be changed and then taken by someone else. */
export const Person = z.object({ id: z.number(), login: z.string() });
export type Person = z.infer<typeof Person>;

/** What an approval relies on. It holds fingerprints of steps, and nothing that could be executed. */
export const SignedPlan = z.object({
  ticket: Ticket,
  cluster: z.string(),
  requesters: z.array(Person),
  postedAt: z.string(),
  /** Milliseconds. */
  lifetime: z.number(),
  /** Why it can never be approved. */
  barred: z.enum(['forecast', 'read-only', 'empty']).optional(),
  incident: z.number().optional(),
  /** The incidents whose to-dos it carries out. */
  toDosOf: z.array(z.number()).optional(),
  supersedes: z.array(z.string()),
  /** For a preview: when its pull request closed. Reopening that voids the plan. */
  closedAt: z.string().optional(),
});
export type SignedPlan = z.infer<typeof SignedPlan>;

/** One person's approval of the plan `id`, given in the comment with the id `comment`. */
export const Vote = z.object({
  id: z.string(),
  comment: z.number(),
  at: z.string(),
  approver: Person,
  consent: z.array(Consent),
  skip: z.array(z.number()),
});
export type Vote = z.infer<typeof Vote>;
