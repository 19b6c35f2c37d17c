import { digText, tryParse } from '../../text/json.ts';
import { crdOf, isCustom } from '../builtins.ts';
import { apiVersionOf, type Item, type Manifest, type Ref, type ResourceType } from '../objects.ts';
import { type Kube, notKubernetes } from './client.ts';
import { ApiError, asApiError, lacksPermission } from './errors.ts';

export function collectionPath(type: ResourceType, namespace?: string): string {
  const inside = type.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `/${type.group ? 'apis' : 'api'}/${apiVersionOf(type)}${inside}/${type.resource}`;
}

export const objectPath = (ref: Ref): string => `${collectionPath(ref.type, ref.namespace)}/${segment(ref.name)}`;

/** An empty name or a dot would address the whole collection, or its parent. */
function segment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new Error(`"${name}" cannot be an object's name`);
  return encodeURIComponent(name);
}

const partial = (as: string) => `application/json;as=${as};g=meta.k8s.io;v=v1,application/json`;
export const METADATA = partial('PartialObjectMetadata');
export const METADATA_LIST = partial('PartialObjectMetadataList');

/** The live object, or undefined. No read here names a resourceVersion, so none is answered from a stale cache. */
export async function getObject(kube: Kube, ref: Ref, accept?: string, exact?: boolean): Promise<Manifest | undefined> {
  const path = objectPath(ref);
  const listed = withoutGet.has(kube) ? await listOne(kube, ref, accept, exact) : 'forbidden';
  if (listed !== 'forbidden') return listed;
  const reply = await kube.send<Manifest>({ path, accept, exact }).catch(asApiError);
  if (!(reply instanceof ApiError)) return reply;
  const instead = lacksPermission(reply) ? await listOne(kube, ref, accept, exact) : 'forbidden';
  if (instead !== 'forbidden') return instead;
  // Something in front of the server can answer 404 about a thing of its own.
  const { name = ref.name } = reply.raw.details ?? {};
  const isAboutIt = name === ref.name || (name === ref.namespace && reply.raw.details?.kind === 'namespaces');
  if ((reply.notFound && isAboutIt) || (await wentWithItsCrd(kube, ref.type, reply))) return undefined;
  throw reply;
}

/** The read-only role may list but not get, since `get` on every type includes running commands in containers. */
const withoutGet = new WeakSet<Kube>();

/** Reads one object as a list of its name. */
async function listOne(kube: Kube, ref: Ref, accept?: string, exact?: boolean) {
  const { type, name, namespace } = ref;
  const query = { fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` };
  const call = { path: collectionPath(type, namespace), query, accept: accept && METADATA_LIST, exact };
  const reply = await kube.send<{ kind?: string; items?: Manifest[] | null }>(call).catch(asApiError);
  if (reply instanceof ApiError) {
    if (reply.status === 403) return 'forbidden';
    if (await wentWithItsCrd(kube, type, reply)) return undefined;
    throw reply;
  }
  if (!reply.kind?.endsWith('List')) notKubernetes(call, 'a list');
  withoutGet.add(kube);
  const found = reply.items?.find(({ metadata }) => metadata.name === name);
  return found && { apiVersion: apiVersionOf(type), kind: type.kind, ...found };
}

/** The whole object with its 64-bit integers as bigints, for saving it or writing it back. */
export const getExact = (kube: Kube, ref: Ref) => getObject(kube, ref, undefined, true);

/** A 404 for a whole type proves that it has no objects only if a CRD defined it, and that has gone. */
export const wentWithItsCrd = async (kube: Kube, type: ResourceType, { status }: ApiError): Promise<boolean> =>
  status === 404 && isCustom(type) && !type.aggregated && !(await getObject(kube, crdOf(type), METADATA));

export const createObject = (
  kube: Kube,
  ref: Ref,
  manifest: object,
  options: { dryRun?: boolean; fieldManager?: string } = {},
): Promise<Manifest> =>
  kube.send({
    method: 'POST',
    path: collectionPath(ref.type, ref.namespace),
    query: { dryRun: options.dryRun ? 'All' : undefined, fieldManager: options.fieldManager },
    body: { ...manifest, apiVersion: apiVersionOf(ref.type), kind: ref.type.kind },
    accept: METADATA,
  });

/** Replaces an object, if the manifest's resourceVersion is still its own. */
export const replaceObject = (kube: Kube, ref: Ref, manifest: object): Promise<Manifest> =>
  kube.send({
    method: 'PUT',
    path: objectPath(ref),
    body: { ...manifest, apiVersion: apiVersionOf(ref.type), kind: ref.type.kind },
  });

export interface Patch {
  metadata?: object;
  [field: string]: unknown;
}

/** A merge patch that can only land on this UID. It answers with metadata. */
export const patchObject = (
  kube: Kube,
  item: Item,
  patch: Patch,
  options: { dryRun?: boolean; subresource?: string; timeout?: number } = {},
): Promise<Manifest> =>
  kube.send({
    method: 'PATCH',
    path: objectPath(item) + (options.subresource ? `/${options.subresource}` : ''),
    query: { dryRun: options.dryRun ? 'All' : undefined },
    body: { ...patch, metadata: { ...patch.metadata, uid: item.uid } },
    accept: METADATA,
    timeout: options.timeout,
  });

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
