import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../../kube/api/client.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { asApiError } from '../../kube/api/errors.ts';
import { getExact, getObject, METADATA, objectPath, type Patch, patchObject } from '../../kube/api/requests.ts';
import { isMarkedProtected } from '../../kube/builtins.ts';
import { type Item, type Manifest, type ObjectState, type Ref, toItem } from '../../kube/objects.ts';
import { Problem, type Text } from '../../text/text.ts';
import type { Approval } from '../approval/types.ts';
import type { Write } from '../scope.ts';
import type { Loan } from './loan.ts';

/** One change to a cluster. Making one is pure, and only a run has the context that performing it takes. */
export interface Action {
  /** Part of the fingerprints in signed plans, so it never changes. */
  kind: string;
  subject: Ref | Item;
  /** The request that admission sees. A change that bypasses the API server has none. */
  verb: Write['verb'] | undefined;
  subresource?: string;
  /** The existing objects that it updates, and that it deletes. Both are backed up and protected. */
  updates: Item[];
  deletes: Item[];
  /** How long its change is on loan: until the run ends, or only until the run next waits. */
  borrows: false | 'for the run' | 'briefly';
  /** Later steps rely on its change. This is its error if a run has performed it, and then finds it due again. */
  ifUndone?: Text;
  /** The finalizer that it takes off. */
  removes?: string;
  /** The raw etcd value to back up. */
  key?: { key: string; revision: string };
  /** It only wakes a controller, which looks this many milliseconds later. */
  wakesAfter?: number;
  /** It waits for its subject, and changes nothing. */
  onlyWaits?: true;
  /** Its subject is unstick's own, which the protection of unstick's namespace is there to keep from everything else. */
  isOwnObject?: true;
  /** Makes one action of all those in a step, where one request serves them all. */
  merge?(all: this[]): Action;
  perform(context: ActionContext): Promise<Outcome>;
  /** Takes back what `perform` did, if that is still in place. Says whether it wrote. */
  undo?(kube: Kube): Promise<boolean>;
}

export interface ActionContext {
  cluster: Cluster;
  approval: Approval;
  /** Stops when the run is stopped, and rides out an API server's restart. */
  kube: Kube;
  signal: AbortSignal;
  /** Who the API server takes unstick for, once an action has found out. A webhook can block asking again. */
  identity: { username?: string };
  /** Notes a change before it is made, so that it is put back whatever happens. */
  borrow(what: Loan['what']): Promise<Loan>;
  /** Tells the run what a reply has shown, which spares it a read before the next step. */
  observe(item: Item, state: Exclude<ObjectState, 'live'>): void;
  /** Whether a step may go on although this object has changed since it was inspected. */
  acceptsChanges(item: Item): boolean;
  /** Waits without holding the lock. */
  idle<T>(activity: Text, wait: () => Promise<T>): Promise<T>;
}

/** `unneeded`: the object had gone, or was already as wanted. `reinspect`: changed, so that the plan no longer holds. */
export type Outcome = 'changed' | 'unneeded' | 'reinspect';

/** Admission got in the way without refusing the request. An exemption may yet help. */
export class Intercepted extends Problem {}

/** The object is no longer as it was inspected, so nothing was done to it. The run inspects again. */
export class Outdated extends Error {}

/** What most actions say of themselves. */
export const updating = (item: Item) => ({
  subject: item,
  verb: 'UPDATE' as const,
  updates: [item],
  deletes: [],
  borrows: false as const,
});

export const deleting = (item: Item) => ({
  subject: item,
  verb: 'DELETE' as const,
  updates: [],
  deletes: [item],
  borrows: false as const,
});

export const creating = (ref: Ref) => ({
  subject: ref,
  verb: 'CREATE' as const,
  updates: [],
  deletes: [],
  borrows: false as const,
});

/** Waits for a change to reach the API server's own caches, which no watch shows. Says whether it did in time. */
export async function poll(milliseconds: number, signal: AbortSignal, ready: () => Promise<boolean>): Promise<boolean> {
  const deadline = Date.now() + milliseconds;
  for (let pause = 25; !(await ready()); pause = Math.min(pause * 2, 400)) {
    if (Date.now() > deadline) return false;
    await sleep(pause, undefined, { signal });
  }
  return true;
}

export const MOST_CONFLICTS = 20;

/** The object as it is now, unless it has been protected since it was inspected. */
export function unlessProtected(inspected: Ref | Item, current: Manifest): Item {
  const item = toItem(inspected.type, current);
  if (isMarkedProtected(item) && !isMarkedProtected(inspected)) throw new Outdated();
  return item;
}

/** Undefined if the object has gone. */
export async function readAgain(kube: Kube, inspected: Item): Promise<Item | undefined> {
  const current = await getObject(kube, inspected, METADATA);
  return current?.metadata.uid === inspected.uid ? unlessProtected(inspected, current) : undefined;
}

/**
 * Patches an object as it was inspected. If it has changed since, the patch is worked out again from how it is now.
 * Returns undefined if the object has gone or `patchFor` wants no change.
 */
export async function patchCurrent(
  kube: Kube,
  inspected: Item,
  patchFor: (item: Item) => Patch | undefined,
): Promise<Manifest | undefined> {
  for (let item = inspected, conflicts = 0; ; conflicts++) {
    const patch = patchFor(item);
    if (!patch) return undefined;
    const { resourceVersion } = item;
    const result = await patchObject(kube, item, { ...patch, metadata: { ...patch.metadata, resourceVersion } }).catch(
      asApiError,
    );
    if (!(result instanceof Error)) return result;
    if (result.interceptor || ![404, 409, 422].includes(result.status) || conflicts >= MOST_CONFLICTS) throw result;
    const current = await readAgain(kube, inspected);
    if (!current) return undefined;
    if (result.status !== 409 && current.resourceVersion === resourceVersion) throw result;
    item = current;
  }
}

/** Reads an object whole, edits it and replaces it, again if it changed in between. Says whether it wrote. */
export async function replaceCurrent(
  kube: Kube,
  ref: Ref & { uid?: string },
  edit: (manifest: Manifest) => Manifest | undefined,
  subresource = '',
): Promise<boolean> {
  for (let conflicts = 0; ; conflicts++) {
    const current = await getExact(kube, ref);
    const body = current && (!ref.uid || current.metadata.uid === ref.uid) ? edit(current) : undefined;
    if (!current || !body) return conflicts > 0;
    // Only what was inspected has annotations. A loan is put back whatever has become of its object.
    if ('annotations' in ref) unlessProtected(ref, current);
    const result = await kube.text({ method: 'PUT', path: objectPath(ref) + subresource, body }).catch(asApiError);
    if (typeof result === 'string') return true;
    const raced = result.status === 409 || result.isMissing(ref.type.resource);
    if (result.interceptor || !raced || conflicts >= MOST_CONFLICTS) throw result;
  }
}
