import { once, setMaxListeners } from 'node:events';
import type { Kube } from '../kube/client.ts';
import { FEW } from '../kube/fetch.ts';
import { collectionPath, getObject, listObjects, METADATA } from '../kube/objects.ts';
import { follow } from '../kube/watch.ts';
import { flatMapAsync, groups, memoize, unique } from '../model/collections.ts';
import { type Item, type Manifest, typeName } from '../model/objects.ts';
import type { Operation } from '../plan/finding.ts';

export type Condition = NonNullable<Operation['awaits']>;

/** An object's state. Unknown counts as `live`, which meets no condition. */
type StateOf = (item: Item) => 'live' | 'marked' | 'gone';

const stateIn = (manifest?: Manifest) => (!manifest ? 'gone' : manifest.metadata.deletionTimestamp ? 'marked' : 'live');

/** Many operations share one long list of what has to go, so each list is gone through once. */
function judge(stateOf: StateOf): (condition?: Condition) => boolean {
  const allGone = memoize((items: Item[]) => items.every((item) => stateOf(item) === 'gone'));
  return ({ marked, gone } = {}) =>
    (!marked || marked.deletedAt !== undefined || stateOf(marked) !== 'live') && (!gone || allGone(gone));
}

/** Whether the inspection itself saw the condition met. */
export const wasMet = (condition?: Condition): boolean => judge(() => 'live')(condition);

function collections(conditions: Condition[]) {
  const items = unique([
    ...conditions.flatMap(({ marked }) => (marked && marked.deletedAt === undefined ? marked : [])),
    ...unique(conditions.map(({ gone }) => gone)).flatMap((gone) => gone ?? []),
  ]);
  return groups(items, ({ type }) => typeName(type)).flatMap((same) => {
    const apart = groups(same, (item) => collectionPath(item.type, item.namespace));
    return apart.length > FEW
      ? [{ items: same, namespace: undefined }]
      : apart.map((items) => ({ items, namespace: items[0].namespace }));
  });
}

/** Reads now which conditions are met. */
export async function check(kube: Kube, conditions: Condition[]): Promise<(condition?: Condition) => boolean> {
  const present = await flatMapAsync(collections(conditions), async ({ items, namespace }) =>
    items.length > FEW
      ? listObjects(kube, items[0].type, { namespace }, ({ metadata: { name, uid, deletionTimestamp } }) => ({
          metadata: { name, uid, deletionTimestamp },
        }))
      : flatMapAsync(items, async (item) =>
          [await getObject(kube, item, METADATA)].filter((found) => found !== undefined),
        ),
  );
  const byUid = new Map(present.map((manifest) => [manifest.metadata.uid, manifest]));
  return judge(({ uid }) => stateIn(byUid.get(uid)));
}

/** Watches until any of the conditions is met, or for so many milliseconds. Says whether one was. */
export async function waitFor(
  kube: Kube,
  conditions: Condition[],
  milliseconds: number,
  stop: AbortSignal,
): Promise<boolean> {
  stop.throwIfAborted();
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  const end = () => over.abort();
  const timer = setTimeout(end, milliseconds);
  stop.addEventListener('abort', end);
  const views = new Map<string, ReadonlyMap<string, Manifest>>();
  let met = false;
  let scheduled = false;
  function evaluate() {
    scheduled = false;
    met ||= conditions.some(judge(({ uid }) => (views.has(uid) ? stateIn(views.get(uid)?.get(uid)) : 'live')));
    if (met) end();
  }
  const ended = once(over.signal, 'abort');
  const watches = collections(conditions).map(({ items, namespace }) => {
    const fieldSelector =
      items.length === 1 && /^[\w.:-]+$/.test(items[0].name) ? `metadata.name=${items[0].name}` : undefined;
    return follow(kube, items[0].type, { namespace, fieldSelector }, over.signal, (present, changed) => {
      if (!changed) for (const { uid } of items) views.set(uid, present);
      if (!scheduled) setImmediate(evaluate);
      scheduled = true;
    });
  });
  await Promise.all([ended, ...watches]);
  clearTimeout(timer);
  stop.removeEventListener('abort', end);
  stop.throwIfAborted();
  return met;
}
