import { digText } from '../data/dig.ts';
import { tryParse } from '../data/exact-json.ts';
import type { Item } from '../kubernetes/objects.ts';
import type { Kube } from './client.ts';
import { asApiError } from './errors.ts';
import { objectPath } from './paths.ts';

/**
 * The policy that an object's finalizers, or an earlier deletion, have chosen. It is always named: without one, a Job
 * gets the default of its API, which orphans its pods.
 */
function propagationFor({ finalizers, deletedAt }: Item, orphan = false): string {
  if (finalizers.includes('orphan')) return 'Orphan';
  if (finalizers.includes('foregroundDeletion')) return 'Foreground';
  return orphan && deletedAt === undefined ? 'Orphan' : 'Background';
}

export interface DeleteOptions {
  dryRun?: boolean;
  withoutGrace?: boolean;
  ifUnchanged?: boolean;
  orphan?: boolean;
  timeout?: number;
}

interface DeleteRequest {
  /** It was there to be deleted. */
  existed: boolean;
  /** What the reply proves. Without this, the object may or may not be there. */
  state?: 'gone' | 'replaced';
}

/** Deletes this UID and no other. */
export async function deleteObject(kube: Kube, item: Item, options: DeleteOptions = {}): Promise<DeleteRequest> {
  const body = {
    preconditions: { uid: item.uid, resourceVersion: (options.ifUnchanged && item.resourceVersion) || undefined },
    propagationPolicy: propagationFor(item, options.orphan),
    gracePeriodSeconds: options.withoutGrace ? 0 : undefined,
    // With a body, the API server ignores dryRun in the query and really deletes.
    dryRun: options.dryRun ? ['All'] : undefined,
  };
  const call = { method: 'DELETE', path: objectPath(item), body, timeout: options.timeout } as const;
  const reply = await kube.text(call).catch(asApiError);
  if (typeof reply === 'string')
    return { existed: true, state: !options.dryRun && showsGone(reply, item) ? 'gone' : undefined };
  if (reply.interceptor) throw reply;
  if (reply.status === 409 && /UID in (the )?precondition/.test(reply.raw.message))
    return { existed: false, state: 'replaced' };
  // The path of a type that is no longer served gives a 404 too, which names no object.
  if (reply.isMissing(item.type.resource))
    return { existed: false, state: reply.raw.details?.name === item.name ? 'gone' : undefined };
  throw reply;
}

/**
 * An object that has to wait comes back with a deletion timestamp. One that has gone comes back without, or as a Status.
 * An extension server may answer in either way and go on deleting.
 */
function showsGone(text: string, { type, uid }: Item): boolean {
  const reply = type.aggregated ? undefined : tryParse(text);
  if (digText(reply, 'kind') === 'Status' && digText(reply, 'status') === 'Success')
    return digText(reply, 'details', 'uid') === uid;
  return digText(reply, 'metadata', 'uid') === uid && !digText(reply, 'metadata', 'deletionTimestamp');
}
