import type { Consent } from '../../commands/consent.ts';
import type { RunOptions } from '../../model/run.ts';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import { requireStillClosed } from '../previews/closing.ts';
import type { Trigger } from '../request.ts';
import type { Settings } from '../settings.ts';

const RUN_LIMIT = 10 * 60_000;
/** Kept back from a host's deadline, to put back what was borrowed and to report. */
export const WIND_DOWN = 45_000;

/** How long a run that starts now may take. */
export const timeLeft = ({ deadline }: Pick<Settings, 'deadline'>): number =>
  Math.min(RUN_LIMIT, (deadline?.() ?? Infinity) - Date.now() - WIND_DOWN);

/**
 * `closedAt` is given when the plan is for the preview of this thread's pull request. No step is performed until
 * `requireShown` has passed.
 */
export function runOptions(
  { settings, repository, thread }: Trigger,
  closedAt?: string,
  requireShown?: () => Promise<void>,
): RunOptions {
  const { signal } = settings;
  const timeout = timeLeft(settings);
  if (timeout <= 0 || signal?.aborted) throw new Problem(t`unstick is shutting down and ran nothing. Approve again.`);
  async function beforeStep(needs: Consent[]): Promise<void> {
    await requireShown?.();
    if (needs.includes('delete')) await requireStillClosed(repository, thread.number, closedAt);
  }
  return { timeout, signal, beforeStep };
}
