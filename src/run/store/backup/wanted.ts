import { unique, uniqueBy } from '../../../data/collections.ts';
import { Events } from '../../../kubernetes/builtins.ts';
import { type Item, is, type Manifest } from '../../../kubernetes/objects.ts';
import type { Why } from '../../../model/backup.ts';
import { firstInLineage } from '../../../model/lineage.ts';
import type { Node } from '../../../plan/order/graph.ts';
import type { Planned } from '../../../plan/plan.ts';
import type { Results } from '../../results.ts';

export interface WantedCopy {
  item: Item;
  why: Why;
  goesWith?: string;
  /** The manifest, where the API cannot give it. */
  stored?: Manifest;
  /** If it has changed since it was saved, it is saved again. */
  mustBeCurrent: boolean;
}

export interface ToSave {
  objects: WantedCopy[];
  keys: { key: string; revision: string }[];
  /** Everything that goes could be seen, so what is not among the `objects` has gone. */
  isComplete: boolean;
}

/** What some operations change or set off, and whatever has appeared under the targets that were set going before. */
export function toBackUp(planned: Planned, nodes: Node[], { touched, edited }: Results): ToSave {
  const effects = unique([...planned.effectsOn([...touched]), ...nodes.flatMap(({ effects }) => effects)]);
  const members = effects.flatMap(({ objects }) => objects);
  const obstacleAbove = firstInLineage(({ role }) => role === 'displaced' || role === 'holder');
  const besides = (why: Why, pick: (node: Node) => Item[]) => nodes.flatMap(pick).map((item) => ({ item, why }));
  // An object can be here for several reasons, and the first counts.
  const all: Omit<WantedCopy, 'mustBeCurrent'>[] = [
    ...members
      .filter((member) => !obstacleAbove(member))
      .map((member) => {
        const { item, stored } = member;
        return { item, stored, why: 'deleted' as const, goesWith: planned.goesWith(member)?.uid };
      }),
    ...members.filter(obstacleAbove).map(({ item, stored }) => ({ item, stored, why: 'in-the-way' as const })),
    ...besides('in-the-way', ({ action }) => action.deletes),
    ...besides('changed', ({ action }) => action.updates),
  ];

  const released = new Set(nodes.flatMap(({ action }) => (action.removes ? action.updates.map(({ uid }) => uid) : [])));
  function mustBeCurrent({ item: { uid, deletedAt }, goesWith }: (typeof all)[number]): boolean {
    if (edited.has(uid)) return false;
    // Controllers write to what is on its way out all the time, and so does a namespace that stays in use meanwhile.
    return deletedAt === undefined ? nodes.length > 0 || !goesWith : released.has(uid);
  }
  return {
    objects: uniqueBy(all, ({ item }) => item.uid)
      .filter(({ item }) => !is(item, Events))
      .map((one) => ({ ...one, mustBeCurrent: mustBeCurrent(one) })),
    keys: nodes.flatMap(({ action }) => action.key ?? []),
    isComplete: !effects.some(({ incomplete }) => incomplete),
  };
}
