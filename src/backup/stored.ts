import { groupBy } from '../collections.ts';
import { DEFAULT_KEEP_BACKUPS } from '../config/rules.ts';
import type { Kube } from '../kube/api/client.ts';
import { listObjects } from '../kube/api/list.ts';
import { deleteObject } from '../kube/api/requests.ts';
import { Secrets } from '../kube/builtins.ts';
import { type Item, toItem } from '../kube/objects.ts';
import { ofKind } from '../records/home.ts';
import { PLAN_ID } from '../syntax/values.ts';
import { KEPT_UNTIL, PART_TYPE } from './secrets.ts';

// Backups as wholes: which the cluster has, when each expires, and deleting one.

export const listParts = (kube: Kube): Promise<Item[]> =>
  listObjects(kube, Secrets, { ...ofKind('backup'), fieldSelector: `type=${PART_TYPE}` }, (manifest) =>
    toItem(Secrets, manifest),
  );

/** The Secrets of each backup, by its id. A person's copy under another name is not one. */
export async function storedBackups(kube: Kube): Promise<Map<string, Item[]>> {
  const idOf = ({ name }: Item) => /^backup-(.+)-\d+-\d+$/.exec(name)?.[1] ?? '';
  const parts = (await listParts(kube)).filter((part) => PLAN_ID.test(idOf(part)));
  return groupBy(parts, idOf);
}

/**
 * Whoever deletes expired backups may have another setting than the run that saved them, or none, as in a terminal. So
 * the date that a run has noted always holds, and a setting can only put it off.
 */
export function expiryOf(parts: Item[], keepBackups?: number): number {
  const dates = parts.map(({ createdAt, annotations }) => {
    const noted = Date.parse(annotations[KEPT_UNTIL] ?? '') || 0;
    return Math.max(noted, createdAt + (keepBackups ?? (noted ? 0 : DEFAULT_KEEP_BACKUPS)));
  });
  return Math.max(...dates);
}

/** Reading starts at the first part, so that goes first: a backup that is half deleted is never taken for a whole one. */
export async function deleteParts(kube: Kube, parts: Item[]): Promise<void> {
  const isFirst = ({ name }: Item) => name.endsWith('-0-0');
  for (const some of [parts.filter(isFirst), parts.filter((part) => !isFirst(part))])
    await Promise.all(some.map((part) => deleteObject(kube, part, { ifUnchanged: true })));
}
