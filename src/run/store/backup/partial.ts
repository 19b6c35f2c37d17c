import type { Kube } from '../../../cluster/client.ts';
import { deleteObject } from '../../../cluster/delete.ts';
import { type ApiError, asApiError } from '../../../cluster/errors.ts';
import { listObjects } from '../../../cluster/list.ts';
import { getObject, METADATA } from '../../../cluster/objects.ts';
import { Secrets } from '../../../kubernetes/builtins.ts';
import { type Item, toItem } from '../../../kubernetes/objects.ts';
import { type BatchName, CHECKSUM, partRef } from '../../../store/backup-secrets.ts';
import { ofKind } from '../../../store/home.ts';

/** A batch's part 0 is written last. Without it the other parts are of no use, and only fill etcd. */
async function removeStrays(kube: Kube, parts: Item[]): Promise<void> {
  const checksums = new Map(parts.map(({ name, annotations }) => [name, annotations[CHECKSUM]]));
  const strays = parts.filter(({ name }) => checksums.get(name.replace(/-\d+$/, '-0')) !== checksums.get(name));
  await Promise.all(strays.map((part) => deleteObject(kube, part)));
}

/** Takes back a batch whose writing failed. Resolves to the error that kept it from doing so, if any. */
export async function removeUnfinished(kube: Kube, batch: BatchName, parts: number): Promise<ApiError | undefined> {
  const read = async (_: unknown, part: number) => {
    const manifest = await getObject(kube, partRef(batch, part), METADATA);
    return manifest ? [toItem(Secrets, manifest)] : [];
  };
  return Promise.all(Array.from({ length: parts }, read))
    .then((written) => removeStrays(kube, written.flat()))
    .then(() => undefined, asApiError);
}

/** Removes the parts that runs left when they died. Only for the lock's holder, since then nobody else is writing any. */
export async function removeAbandonedParts(kube: Kube): Promise<void> {
  // What fails now is tried again by the next run, and a deletion must not wait for that.
  await listObjects(kube, Secrets, ofKind('backup'), (manifest) => toItem(Secrets, manifest))
    .then((parts) => removeStrays(kube, parts))
    .catch(asApiError);
}
