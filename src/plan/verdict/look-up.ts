import { knownOperator } from '../../catalogue/lookup.ts';
import { memoize } from '../../data/collections.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { type Controller, controllerKey } from '../../model/controller.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { type Judgement, judge, type Verdict } from './judge.ts';

/** Only an object's namespace bears on the judgement, and thousands of objects can share one. */
const judged = new WeakMap<Controller, (item: Item) => Judgement>();

/** Whether the controller of one finalizer of one object is there, and why, if the inspection looked for it. */
export function judgementFor(
  { controllers, catalogue }: Snapshot,
  item: Item,
  finalizer: string,
): Judgement | undefined {
  const controller = controllers.get(controllerKey(finalizer, item.type));
  if (!controller) return undefined;
  const judgeOne =
    judged.get(controller) ??
    memoize(
      (held: Item) => judge(controller, held, knownOperator(catalogue, finalizer, held.type)),
      ({ namespace }) => namespace,
    );
  judged.set(controller, judgeOne);
  return judgeOne(item);
}

export const verdictFor = (facts: Snapshot, item: Item, finalizer: string): Verdict | undefined =>
  judgementFor(facts, item, finalizer)?.verdict;
