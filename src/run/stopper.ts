import { setMaxListeners } from 'node:events';
import { type Text, t } from '../text/text.ts';

/** Why a run was stopped from outside. */
export class Stop extends Error {
  readonly outcome: 'interrupted' | 'timed-out';
  readonly text: Text | undefined;

  constructor(outcome: Stop['outcome'], text?: Text) {
    super(outcome);
    this.outcome = outcome;
    this.text = text;
  }
}

/** One signal for all that can stop a run: its caller, its deadline, and what the run finds out itself. */
export function createStopper(timeout: number, caller?: AbortSignal) {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const interrupt = (why: Text) => controller.abort(new Stop('interrupted', why));
  const obey = () => interrupt(t`The run was told to stop.`);
  if (caller?.aborted) obey();
  caller?.addEventListener('abort', obey);
  let awaited: Text | undefined;
  const deadline = setTimeout(
    () => controller.abort(new Stop('timed-out', awaited && t`It was waiting for ${awaited}.`)),
    Math.min(timeout, 2 ** 31 - 1),
  );

  return {
    signal: controller.signal,
    interrupt,
    /** If the deadline passes during the wait, the report names `activity`. */
    async whileAwaiting<T>(activity: Text, wait: () => Promise<T>): Promise<T> {
      awaited = activity;
      const result = await wait();
      awaited = undefined;
      return result;
    },
    end(): void {
      clearTimeout(deadline);
      caller?.removeEventListener('abort', obey);
    },
  };
}
