import { setTimeout as sleep } from 'node:timers/promises';
import { unique, uniqueBy } from '../../collections.ts';
import { ApiError, asApiError } from '../../kube/api/errors.ts';
import { Events, isAdmission, isContainer, isMarkedProtected } from '../../kube/builtins.ts';
import { type Item, is } from '../../kube/objects.ts';
import { saysTooLarge } from '../../kube/refusals.ts';
import { Problem } from '../../text/text.ts';
import { type Action, type ActionContext, Intercepted, Outdated } from '../actions/action.ts';
import type { Batch, Node } from '../plan/order/graph.ts';
import { readAll } from './conditions.ts';
import type { RunContext } from './context.ts';
import type { Inspection } from './look.ts';
import { acceptsChanges, addEvent, type Failure, isRestless, type Result, type Results } from './results.ts';

/** How long other API servers may go on calling a webhook that was exempted or deleted. */
const LAG = 3000;
/** A server error has to last this long, with nothing getting through, before an operation fails of it. */
const PERSISTS = 8000;

/** Performs one step's operations side by side, and adds each to the results as it ends. */
export async function perform(context: RunContext, nodes: Batch, results: Results): Promise<void> {
  const began = Date.now();
  addEvent(results, { kind: 'started', at: began, nodes });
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
  // A queue of ten thousand promises would take megabytes, so each worker takes the next operation itself.
  const queue = nodes.values();
  async function work(): Promise<void> {
    for (const node of queue) await run(node.action, [node]);
  }
  // Every write in flight is seen through before a stop is passed on, so that none lands after the clean-up.
  const settled = await Promise.allSettled(
    merged ? [run(merged, nodes)] : Array.from({ length: context.kube.width() }, work),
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

/** What was read this many milliseconds ago is as good as a read that takes as long to repeat. */
export const FRESH = 1000;

const liveDeletionsBy = ({ action }: Node): Item[] => action.deletes.filter(({ deletedAt }) => deletedAt === undefined);

/** Deleting a target, a Namespace or a CRD takes whatever has been made under it since. */
const takesNewcomers = (node: Node) =>
  liveDeletionsBy(node).some((item) => isContainer(item) || item === node.member?.scope.root);

/**
 * Time passes between an inspection and a step, above all while the backup is written. This tells whether what the step
 * sets off is still as it was judged and saved. If it is not, the run inspects again before it goes on.
 */
export async function isStillAsPlanned(
  { kube }: RunContext,
  { snapshot }: Inspection,
  nodes: Node[],
  results: Results,
): Promise<boolean> {
  const { saved, changed, readAt, inspectedAt, predatesBackup } = results.since;
  // A nudge only wakes Kubernetes, which would go on by itself.
  if (nodes.every(({ action }) => action.wakesAfter !== undefined)) return true;
  // Only an inspection finds a new dependent, twin or user, or a volume whose policy has changed.
  const isStale = Date.now() - inspectedAt > FRESH && nodes.some((node) => liveDeletionsBy(node).length);
  // An exemption goes first, so that the inspection does not meet a hanging webhook again.
  const isDue = predatesBackup && !nodes.every(({ action }) => isAdmission(action.subject) && action.borrows);
  if ((isDue || isStale || (changed && nodes.some(takesNewcomers))) && !isRestless(results)) return false;

  const members = () => unique(nodes.flatMap(({ effects }) => effects)).flatMap(({ objects }) => objects);
  // An object's own deletion carries a precondition. Nothing guards what goes with it.
  function takesOthers(): boolean {
    const deleted = new Set(nodes.flatMap(liveDeletionsBy));
    return deleted.size > 0 && members().some(({ parent }) => parent && deleted.has(parent.item));
  }
  if (!saved && Date.now() - readAt < FRESH && !(changed && takesOthers())) return true;

  const edited = new Set(nodes.flatMap(({ action }) => action.updates));
  const affected = [...edited, ...members().flatMap(({ item, stored }) => (stored || is(item, Events) ? [] : item))];
  const homes = affected.flatMap(({ namespace }) => snapshot.namespaces.get(namespace ?? '') ?? []);
  const items = uniqueBy([...affected, ...homes], ({ uid }) => uid).filter(
    ({ uid }) => results.since.states.get(uid) !== 'gone',
  );
  const current = await readAll(kube, items);
  addEvent(results, { kind: 'rechecked', at: Date.now() });

  const matters = new Set(affected);
  return items.every((item) => {
    const now = current.get(item.uid);
    // A run that cannot read this cheaply, but could inspect it a moment ago, relies on that inspection.
    if (now === undefined) return isRestless(results);
    if (now === 'absent' || now.uid !== item.uid) return true;
    if (isMarkedProtected(now)) return false;
    // Kubernetes and the controllers write to whatever is on its way out.
    const isInFlux = now.deletedAt !== undefined && !(item.deletedAt !== undefined && edited.has(item));
    return (
      now.resourceVersion === item.resourceVersion || !matters.has(item) || isInFlux || acceptsChanges(results, item)
    );
  });
}
