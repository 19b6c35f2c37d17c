import { z } from 'zod';
import type { Text as Sentence } from './text.ts';

/** For stored sentences. It lives apart from `text.ts` so that printing help does not load zod. */
export const Text: z.ZodType<Sentence> = z.array(
  z.union([z.string(), z.object({ code: z.string() }), z.object({ request: z.string() })]),
);
export type Text = Sentence;
