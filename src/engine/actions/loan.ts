import { z } from 'zod';
import { parseExact } from '../../text/json.ts';

const Borrowed = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('exemption'),
    resource: z.string(),
    version: z.string().optional(),
    name: z.string(),
    original: z.unknown(),
  }),
  z.object({ kind: z.literal('api'), name: z.string(), original: z.record(z.string(), z.unknown()) }),
  z.object({
    kind: z.literal('replica'),
    resource: z.string(),
    name: z.string(),
    namespace: z.string(),
    uid: z.string(),
  }),
  z.object({
    kind: z.literal('crd'),
    name: z.string(),
    uid: z.string(),
    edits: z.array(
      z.object({
        version: z.string(),
        field: z.enum(['served', 'storage', 'schema']),
        value: z.unknown(),
        original: z.unknown(),
      }),
    ),
  }),
]);

/**
 * The marker of one temporary change. An exemption's is an annotation written together with it, since a catch-all
 * webhook blocks every other write. Any other's is a ConfigMap, written first.
 */
export const Loan = z.object({
  version: z.literal(1),
  id: z.string(),
  plan: z.string(),
  attempt: z.string(),
  createdAt: z.iso.datetime(),
  expires: z.iso.datetime(),
  what: Borrowed,
});
export type Loan = z.infer<typeof Loan>;

export function parseLoan(json = ''): Loan | undefined {
  try {
    return Loan.parse(parseExact(json));
  } catch {
    return undefined;
  }
}
