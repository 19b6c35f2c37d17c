import { uniqueBy } from '../model/collections.ts';
import type { Item } from '../model/objects.ts';
import { decodable, type Reading, take, type Unreadable } from '../model/reading.ts';
import type { Gap, Scope } from '../model/snapshot.ts';
import type { Target } from '../model/target.ts';

export const emptyScope = (index: number, target: Target): Scope => ({
  index,
  target,
  members: [],
  unreadable: [],
  corrupt: [],
  hidden: [],
  users: new Map(),
  pointers: [],
  ownInKubeSystem: [],
  releases: [],
});

/** What a read for this target saw. What it could not see is noted on the target, with what the read was for. */
export const see = <T>(scope: Scope, affects: Gap['affects'], reading: Reading<T>): T[] =>
  take(reading, ({ unreadable, corrupt }) => {
    const undecodable = corrupt.map(({ key, message }): Unreadable => ({ type: key, reason: 'storage', message }));
    const gaps = [...unreadable, ...undecodable].map((entry) => ({ ...entry, affects }));
    scope.unreadable = uniqueBy([...scope.unreadable, ...gaps], (gap) => `${gap.type} ${gap.affects}`);
  });

/** The same for the target or its content, where an undecodable value is something to delete. */
export function seeContent(scope: Scope, reading: Reading): Item[] {
  if (!reading.complete) scope.corrupt.push(...reading.corrupt);
  return see(scope, 'content', decodable(reading));
}
