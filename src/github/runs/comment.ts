import { setTimeout as sleep } from 'node:timers/promises';
import type { Attempt, Progress, RunOptions } from '../../records/types.ts';
import { type Document, paragraph } from '../../render/document.ts';
import { markdown, markdownParts } from '../../render/markdown.ts';
import { progressView } from '../../render/run.ts';
import type { Consent } from '../../syntax/consent.ts';
import { Problem, t } from '../../text/text.ts';
import type { PlanRequest } from '../cluster.ts';
import type { Comment } from '../comments.ts';
import { gitHubProblem, logFailure } from '../failure.ts';
import { noteStart } from '../incident/events.ts';
import { amendIncident } from '../incident/store.ts';
import { requireStillClosed } from '../previews/closing.ts';
import type { Trigger } from '../request.ts';
import type { Settings } from '../settings.ts';
import { type RunNote, TEXT_LIMIT } from '../state.ts';

const keyOf = ({ id }: Attempt) => `run:${id}`;

export const isSettled = ({ note }: Comment, attempt: Attempt): boolean =>
  note?.kind === 'run' && note.key === keyOf(attempt) && note.stage !== 'unsettled';

/** An attempt has one comment: first its progress, then its report. */
export function putRunComment(
  { plan, policy }: PlanRequest,
  attempt: Attempt,
  stage: RunNote['stage'],
  document: Document,
) {
  const [text = '', more] = markdownParts(document, TEXT_LIMIT, policy.printing);
  const cut = paragraph(t`The rest is too long for GitHub. ${'unstick history -o json'} has the run's record.`);
  return plan.thread.put(more ? `${text}\n\n${markdown(cut)}` : text, {
    kind: 'run',
    key: keyOf(attempt),
    id: plan.id,
    stage,
  });
}

/** A run that changes all the time stays under a quarter of GitHub's limit on writes. */
const INTERVAL = 5000;

/** Keeps one comment up to date. Once that is there, trouble with GitHub never disturbs the run. */
export function showProgress(request: PlanRequest) {
  const { plan, log } = request;
  const stopped = new AbortController();
  const complain = (error: unknown) => logFailure(log, 'Could not show progress', error);
  const hint = paragraph(t`${`/unstick cancel ${plan.id}`} stops it. If this stands still, ask ${'/unstick status'}.`);
  let latest: Progress | undefined;
  let writing: Promise<unknown> | undefined;
  let firstWrite: Promise<void> | undefined;

  async function keepWriting(): Promise<void> {
    while (latest && !stopped.signal.aborted) {
      const document = [...progressView(plan.id, latest), ...hint];
      const write = putRunComment(request, latest.attempt, 'unsettled', document);
      firstWrite ??= write;
      await write.catch(complain);
      await sleep(INTERVAL, undefined, { signal: stopped.signal }).catch(() => 'woken');
    }
  }
  return {
    onProgress(progress: Progress): void {
      latest = progress;
      writing ??= Promise.all([
        keepWriting(),
        plan.incident && amendIncident(request, plan.incident, noteStart(progress.attempt)).catch(complain),
      ]);
    },
    async requireShown(): Promise<void> {
      await firstWrite?.catch((error: unknown) => {
        const reason = gitHubProblem(error)?.text ?? [];
        throw new Problem(t`No step was run, because unstick cannot report in the plan's thread. ${reason}`);
      });
    },
    /** Waits for a write in flight, which could otherwise land on top of the report. */
    async stop(): Promise<Attempt | undefined> {
      stopped.abort();
      await writing;
      return latest?.attempt;
    },
  };
}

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
