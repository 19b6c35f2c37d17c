import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import { flatMapAsync } from '../../data/collections.ts';
import { podsOn } from '../../graph/edges/attached.ts';
import { DaemonSets, Nodes, podHasFinished } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { selects } from '../../kubernetes/selectors.ts';
import { DO_NOT_DISRUPT, type Wait } from '../../model/chain.ts';
import { seenIn } from '../../model/reading.ts';
import type { Reader } from '../reads/reader.ts';
/** Those of a node's pods that a drain may not evict, because of a disruption budget or their own annotation. */
export async function refusedEvictions(reader: Reader, node: Item, awaited: Item[]): Promise<Wait['evictions']> {
  const uids = new Set(awaited.map(({ uid }) => uid));
  const type = reader.served('poddisruptionbudgets.policy');
  // A drain leaves the pods that belong to the node, and any pod that has finished may be evicted.
  const pods = seenIn(await podsOn(reader, node.name)).filter(
    ({ item, body }) =>
      uids.has(item.uid) &&
      !podHasFinished(body) &&
      !item.owners.some(({ kind }) => kind === DaemonSets.kind || kind === Nodes.kind),
  );
  return flatMapAsync(pods, async ({ item: pod, body }): Promise<Wait['evictions']> => {
    if (body.metadata.annotations?.[DO_NOT_DISRUPT] === 'true') return [{ pod }];
    const budgets = type ? seenIn(await reader.whole<V1PodDisruptionBudget>(type, { namespace: pod.namespace })) : [];
    const covering = budgets.filter(({ body: { spec } }) => spec?.selector && selects(spec.selector, pod.labels));
    // The API server evicts no pod that two budgets cover.
    return covering
      .filter(({ body: { status } }) => covering.length > 1 || !status?.disruptionsAllowed)
      .map(({ item: budget }) => ({ pod, budget }));
  });
}
