import type { Kube } from '../../kube/api/client.ts';
import { type ApiError, asApiError } from '../../kube/api/errors.ts';
import { createObject, deleteObject, type Patch, patchObject } from '../../kube/api/requests.ts';
import { marks } from '../../kube/builtins.ts';
import type { Write } from '../scope.ts';

export interface Trial {
  error?: ApiError;
  /** The update was accepted, and the finalizer was still there. */
  readded?: boolean;
  milliseconds: number;
}

/** Whether a write can be tried out. One on an object that does not exist yet cannot, nor can a hook's creation. */
export const canTry = (write: Write): boolean =>
  write.verb === 'CREATE'
    ? write.target === undefined
    : 'uid' in write.ref && !write.member?.stored && !write.ref.type.aggregated;

/** Sends a write through admission without storing it. */
export async function dryRun(
  kube: Kube,
  write: Write,
  { timeout, also }: { timeout?: number; also?: object } = {},
): Promise<Trial> {
  const { ref, verb, finalizer, subresource } = write;
  const started = Date.now();
  async function send(): Promise<boolean> {
    if (!('uid' in ref)) await createObject(kube, ref, { metadata: { name: ref.name } }, { dryRun: true });
    else if (verb === 'DELETE') await deleteObject(kube, ref, { dryRun: true, timeout });
    else {
      const metadata = finalizer
        ? { finalizers: ref.finalizers.filter((name) => name !== finalizer) }
        : { annotations: { [marks.nudged]: 'dry run' } };
      const patch: Patch = { ...also, metadata };
      const result = await patchObject(kube, ref, patch, { dryRun: true, subresource, timeout });
      return !!finalizer && !!result.metadata.finalizers?.includes(finalizer);
    }
    return false;
  }
  const outcome = await send().catch(asApiError);
  const milliseconds = Date.now() - started;
  return typeof outcome === 'boolean' ? { readded: outcome, milliseconds } : { error: outcome, milliseconds };
}
