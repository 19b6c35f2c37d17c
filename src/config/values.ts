import { z } from 'zod';
import type { Environment } from '../environment.ts';
import { KEEP_DATA_LIMITS, parseDuration, parseKeepData } from '../syntax/values.ts';
import { Problem, t } from '../text/text.ts';

/** A pattern that no namespace could match would protect nothing, silently. */
export const NamespacePattern = z
  .string()
  .trim()
  .toLowerCase()
  .max(253, 'expected at most 253 characters')
  .regex(/^[A-Za-z0-9*-]+$/, 'expected the name of one namespace, with * as the only wildcard');

const expectedDuration = 'expected a duration with its unit, such as 30s, 5m or 1h30m';

/** A duration in a configuration file. It parses to milliseconds. */
export const Duration = z.union([z.string(), z.literal(0)], expectedDuration).transform((value, context) => {
  const milliseconds = parseDuration(String(value));
  if (milliseconds === undefined) context.addIssue(expectedDuration);
  return milliseconds ?? z.NEVER;
});

const expectedRetention = `expected a duration such as 7d or 12h, ${KEEP_DATA_LIMITS}`;
/** How long data or a backup is kept. */
export const Retention = z.string(expectedRetention).transform((value, context) => {
  const milliseconds = parseKeepData(value);
  if (milliseconds === undefined) context.addIssue(expectedRetention);
  return milliseconds ?? z.NEVER;
});

const size = /^(\d+) ?([KMG])iB?$/;
const expectedSize = 'expected a size such as 64Mi or 1Gi';
/** A size in a configuration file. It parses to bytes. */
export const Size = z
  .string(expectedSize)
  .regex(size, expectedSize)
  .transform((text) => {
    const [, amount, unit = ''] = size.exec(text) ?? [];
    return Number(amount) * 1024 ** ('KMG'.indexOf(unit) + 1);
  });

const SHORTEST = 60_000;
const LONGEST = 7 * 86_400_000;

/** The milliseconds between a server's scheduled scans, or undefined when it has none. */
export function scanInterval(env: Environment): number | undefined {
  const setting = env.UNSTICK_SCAN_EVERY?.trim();
  if (!setting) return undefined;
  const interval = parseDuration(setting) ?? 0;
  if (interval >= SHORTEST && interval <= LONGEST) return interval;
  throw new Problem(
    t`${'UNSTICK_SCAN_EVERY'} should be a duration from ${'1m'} to ${'7d'}, such as ${'6h'}. Leave it empty for no scheduled scan.`,
  );
}
