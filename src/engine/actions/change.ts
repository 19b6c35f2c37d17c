import type { Kube } from '../../kube/api/client.ts';
import { asApiError } from '../../kube/api/errors.ts';
import { getExact, getObject, METADATA, objectPath, type Patch, patchObject } from '../../kube/api/requests.ts';
import { isMarkedProtected } from '../../kube/builtins.ts';
import { type Item, type Manifest, type Ref, toItem } from '../../kube/objects.ts';
import { Outdated } from './action.ts';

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
