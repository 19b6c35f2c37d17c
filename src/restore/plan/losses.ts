import { cleanupOf } from '../../catalogue/cleanup.ts';
import { digText } from '../../data/dig.ts';
import { foreignFinalizers, ServiceAccounts } from '../../kubernetes/builtins.ts';
import { is, toItem } from '../../kubernetes/objects.ts';
import type { Facts } from '../../plan/finding.ts';
import { list, type Text, t } from '../../text/text.ts';
import { isDue, type RestoreScope, type Wanted } from '../restore.ts';
import { itemOf } from '../saved/kinds.ts';
import { isToken, type LeftOut } from '../saved/left-out.ts';
import { about } from './about.ts';

const emptyBecause = {
  destroyed: t`the old volume was destroyed`,
  doomed: t`the old volume is being destroyed. If it still exists, set its reclaim policy to ${'Retain'} and ask again`,
  taken: t`another claim has the old volume now`,
};

/** What cannot come back as it was. */
export function losses({ catalogue }: Facts, { wanted, leftOut, unserved, saved }: RestoreScope): Text[] {
  const due = wanted.filter(isDue);
  const leftAs = (reason: LeftOut) => leftOut.filter((one) => one.reason === reason);
  const hadCleanup = ({ ref, saved: object }: Wanted) => {
    const item = toItem(ref.type, object);
    return foreignFinalizers(item).some((name) => cleanupOf(catalogue, name, item, object).kind !== 'nothing');
  };
  // A claim has its own sentence.
  const claimed = new Set(wanted.map(({ saved }) => digText(saved, 'spec', 'volumeName')));
  const destroyed = leftAs('destroyed').filter(({ ref }) => !claimed.has(ref.name));
  const moved = due.filter(({ taken }) => taken?.length);
  const waiting = unserved.map(({ object }) => ({ ref: itemOf(object) }));
  return [
    ...saved.gaps.map((gap) => t`Part of this deletion may be missing. ${gap}`),
    ...Object.entries(emptyBecause).flatMap(([kind, reason]) =>
      about(
        due.filter(({ volume }) => volume?.kind === kind),
        (names) => t`No data comes back with ${names}: ${reason}.`,
      ),
    ),
    ...about(destroyed, (names) => t`${names} cannot come back: the reclaim policy destroyed the data.`),
    ...about(
      leftAs('snapshot'),
      (names) =>
        t`${names} cannot come back: creating a snapshot again would take a new one. A content that was retained can be imported by hand.`,
    ),
    ...about(
      due.filter(hadCleanup),
      (names) =>
        t`Cleanups may have run for ${names}. What a controller deleted elsewhere does not come back, and a restored status may still name it.`,
    ),
    ...about(
      [...leftAs('token'), ...due.filter(({ ref, saved }) => is(ref, ServiceAccounts) || isToken(saved))],
      (names) => t`Old tokens stay invalid, and Kubernetes issues new ones, for ${names}.`,
    ),
    ...about(
      moved,
      (names) =>
        t`Other Services have ${list(
          moved.flatMap(({ taken = [] }) => taken),
          5,
        )} now, so there will be new addresses for ${names}.`,
    ),
    ...about(waiting, (names) => t`${names} can only be created once the APIService answers. Restore again then.`),
    ...(saved.rawKeys.length
      ? [
          t`Raw etcd values are not written back: ${list(saved.rawKeys)}. ${'unstick backup ID'} prints the command for each.`,
        ]
      : []),
  ];
}
