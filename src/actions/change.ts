import type { Kube } from '../cluster/client.ts';
import { asApiError } from '../cluster/errors.ts';
import { getExact, getObject, METADATA, type Patch, patchObject } from '../cluster/objects.ts';
import { objectPath } from '../cluster/paths.ts';
import { marks } from '../kubernetes/builtins.ts';
import { type Item, type Manifest, type Ref, toItem } from '../kubernetes/objects.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';

const MOST_CONFLICTS = 20;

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
    const current = await getObject(kube, item, METADATA);
    if (current?.metadata.uid !== item.uid) return undefined;
    if (result.status !== 409 && current.metadata.resourceVersion === resourceVersion) throw result;
    item = toItem(item.type, current);
    if (item.annotations[marks.protected] !== inspected.annotations[marks.protected]) {
      throw new Problem(t`${item.type.kind} ${item.name} was marked as protected during the run.`);
    }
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
    if (!body) return conflicts > 0;
    const result = await kube.text({ method: 'PUT', path: objectPath(ref) + subresource, body }).catch(asApiError);
    if (typeof result === 'string') return true;
    const raced = result.status === 409 || result.isMissing(ref.type.resource);
    if (result.interceptor || !raced || conflicts >= MOST_CONFLICTS) throw result;
  }
}
