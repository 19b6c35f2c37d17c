import type { RunOptions } from '../../model/run.ts';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import { requireStillClosed } from '../previews/closing.ts';
import type { Settings, Trigger } from '../request.ts';

const RUN_LIMIT = 10 * 60_000;
/** Kept back from a host's deadline, to put back what was borrowed and to report. */
export const WIND_DOWN = 45_000;

/** How long a run that starts now may take. */
export const timeLeft = ({ deadline }: Pick<Settings, 'deadline'>): number =>
  Math.min(RUN_LIMIT, (deadline?.() ?? Infinity) - Date.now() - WIND_DOWN);

/** `closedAt` is given when the plan is for the preview of this thread's pull request. */
export function runOptions({ settings, repository, thread }: Trigger, closedAt?: string): RunOptions {
  const { signal } = settings;
  const timeout = timeLeft(settings);
  if (timeout <= 0 || signal?.aborted) throw new Problem(t`unstick is shutting down and ran nothing. Approve again.`);
  return { timeout, signal, beforeDeleting: () => requireStillClosed(repository, thread.number, closedAt) };
}
