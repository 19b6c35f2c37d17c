import { isCustom } from '../kubernetes/builtins.ts';
import { crdOf } from '../kubernetes/crd.ts';
import { apiVersionOf, type Item, type Manifest, type Ref, type ResourceType } from '../kubernetes/objects.ts';
import type { Kube } from './client.ts';
import { notKubernetes } from './client.ts';
import { ApiError, asApiError, lacksPermission } from './errors.ts';
import { collectionPath, objectPath } from './paths.ts';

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
