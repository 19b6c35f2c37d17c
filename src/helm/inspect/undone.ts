import { marks } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { isUninstallStatus, type Revision } from '../release.ts';

/**
 * What shows that somebody has undone the uninstall of which the newest record tells: that record, or one of the
 * release's own objects, was created after the uninstall began. Every way of restoring creates them anew.
 */
export function restoredSince({ item: record, status, changedAt }: Revision, objects: Item[]): Item | undefined {
  if (!isUninstallStatus(status)) return undefined;
  // unstick notes which record it marked. That tells a copy whatever the clocks say, even within the same second.
  const markedUid = record.annotations[marks.uninstalling] ?? record.uid;
  if (markedUid !== record.uid) return record;
  return [record, ...objects].find(({ createdAt, deletedAt }) => createdAt > changedAt && deletedAt === undefined);
}

/** Whether the hooks that a record notes as passed did so for an uninstall that has been undone since. */
export function passedBefore({ annotations }: Item, restored?: Item): boolean {
  const [passedAt = ''] = annotations[marks.hooksPassed]?.split(' ') ?? [];
  return !!restored && Date.parse(passedAt) < restored.createdAt;
}
