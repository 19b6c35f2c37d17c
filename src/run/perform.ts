import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type Action, type ActionContext, Intercepted, Outdated } from '../actions/action.ts';
import { ApiError, asApiError } from '../cluster/errors.ts';
import { saysTooLarge } from '../kubernetes/refusals.ts';
import type { Node } from '../plan/order/graph.ts';
import type { Batch } from '../plan/order/steps.ts';
import { Problem } from '../text/problem.ts';
import type { RunContext } from './context.ts';
import { acceptsChanges, addEvent, type Failure, type Result, type Results } from './results.ts';

/** How long other API servers may go on calling a webhook that was exempted or deleted. */
const LAG = 3000;
/** A server error has to last this long, with nothing getting through, before an operation fails of it. */
const PERSISTS = 8000;

/** Performs one step's operations side by side, and adds each to the results as it ends. */
export async function perform(context: RunContext, nodes: Batch, results: Results): Promise<void> {
  const began = Date.now();
  const { liftedAt } = results;
  const observe: ActionContext['observe'] = ({ uid }, state) =>
    addEvent(results, { kind: 'observed', at: Date.now(), uid, state });
  // As the step begins, since its own results reset the count.
  const before = { ...results };
  const accepts: ActionContext['acceptsChanges'] = (item) => acceptsChanges(before, item);
  let hopeless: Result | undefined;
  let isOutdated = false;
  const faults = faultClock(context);
  /** Undefined for an operation that is left for after the next inspection. */
  async function attempt(action: Action): Promise<Result | undefined> {
    for (;;) {
      context.guard();
      if (hopeless || isOutdated) return hopeless;
      try {
        const borrow: ActionContext['borrow'] = (what) => context.borrow(what, action);
        const outcome = await action.perform({ ...context, borrow, observe, acceptsChanges: accepts });
        faults.reset();
        return { outcome };
      } catch (error) {
        isOutdated ||= error instanceof Outdated;
        if (error instanceof Outdated) return undefined;
        if (!(error instanceof Problem) || context.signal.aborted) throw error;
        const result = failureOf(error);
        // These would meet every other object too, and a hanging webhook would cost its timeout each time.
        const isGeneral =
          error instanceof ApiError &&
          (error.interceptor?.failure === 'unreachable' || [0, 401].includes(error.status));
        if (result.cause === 'admission' && Date.now() - liftedAt < LAG) await sleep(200);
        else if (isGeneral) hopeless = result;
        else if (result.cause !== 'server' && result.cause !== 'busy') return result;
        else if (faults.mayPass()) await sleep(500);
        else return result.cause === 'server' && !(await faults.isServerWell()) ? { ...result, cause: 'busy' } : result;
      }
    }
  }
  async function run(action: Action, served: Node[]): Promise<void> {
    const result = await attempt(action);
    if (!result) return;
    for (const node of served)
      addEvent(results, { kind: 'performed', at: Date.now(), node, result, milliseconds: Date.now() - began });
  }

  const merged = nodes[0].action.merge?.(nodes.map(({ action }) => action));
  const limit = pLimit(context.kube.width());
  // Every write in flight is seen through before a stop is passed on, so that none lands after the clean-up.
  const settled = await Promise.allSettled(
    merged ? [run(merged, nodes)] : nodes.map((node) => limit(run, node.action, [node])),
  );
  if (isOutdated) addEvent(results, { kind: 'held back', at: Date.now() });
  for (const result of settled) if (result.status === 'rejected') throw result.reason;
}

/** Tells a server error that persists from one that passes. The operations of a step wait for that together. */
function faultClock({ kube }: RunContext) {
  let since: number | undefined;
  return {
    reset() {
      since = undefined;
    },
    mayPass(): boolean {
      since ??= Date.now();
      return Date.now() - since < PERSISTS;
    },
    /** While the server or its etcd is unwell, an error says nothing about the object. */
    isServerWell: async () =>
      typeof (await kube.with({ patience: 0 }).text({ path: '/livez', accept: '*/*' }).catch(asApiError)) === 'string',
  };
}

function failureOf(error: Problem): Failure {
  const refusal =
    error instanceof ApiError && error.interceptor ? { by: error.interceptor, message: error.summary } : undefined;
  return { outcome: 'failed', error: error.text, cause: causeOf(error), refusal };
}

function causeOf(error: Problem): Failure['cause'] {
  if (!(error instanceof ApiError)) return error instanceof Intercepted ? 'admission' : 'other';
  const { status, raw } = error;
  if (error.interceptor) return 'admission';
  if (saysTooLarge(raw.message)) return 'too large';
  if (status === 0) return 'no answer';
  if (error.stored || /webhook|admission/i.test(raw.message)) return 'other';
  if (status === 429 || status > 500 || (status === 500 && error.mayPass)) return 'busy';
  return status === 500 ? 'server' : 'other';
}
