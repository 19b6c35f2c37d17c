import { digList, digText } from '../../data/dig.ts';
import { Jobs, Pods } from '../../kubernetes/builtins.ts';
import { is, type Manifest, type Ref } from '../../kubernetes/objects.ts';

/** Only Jobs and Pods run. Any other hook has passed once it exists. */
export const runs = (ref: Ref): boolean => is(ref, Jobs) || is(ref, Pods);

export function hookState(ref: Ref, manifest: Manifest): 'running' | 'succeeded' | 'failed' {
  if (!runs(ref)) return 'succeeded';
  const reached = digList(manifest, 'status', 'conditions')
    .filter((condition) => digText(condition, 'status') === 'True')
    .map((condition) => digText(condition, 'type'))
    .concat(digText(manifest, 'status', 'phase'));
  if (reached.includes('Failed')) return 'failed';
  return reached.includes('Complete') || reached.includes('Succeeded') ? 'succeeded' : 'running';
}
