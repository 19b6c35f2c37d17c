import { asApiError } from '../../kube/errors.ts';
import { patchObject } from '../../kube/objects.ts';
import type { ActionOf } from '../../model/action.ts';
import { marks } from '../../model/builtins.ts';
import type { Effect, Session } from '../session.ts';

/** Any change puts an object back in its controller's queue. It only saves time, so it cannot fail a run. */
export async function nudge({ kube }: Session, { item }: ActionOf<'nudge'>): Promise<Effect> {
  const patch = { metadata: { annotations: { [marks.nudged]: new Date(kube.now()).toISOString() } } };
  return (await patchObject(kube, item, patch).catch(asApiError)) instanceof Error ? 'unneeded' : 'changed';
}
