import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ApiError } from '../kube/errors.ts';
import type { Action } from '../model/action.ts';
import { unique } from '../model/collections.ts';
import { Problem } from '../model/problem.ts';
import type { Identified } from '../plan/steps.ts';
import { perform } from './actions/index.ts';
import { Readded } from './actions/remove-finalizer.ts';
import type { Effect, Session } from './session.ts';

/** How long a lifted webhook may still be called. */
const LAG = 3000;

export type Report = (operation: Identified, result: Effect | Problem) => void;

/** Performs like operations side by side. `guard` throws if the run may no longer write. */
export async function performStep(
  session: Session,
  operations: Identified[],
  guard: () => void,
  report: Report,
): Promise<void> {
  let hopeless: Problem | undefined;
  async function attempt(action: Action): Promise<Effect | Problem> {
    for (;;) {
      guard();
      if (hopeless) return hopeless;
      try {
        return await perform(session, action);
      } catch (error) {
        if (!(error instanceof Problem) || session.signal.aborted) throw error;
        const api = error instanceof ApiError ? error : undefined;
        if ((api?.gate || error instanceof Readded) && Date.now() - session.liftedAt < LAG) {
          await sleep(200);
          continue;
        }
        // These would meet every other object too, and a hanging webhook would cost its timeout each time.
        if (api?.gate?.failure === 'unreachable' || api?.status === 0 || api?.status === 401) hopeless = error;
        return error;
      }
    }
  }

  const [first] = operations;
  if (first?.action.kind === 'exempt') {
    const result = await attempt({ ...first.action, cover: jointCover(operations) });
    for (const operation of operations) report(operation, result);
    return;
  }
  const limit = pLimit(session.kube.width());
  // Every write in flight is seen through before a stop is passed on, so that none lands after the clean-up.
  const settled = await Promise.allSettled(
    operations.map((operation) => limit(async () => report(operation, await attempt(operation.action)))),
  );
  for (const result of settled) if (result.status === 'rejected') throw result.reason;
}

/** One edit serves all the targets that a webhook blocks. */
function jointCover(operations: Identified[]) {
  const covers = operations.flatMap(({ action }) => (action.kind === 'exempt' ? action.cover : []));
  return {
    namespaces: unique(covers.flatMap(({ namespaces }) => namespaces)),
    uids: unique(covers.flatMap(({ uids }) => uids)),
    types: covers.flatMap(({ types }) => types),
    named: covers.flatMap(({ named }) => named),
    home: covers.some(({ home }) => home),
  };
}
