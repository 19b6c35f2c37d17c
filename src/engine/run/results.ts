import { isAdmission } from '../../kube/builtins.ts';
import type { Item, ObjectState } from '../../kube/objects.ts';
import type { Interception } from '../../kube/refusals.ts';
import type { Text } from '../../text/text.ts';
import type { Outcome } from '../actions/action.ts';
import type { Node } from '../plan/order/graph.ts';

/** Something that happened in a run. The sum of these is all that the run remembers. */
type RunEvent = { at: number } & (
  | { kind: 'inspected'; unfinished: number }
  /** Their requests may be sent from now on, and land even if the run is stopped before it has a result. */
  | { kind: 'started'; nodes: Node[] }
  | { kind: 'performed'; node: Node; result: Result; milliseconds: number }
  /** An operation's own replies showed how an object stands. */
  | { kind: 'observed'; uid: string; state: ObjectState }
  /** Some objects were read, to see whether the conditions on them hold by now. */
  | { kind: 'checked'; states: Map<string, ObjectState> }
  | { kind: 'saved' }
  /** What the next step sets off was read again. */
  | { kind: 'rechecked' }
  /** A step was held back, because the cluster is no longer as it was inspected. */
  | { kind: 'held back' }
  /** The run had to queue for the lock, so its plan is as old as the other run was long. */
  | { kind: 'queued' }
  /** `woken`: by what it waited for, and not by the end of its pause. */
  | { kind: 'waited'; woken: boolean }
);

export type Result = { outcome: Outcome } | Failure;

export interface Failure {
  outcome: 'failed';
  error: Text;
  /**
   * After `no answer` the write may have landed. That, and a server that is `busy`, may pass. `server` is an error of
   * the API server that no cause explains.
   */
  cause: 'admission' | 'too large' | 'no answer' | 'busy' | 'server' | 'other';
  refusal?: { by: Interception; message: string };
}

export const hasChanged = (result?: Result): boolean =>
  result?.outcome === 'changed' || result?.outcome === 'reinspect';

/** What a run's events add up to, before the first. Times are epoch milliseconds, and 0 for never. */
export function noResults() {
  return {
    /** By fingerprint. */
    of: new Map<string, Result & { at: number; milliseconds: number }>(),
    /** The targets on which something was changed. */
    touched: new Set<number>(),
    borrowed: [] as Node[],
    /** The operations that were tried, by fingerprint. */
    tried: new Map<string, Node>(),
    started: new Map<string, Node>(),
    /** UIDs of the objects on which an operation met a server error that persisted. */
    serverErrors: new Set<string>(),
    /** When something was last changed: at all; other than by a nudge; and so that a controller can go on. */
    changedAt: 0,
    actedAt: 0,
    unblockedAt: 0,
    /** When a webhook or policy was last exempted or deleted. */
    liftedAt: 0,
    /** The fewest unfinished targets so far, and since when. */
    progress: { unfinished: Infinity, at: 0 },
    /** How many pauses have passed with nothing to show. */
    idlePauses: 0,
    /** How many times in a row a step has been held back. */
    heldBack: 0,
    /** UIDs of the objects that this run has itself edited, so that their saved copies are the ones to keep. */
    edited: new Set<string>(),
    /** Since the last inspection. `saved`: a backup was written after `readAt`, the last look at the cluster. */
    since: {
      states: new Map<string, ObjectState>(),
      changed: false,
      unchecked: false,
      outdated: true,
      saved: false,
      readAt: 0,
      inspectedAt: 0,
      predatesBackup: false,
    },
  };
}

export type Results = ReturnType<typeof noResults>;

export function addEvent(results: Results, event: RunEvent): void {
  const { at } = event;
  switch (event.kind) {
    case 'inspected':
      results.since = {
        states: new Map(),
        changed: false,
        unchecked: false,
        outdated: false,
        saved: false,
        readAt: at,
        inspectedAt: at,
        predatesBackup: false,
      };
      if (event.unfinished < results.progress.unfinished) results.progress = { unfinished: event.unfinished, at };
      break;
    case 'started':
      for (const node of event.nodes) results.started.set(node.fingerprint, node);
      break;
    case 'observed':
      addState(results, event.uid, event.state);
      break;
    case 'checked':
      results.since.unchecked = false;
      for (const [uid, state] of event.states) addState(results, uid, state);
      break;
    case 'saved':
      Object.assign(results.since, { saved: true, predatesBackup: true });
      break;
    case 'rechecked':
      Object.assign(results.since, { saved: false, readAt: at });
      break;
    case 'held back':
      results.since.outdated = true;
      results.heldBack++;
      break;
    case 'queued':
      results.since.outdated = true;
      break;
    case 'waited':
      results.since.outdated = true;
      if (!event.woken) results.idlePauses++;
      break;
    case 'performed':
      addOperation(results, event);
  }
}

function addState({ since }: Results, uid: string, state: ObjectState): void {
  since.states.set(uid, state);
  // The plan knows nothing of the namesake, which may need its operator, or be what a later step would take with it.
  since.outdated ||= state === 'replaced';
}

function addOperation(results: Results, { node, result, milliseconds, at }: RunEvent & { kind: 'performed' }): void {
  const { action, fingerprint, member, targets } = node;
  const earlier = results.of.get(fingerprint);
  results.tried.set(fingerprint, node);
  results.heldBack = 0;
  results.of.set(fingerprint, { ...(earlier?.outcome === 'changed' ? earlier : result), at, milliseconds });
  if (member && result.outcome === 'failed' && result.cause === 'server') results.serverErrors.add(member.item.uid);
  if (!hasChanged(result)) return;
  for (const target of targets) results.touched.add(target);
  results.changedAt = at;
  Object.assign(results.since, { changed: true, unchecked: true });
  results.since.outdated ||= result.outcome === 'reinspect';
  if (action.wakesAfter !== undefined) return;
  results.actedAt = at;
  for (const { uid, deletedAt } of action.updates)
    if (!action.removes || deletedAt === undefined) results.edited.add(uid);
  if (!action.removes) results.unblockedAt = at;
  if (action.borrows) results.borrowed.push(node);
  if (!isAdmission(action.subject)) return;
  results.liftedAt = at;
  // What admission stopped may get through now.
  for (const [key, one] of results.of) {
    if (one.outcome === 'failed' && one.cause === 'admission' && one.at < at) results.of.delete(key);
  }
}

export const hasFailed = ({ of }: Results, { fingerprint }: Node): boolean => of.get(fingerprint)?.outcome === 'failed';

/**
 * The error of an operation that would end in the same way if it were tried again. What refuses a step that only hurries
 * Kubernetes refuses Kubernetes too, unless it is about unstick's own request or rights.
 */
export function finalFailure({ of }: Results, { fingerprint, optional }: Node): Failure | undefined {
  const result = of.get(fingerprint);
  if (result?.outcome !== 'failed' || result.cause === 'no answer' || result.cause === 'busy') return undefined;
  return optional && result.cause === 'other' ? undefined : result;
}

export const isDone = (results: Results, node: Node): boolean =>
  results.of.has(node.fingerprint) && !hasFailed(results, node);

/**
 * Some objects never rest, such as a Lease. After a step has been held back twice in a row, it runs on the inspection
 * and the backup of a moment before, and only protection holds it back again.
 */
export const isRestless = ({ heldBack }: Results): boolean => heldBack >= 2;

export const acceptsChanges = (results: Results, { uid }: Item): boolean =>
  isRestless(results) || results.edited.has(uid);
