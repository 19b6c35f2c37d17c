import { once, setMaxListeners } from 'node:events';
import { flatMapAsync, groups, unique, uniqueBy } from '../../collections.ts';
import type { Kube } from '../../kube/api/client.ts';
import { ApiError, asApiError } from '../../kube/api/errors.ts';
import { FEW, follow, listObjects } from '../../kube/api/list.ts';
import { collectionPath, getObject, METADATA } from '../../kube/api/requests.ts';
import { type Item, type Manifest, type ObjectState, refKey, stateIn, toItem, typeName } from '../../kube/objects.ts';
import { conditionTest, type ObjectCondition } from '../plan/order/milestones.ts';

/** The objects that the conditions are still open on. */
const openItems = (conditions: ObjectCondition[]): Item[] =>
  unique(
    uniqueBy(conditions, ({ items }) => items).flatMap(({ kind, items }) =>
      kind === 'marked' ? items.filter(({ deletedAt }) => deletedAt === undefined) : items,
    ),
  );

/** Groups objects by the list or watch that shows them. */
const collections = (items: Item[]) =>
  groups(items, ({ type }) => typeName(type)).flatMap((same) => {
    const apart = groups(same, (item) => collectionPath(item.type, item.namespace));
    return apart.length > FEW
      ? [{ items: same, namespace: undefined }]
      : apart.map((items) => ({ items, namespace: items[0].namespace }));
  });

/** What has the name of each of these objects now, by their UIDs. Those that cannot be read are left out. */
export async function readAll(kube: Kube, all: Item[]): Promise<Map<string, Item | 'absent'>> {
  const entries = await flatMapAsync(collections(all), async ({ items, namespace }) => {
    const { type } = items[0];
    const wanted = new Set(items.map(refKey));
    // Field managers are most of the metadata, and none of this needs them.
    const keep = (manifest?: Manifest) =>
      manifest && wanted.has(refKey({ ...manifest.metadata, type }))
        ? toItem(type, { metadata: { ...manifest.metadata, managedFields: undefined } })
        : undefined;
    const present = await (items.length > FEW
      ? listObjects(kube, type, { namespace }, keep)
      : Promise.all(items.map((item) => getObject(kube, item, METADATA).then(keep)))
    ).catch(asApiError);
    if (present instanceof ApiError) return [];
    const byKey = new Map(present.flatMap((one) => (one ? [[refKey(one), one] as const] : [])));
    return items.map((item) => [item.uid, byKey.get(refKey(item)) ?? 'absent'] as const);
  });
  return new Map(entries);
}

/** Reads the state of the objects that the conditions are about, less those `known` to have gone and the unreadable. */
export async function readStates(
  kube: Kube,
  conditions: ObjectCondition[],
  known: Map<string, ObjectState>,
): Promise<Map<string, ObjectState>> {
  const items = openItems(conditions).filter(({ uid }) => known.get(uid) !== 'gone');
  const current = await readAll(kube, items);
  return new Map(
    items.flatMap((item) => {
      const now = current.get(item.uid);
      return now ? [[item.uid, stateIn(item, now === 'absent' ? undefined : now)] as const] : [];
    }),
  );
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
  const watches = collections(openItems(alternatives.flat())).map(({ items, namespace }) => {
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
