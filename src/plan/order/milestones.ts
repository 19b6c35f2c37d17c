import { memoize } from '../../data/collections.ts';
import { type Item, type ObjectState, refKey } from '../../kubernetes/objects.ts';
import type { Write } from '../../model/scope.ts';

/** What an operation can come after: other operations, or a state of the cluster. */
export type Prerequisite = Milestone | ObjectCondition;

/** It is reached once all operations that provide it have run. So causes depend on each other without knowing it. */
export type Milestone = string;

export type ObjectCondition =
  | { kind: 'marked'; items: Item[] }
  | { kind: 'gone'; items: Item[] }
  /** An operation on each has met a server error that no cause explains. */
  | { kind: 'failed'; items: Item[] };

/** Its deletion has been asked for. */
export const marked = (item: Item): ObjectCondition => ({ kind: 'marked', items: [item] });

export const gone = (items: Item[]): ObjectCondition => ({ kind: 'gone', items });

/** Makes the test for a condition. An object whose state is unknown has to count as `live`. */
export function conditionTest(
  stateOf: (item: Item) => ObjectState,
  failed = new Set<string>(),
): (condition: ObjectCondition) => boolean {
  // Many operations share one long list of what has to go, so each list is gone through once.
  const allGone = memoize((items: Item[]) => items.every((item) => stateOf(item) === 'gone'));
  return ({ kind, items }) => {
    switch (kind) {
      case 'marked':
        return items.every((item) => item.deletedAt !== undefined || stateOf(item) !== 'live');
      case 'gone':
        return allGone(items);
      case 'failed':
        return items.every(({ uid }) => failed.has(uid));
    }
  };
}

export const milestone = {
  /** This write gets through admission. */
  write: ({ verb, ref, subresource }: Pick<Write, 'verb' | 'ref' | 'subresource'>) =>
    `${verb} ${refKey(ref)} ${subresource ?? ''}`,
  /** unstick can write its lock, backup and record. */
  home: 'home',
  /** No API that this target waits for is down, so what its deletion destroys is known. */
  readable: (target: number) => `readable ${target}`,
  /** This target's deletion is under way. */
  begun: (target: number) => `begun ${target}`,
  /** This object's deletion is under way. */
  deleted: (item: Item) => `deleted ${item.uid}`,
  /** This owner is rid of the finalizers that nobody else would take off. */
  released: (item: Item) => `released ${item.uid}`,
  /** What goes ahead of the rest of this target in this wave is deleted. */
  ahead: (target: number, wave: number) => `ahead ${target} ${wave}`,
  /** The webhooks and APIServices that would lose their Service to this target are deleted. */
  uncalled: (target: number) => `uncalled ${target}`,
};
