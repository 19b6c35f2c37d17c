import { knownOperator } from '../../catalogue/lookup.ts';
import { cachedOn, memoize } from '../../data/collections.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { controllerKey, type Verdict } from '../../model/controller.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Judgement } from './judge.ts';
import { judge } from './judge.ts';

/** Only an object's namespace bears on the judgement, and thousands of objects can share one. */
const judgements = cachedOn(({ controllers, catalogue }: Snapshot) =>
  memoize(
    (item: Item, finalizer: string) => {
      const controller = controllers.get(controllerKey(finalizer, item.type));
      return controller && judge(controller, item, knownOperator(catalogue, finalizer, item.type));
    },
    (item, finalizer) => `${controllerKey(finalizer, item.type)} ${item.namespace}`,
  ),
);

/** Whether the controller of one finalizer of one object is there, and why, if the inspection looked for it. */
export const judgementFor = (facts: Snapshot, item: Item, finalizer: string) => judgements(facts)(item, finalizer);

export const verdictFor = (facts: Snapshot, item: Item, finalizer: string): Verdict | undefined =>
  judgementFor(facts, item, finalizer)?.verdict;

export const mayRun = (judgement?: Judgement): boolean =>
  judgement?.verdict === 'running' || judgement?.verdict === 'not visible';

/** It runs, or something shows that it does where unstick cannot see it. */
export const isAtWork = (judgement?: Judgement): boolean =>
  judgement?.verdict === 'running' ||
  (judgement?.verdict === 'not visible' &&
    judgement.doubts.some(({ kind }) => kind === 'write' || kind === 'lease' || kind === 'outsider'));
