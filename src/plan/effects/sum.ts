import { unique, uniqueBy } from '../../data/collections.ts';
import { Events } from '../../kubernetes/builtins.ts';
import { type Item, is } from '../../kubernetes/objects.ts';
import type { Effects } from './effects.ts';

/** The effects of several targets or operations together, with each thing once. */
export function sum(several: Effects[]) {
  const all = <T>(pick: (effects: Effects) => T[], keyOf: (value: T) => string) =>
    uniqueBy(several.flatMap(pick), keyOf);
  const uid = (item: Item) => item.uid;
  return {
    objects: all(
      ({ objects }) => objects.filter(({ item }) => !is(item, Events)),
      ({ item }) => item.uid,
    ),
    data: all(({ data }) => data, uid),
    abandoned: all(({ abandoned }) => abandoned, uid),
    pods: all(({ service }) => service.pods, uid),
    loadBalancers: all(({ service }) => service.loadBalancers, uid),
    callers: all(
      ({ service }) => service.callers,
      ({ item }) => item.uid,
    ),
    elsewhere: all(
      ({ elsewhere }) => elsewhere,
      ({ item, finalizer }) => item.uid + finalizer,
    ),
    breaks: unique(several.flatMap(({ breaks }) => breaks)),
    released: all(({ released }) => released, uid),
    unasked: all(({ unasked }) => unasked, uid),
    incomplete: several.some(({ incomplete }) => incomplete),
  };
}

export type Sum = ReturnType<typeof sum>;
