import { asBefore, asKept, keptMarkOf } from '../../kube/kept.ts';
import type { Item, Manifest } from '../../kube/objects.ts';
import { isReclaimed } from '../../kube/storage.ts';
import { Problem, t } from '../../text/text.ts';
import { fullName } from '../phrases.ts';
import { type Action, replaceCurrent, updating } from './action.ts';

/** Switches a volume or snapshot content to Retain, in one write with the date and the policy that it had. */
export function keepData(item: Item, inspected: Manifest, until: string): Action {
  let id: string | undefined;
  let hasSwitched = false;
  return {
    kind: 'keep-data',
    ...updating(item),
    ifUndone: isReclaimed(item, inspected)
      ? t`Something has switched ${fullName(item)} back from Retain, so its data would be destroyed. Stop what manages it from doing that, and ask again.`
      : undefined,
    async perform({ kube }) {
      await replaceCurrent(kube, item, (current) => {
        if (current.metadata.deletionTimestamp)
          throw new Problem(t`${fullName(item)} is being deleted, so it cannot be kept. Ask for a new plan.`);
        id ??= crypto.randomUUID().slice(0, 8);
        hasSwitched ||= isReclaimed(item, current);
        return asKept(item, current, until, id);
      });
      // Only a fresh read shows that admission let the policy stand.
      return 'reinspect';
    },
    // Another run may rely on a mark that was there before this one, or that it has renewed since.
    undo: async (kube) =>
      hasSwitched &&
      replaceCurrent(kube, item, (current) =>
        keptMarkOf(item, current)?.id === id ? asBefore(item, current) : undefined,
      ),
  };
}
