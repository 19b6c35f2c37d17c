import { z } from 'zod';
import { Consent } from '../commands/consent.ts';
import { Target } from '../commands/target.ts';

/** The part of a plan that an approval refers to, and that a front end has to keep safe until then. */
export const Ticket = z.object({
  /** Eight hex digits, chosen by the front end. It also names the run record and the backup. */
  id: z.string().regex(/^[0-9a-f]{8}$/),
  clusterUid: z.string(),
  targets: z.array(Target),
  steps: z.array(
    z.object({
      number: z.number(),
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
}
