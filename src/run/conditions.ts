import { once, setMaxListeners } from 'node:events';
import type { Kube } from '../cluster/client.ts';
import { ApiError, asApiError } from '../cluster/errors.ts';
import { FEW } from '../cluster/fetch.ts';
import { listObjects } from '../cluster/list.ts';
import { getObject, METADATA } from '../cluster/objects.ts';
import { collectionPath } from '../cluster/paths.ts';
import { follow } from '../cluster/watch.ts';
import { flatMapAsync, groups, unique, uniqueBy } from '../data/collections.ts';
import { type Manifest, type ObjectState, refKey, stateIn, typeName } from '../kubernetes/objects.ts';
import { conditionTest, type ObjectCondition } from '../plan/order/milestones.ts';

/** The objects that the conditions are still open on, by the list or watch that shows them. */
function collections(conditions: ObjectCondition[], known?: Map<string, ObjectState>) {
  const items = unique(
    uniqueBy(conditions, ({ items }) => items).flatMap(({ kind, items }) =>
      kind === 'marked' ? items.filter(({ deletedAt }) => deletedAt === undefined) : items,
    ),
  ).filter(({ uid }) => known?.get(uid) !== 'gone');
  return groups(items, ({ type }) => typeName(type)).flatMap((same) => {
    const apart = groups(same, (item) => collectionPath(item.type, item.namespace));
    return apart.length > FEW
      ? [{ items: same, namespace: undefined }]
      : apart.map((items) => ({ items, namespace: items[0].namespace }));
  });
}

/** Reads the state of the objects that the conditions are about, less those `known` to have gone and the unreadable. */
export async function readStates(
  kube: Kube,
  conditions: ObjectCondition[],
  known: Map<string, ObjectState>,
): Promise<Map<string, ObjectState>> {
  const entries = await flatMapAsync(collections(conditions, known), async ({ items, namespace }) => {
    const brief = ({ metadata: { name, namespace, uid, deletionTimestamp } }: Manifest) => ({
      metadata: { name, namespace, uid, deletionTimestamp },
    });
    const present = await (items.length > FEW
      ? listObjects(kube, items[0].type, { namespace }, brief)
      : Promise.all(items.map((item) => getObject(kube, item, METADATA)))
    ).catch(asApiError);
    if (present instanceof ApiError) return [];
    const { type } = items[0];
    const byKey = new Map(present.flatMap((one) => (one ? [[refKey({ ...one.metadata, type }), one] as const] : [])));
    return items.map((item) => [item.uid, stateIn(item, byKey.get(refKey(item)))] as const);
  });
  return new Map(entries);
}

/** Watches until all of any one set of conditions hold, or for so many milliseconds. Says whether they did. */
export async function waitFor(
  kube: Kube,
  alternatives: ObjectCondition[][],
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
    const holds = conditionTest((item) => {
      const view = views.get(item.uid);
      return view ? stateIn(item, view.get(item.uid)) : 'live';
    });
    met ||= alternatives.some((conditions) => conditions.every(holds));
    if (met) end();
  }
  const ended = once(over.signal, 'abort');
  const watches = collections(alternatives.flat()).map(({ items, namespace }) => {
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
