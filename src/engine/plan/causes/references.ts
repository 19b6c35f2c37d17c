import { groups } from '../../../collections.ts';
import { ApiServices, ClusterRoleBindings, Volumes } from '../../../kube/builtins.ts';
import { type Item, is, refKey, typeName } from '../../../kube/objects.ts';
import { claimOf, isLeftToProvisioner, snapshotHandleOf, standsForData, storageOf } from '../../../kube/storage.ts';
import type { Leftover, LeftoverDetails } from '../../../leftovers/types.ts';
import { targetOf } from '../../../syntax/target.ts';
import { requestWords } from '../../../syntax/words.ts';
import { list, request, type Text, t } from '../../../text/text.ts';
import { referrersOf } from '../../graph/queries.ts';
import { agree, named } from '../../phrases.ts';
import type { Diagnose, Facts } from '../finding.ts';

/** Cluster-scoped objects that point into the target and outlive it. They are reported, and never touched. */
export const references: Diagnose = (facts) => {
  const going = new Set(facts.doomed.map(({ item }) => item.uid));
  return facts.scopes.map((scope) => {
    const { index, target } = scope;
    const staying = referrersOf(facts.graph, scope).filter(
      (item) => !going.has(item.uid) && !isLeftToProvisioner(item, facts.bodies.get(item.uid)),
    );
    const leftovers = groups(staying, ({ type }) => typeName(type)).flatMap((same) => {
      const alike = same.length > 1 ? { shared: sentence(facts, same, target.name) } : undefined;
      return same.map((item) => ({
        key: refKey(item),
        text: sentence(facts, [item], target.name),
        commands: [],
        followUp: true,
        urgency: urgencyOf(item),
        alike,
        details: detailsOf(facts, item),
      }));
    });
    return { targets: [index], leftovers };
  });
};

function detailsOf({ bodies }: Facts, item: Item): LeftoverDetails {
  const body = bodies.get(item.uid);
  if (is(item, Volumes)) return { uid: item.uid, claim: claimOf(body), ...storageOf(body) };
  return standsForData(item) ? { uid: item.uid, handle: snapshotHandleOf(body) } : { uid: item.uid };
}

function urgencyOf(item: Item): Leftover['urgency'] {
  if (is(item, ClusterRoleBindings)) return 'low';
  return standsForData(item) ? undefined : 'high';
}

function sentence(facts: Facts, items: [Item, ...Item[]], namespace: string): Text {
  const command = request(
    requestWords(
      targetOf(items[0]),
      items.map(({ name }) => name),
    ),
  );
  return t`${named(items)} ${consequence(facts, items, namespace)}. To remove ${agree(items, 'it', 'them')}: ${command}`;
}

function consequence({ bodies }: Facts, items: [Item, ...Item[]], namespace: string): Text {
  const [item] = items;
  if (standsForData(item)) {
    const handles = items.flatMap(
      ({ uid }) => storageOf(bodies.get(uid)).handle ?? snapshotHandleOf(bodies.get(uid)) ?? [],
    );
    const which = handles.length ? t` (${agree(items, 'handle', 'handles')} ${list(handles, 10)})` : [];
    return t`${agree(items, 'is retained with its', 'are retained with their')} data${which}`;
  }
  if (is(item, ClusterRoleBindings))
    return t`still ${agree(items, 'grants', 'grant')} access to ServiceAccounts in ${namespace}, and will to any that are created there again`;
  if (is(item, ApiServices))
    return t`${agree(items, 'is', 'are')} served from ${namespace}, and will hold every namespace's deletion`;
  return t`${agree(items, 'calls', 'call')} a Service in ${namespace}, and will be dead`;
}
