import { type Logger, levels, pino } from 'pino';
import type { Environment } from '../environment.ts';
import { Problem, t } from '../text/text.ts';

/** One JSON object a line, on standard output. */
export function createLog(env: Environment): Logger {
  const level = env.LOG_LEVEL?.trim().toLowerCase() || 'info';
  if (!Object.hasOwn(levels.values, level)) throw new Problem(t`${'LOG_LEVEL'} should be debug, info, warn or error.`);
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // Errors carry whole requests and payloads, which do not belong in a log.
      serializers: { err: ({ name, message, status, stack }) => ({ type: name, message, status, stack }) },
    },
    // A Lambda is frozen as soon as its handler returns, with whatever it has not yet written.
    pino.destination({ sync: true }),
  );
}
