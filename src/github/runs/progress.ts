import { setTimeout as sleep } from 'node:timers/promises';
import type { Attempt } from '../../model/record.ts';
import type { Progress } from '../../model/run.ts';
import { paragraph } from '../../render/document.ts';
import type { MarkdownOptions } from '../../render/markdown-inline.ts';
import { progressView } from '../../render/run.ts';
import { t } from '../../text/text.ts';
import { logFailure } from '../failure.ts';
import { noteStart } from '../incident/events.ts';
import { amendIncident } from '../incident/store.ts';
import type { PostedPlan } from '../plans/store.ts';
import type { Request } from '../request.ts';
import { putRunComment } from './comment.ts';

/** A run that changes all the time stays under a quarter of GitHub's limit on writes. */
const INTERVAL = 5000;

/** Keeps one comment up to date. Trouble with GitHub never disturbs the run. */
export function showProgress({ repository, log }: Request, plan: PostedPlan, options: MarkdownOptions) {
  const stopped = new AbortController();
  const complain = (error: unknown) => logFailure(log, 'Could not show progress', error);
  const hint = paragraph(t`${`/unstick cancel ${plan.id}`} stops it. If this stands still, ask ${'/unstick status'}.`);
  let latest: Progress | undefined;
  let writing: Promise<unknown> | undefined;

  async function keepWriting(): Promise<void> {
    while (latest && !stopped.signal.aborted) {
      const document = [...progressView(plan.id, latest), ...hint];
      await putRunComment(plan, latest.attempt, 'unsettled', document, options).catch(complain);
      await sleep(INTERVAL, undefined, { signal: stopped.signal }).catch(() => 'woken');
    }
  }
  return {
    onProgress(progress: Progress): void {
      latest = progress;
      writing ??= Promise.all([
        keepWriting(),
        plan.incident && amendIncident(repository, plan.incident, noteStart(progress.attempt), options).catch(complain),
      ]);
    },
    /** Waits for a write in flight, which could otherwise land on top of the report. */
    async stop(): Promise<Attempt | undefined> {
      stopped.abort();
      await writing;
      return latest?.attempt;
    },
  };
}
