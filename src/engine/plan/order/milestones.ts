import { memoize } from '../../../collections.ts';
import { type Item, type ObjectState, type Ref, refKey } from '../../../kube/objects.ts';
import type { Write } from '../../scope.ts';

/** What an operation can come after: other operations, or a state of the cluster. */
export type Prerequisite = Milestone | ObjectCondition;

/** It is reached once all operations that provide it have run. So causes depend on each other without knowing it. */
export type Milestone = string & { readonly madeBy: 'milestones.ts' };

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

/** Where no operation provides it, it holds already. */
const optional = (...parts: unknown[]) => parts.join(' ') as Milestone;

/** A plan that waits for it has to provide or withhold it. */
const mandatory = (...parts: unknown[]) => optional('!', ...parts);

export const isMandatory = (name: Milestone): boolean => name.startsWith('!');

export const milestone = {
  /** This write gets through admission. */
  write: ({ verb, ref, subresource }: Pick<Write, 'verb' | 'ref' | 'subresource'>) =>
    optional(verb, refKey(ref), subresource),
  /** unstick can write its lock, backup and record. */
  home: optional('home'),
  /** No API that this target waits for is down, so what its deletion destroys is known. */
  readable: (target: number) => optional('readable', target),
  /** The data that this target would destroy is kept. */
  kept: (target: number) => optional('kept', target),
  /** This target's deletion is under way. */
  begun: (target: number) => optional('begun', target),
  /** This object's deletion is under way. */
  deleted: (item: Item) => optional('deleted', item.uid),
  /** What goes ahead of the rest of this target in this wave is deleted. */
  ahead: (target: number, wave: number) => optional('ahead', target, wave),
  /** This owner is rid of the finalizers that nobody else would take off. */
  released: (item: Item) => mandatory('released', item.uid),
  /** This one finalizer is taken off. */
  without: (item: Item, finalizer: string) => optional('without', item.uid, finalizer),
  /** This object can be deleted outright. */
  noFinalizers: (item: Item) => mandatory('no finalizers', item.uid),
  /** The webhooks and APIServices that would lose their Service to this target are deleted. */
  uncalled: (target: number) => mandatory('uncalled', target),
};

/** The milestones of the Helm release that is this target. */
export const uninstalling = {
  /** Its pre-delete hooks have passed, and it is marked. */
  prepared: (target: number) => optional('prepared', target),
  objectsDeleted: (target: number) => optional('objects', target),
  webhooksDeleted: (target: number) => optional('webhooks', target),
  recordsPurged: (target: number) => optional('records', target),
  /** Its hook at this place in its event's order has passed. */
  hook: (target: number, event: string, position: number) => optional(event, target, position),
  /** Its objects and hooks are seen to. */
  uninstalled: (target: number) => optional('uninstalled', target),
};

export const restoring = {
  exists: (ref: Ref) => optional('exists', refKey(ref)),
  stage: (stage: string, namespace?: string) => optional('restored', stage, namespace),
  /** This Service has a ready pod. */
  serving: (service: Ref) => mandatory('serving', refKey(service)),
  volumeFreed: (claim: Ref) => mandatory('volume freed', refKey(claim)),
};
