import { z } from 'zod';
import { parseDuration } from '../commands/duration.ts';

const expected = 'expected a duration with its unit, such as 30s, 5m or 1h30m';

/** A duration in a configuration file. It parses to milliseconds. */
export const Duration = z.union([z.string(), z.literal(0)], expected).transform((value, context) => {
  const milliseconds = parseDuration(String(value));
  if (milliseconds === undefined) context.addIssue(expected);
  return milliseconds ?? z.NEVER;
});
