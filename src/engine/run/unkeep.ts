import { flatMapAsync, unique } from '../../collections.ts';
import { type Item, stateIn } from '../../kube/objects.ts';
import { keptKey } from '../../leftovers/types.ts';
import { expected, t } from '../../text/text.ts';
import { Outdated } from '../actions/action.ts';
import { agree, named } from '../phrases.ts';
import type { Node } from '../plan/order/graph.ts';
import { readAll } from './conditions.ts';
import type { RunContext } from './context.ts';
import type { Results } from './results.ts';

/**
 * Puts back the policies that a run switched to Retain for a deletion which did not happen. A claim can go long after the
 * step that doomed it, so whatever is in doubt stays kept. It gets its policy back once its date has passed.
 */
export async function unkeep({ unstoppable, attempt }: RunContext, results: Results): Promise<void> {
  const started = [...results.started.values()];
  const setGoing = new Set(started.flatMap((node) => (mayHaveLanded(node, results) ? node.targets : [])));
  const idle = started.filter(({ undoneIfLive, targets }) => undoneIfLive && !targets.some((one) => setGoing.has(one)));
  const current = await readAll(unstoppable, unique(idle.flatMap(({ undoneIfLive = [] }) => undoneIfLive)));
  function isLive(item: Item): boolean {
    const now = current.get(item.uid);
    return !!now && now !== 'absent' && stateIn(item, now) === 'live';
  }
  const unneeded = idle.filter(({ undoneIfLive }) => undoneIfLive?.every(isLive));
  const back = await flatMapAsync(unneeded, async ({ action }) => {
    // One that cannot be written stays kept, and the report lists it so.
    const wrote = await action
      .undo?.(unstoppable)
      .catch((error) => (error instanceof Outdated ? error : expected(error)));
    return wrote === true ? action.updates : [];
  });
  if (!back.length) return;
  const keys = new Set(back.map(keptKey));
  attempt.leftovers = attempt.leftovers.filter(({ key }) => !keys.has(key));
  const said = t`The deletion did not happen, so ${named(back)} ${agree(back, 'has its', 'have their')} own policy again.`;
  attempt.error = attempt.error ? t`${attempt.error} ${said}` : said;
}

/** Whether an operation may have set a deletion going. A hook that has failed has run all the same. */
function mayHaveLanded({ leads, resumes, action, fingerprint }: Node, { of }: Results): boolean {
  const result = of.get(fingerprint);
  const wasRefused = result?.outcome === 'failed' && (result.cause === 'admission' || result.cause === 'other');
  const onlyPrepares = leads || (action.borrows && !resumes);
  return !onlyPrepares && (action.verb === 'CREATE' || !wasRefused);
}
