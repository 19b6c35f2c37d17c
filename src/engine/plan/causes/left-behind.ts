import { groups, uniqueBy } from '../../../collections.ts';
import { ApiServices, ClusterRoleBindings, Pods, Volumes } from '../../../kube/builtins.ts';
import { keptMarkOf } from '../../../kube/kept.ts';
import { type Item, is, refKey, typeName } from '../../../kube/objects.ts';
import { claimOf, isLeftToProvisioner, snapshotHandleOf, standsForData, storageOf } from '../../../kube/storage.ts';
import { CLAIM, type Leftover, type LeftoverDetails, OBJECT } from '../../../leftovers/types.ts';
import { targetOf } from '../../../syntax/target.ts';
import { requestWords } from '../../../syntax/words.ts';
import { list, listOf, request, type Text, t } from '../../../text/text.ts';
import { referrersOf } from '../../graph/queries.ts';
import { agree, fullName, named, qualified } from '../../phrases.ts';
import type { Scope } from '../../scope.ts';
import { goingIn } from '../effects/breaks.ts';
import type { Diagnose, Facts } from '../finding.ts';

/** Cluster-scoped objects that point into the target and outlive it. They are reported, and never touched. */
export const references: Diagnose = (facts) => {
  const going = new Set(facts.doomed.map(({ item }) => item.uid));
  return facts.scopes.map((scope) => {
    const { index, target } = scope;
    const staying = referrersOf(facts.graph, scope).filter((item) => {
      const body = facts.bodies.get(item.uid);
      return !going.has(item.uid) && !isLeftToProvisioner(item, body) && !keptMarkOf(item, body);
    });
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

/** What has no reason to stay once a member has gone, and has no owner reference that would take it along. */
export const remains: Diagnose = (facts) =>
  facts.scopes.map((scope) => {
    const told = new Set(referrersOf(facts.graph, scope).map(({ uid }) => uid));
    const edges = uniqueBy(
      scope.members.flatMap(({ item }) => facts.graph.from(item, 'leaves')),
      ({ to }) => to.uid,
    ).filter(({ to }) => !goingIn(facts).has(to.uid) && !told.has(to.uid));
    const leftovers = groups(edges, ({ from, as }) => `${from.uid} ${as}`).flatMap((same) => {
      const { from, as } = same[0];
      const items = same.map(({ to }) => to);
      if (as === 'made') {
        const where = ([first]: Item[]) => (first?.namespace ? t` in ${first.namespace}` : []);
        return stillThere(
          items,
          (some) =>
            t`${named(some)}${where(some)} ${agree(some, 'stays', 'stay')}. ${fullName(from)} made ${agree(some, 'it', 'them')} at run time.`,
        );
      }
      const sizeOf = (claim: Item) => same.find(({ to }) => to === claim)?.size;
      const say = (some: Item[]) =>
        t`${fullName(from)} leaves ${agree(some, 'its claim', 'its claims')} ${listOf(some, (one) => t`${one.name} (${sizeOf(one) ?? '?'})`, 10)}, with the data.`;
      return stillThere(items, say, (claim) => ({
        key: `${CLAIM} ${qualified(claim)}`,
        details: { uid: claim.uid, size: sizeOf(claim) },
      }));
    });
    return { targets: [scope.index], leftovers };
  });

/** As many names as fit in a command that somebody will read. */
const NAMES_IN_A_COMMAND = 20;

/** What the plan said would go with a target that has gone, and is still there. */
export const survivors: Diagnose = ({ scopes }) =>
  scopes.map(({ index, survivors }) => {
    // A volume has a leftover of its own, which follows it to its disk.
    const objects = survivors.filter(({ item }) => !is(item, Volumes));
    const those = (isGoing: boolean) => objects.flatMap((one) => (one.isGoing === isGoing ? one.item : []));
    const what = (same: Item[]) => t`${named(same)}${same[0]?.namespace ? t` in ${same[0].namespace}` : []}`;
    const staying = stillThere(
      those(false),
      (same) =>
        t`${what(same)} ${agree(same, 'was', 'were')} expected to go, and ${agree(same, 'is', 'are')} still there.`,
    );
    const going = stillThere(
      those(true),
      (same) => t`${what(same)} ${agree(same, 'has', 'have')} not gone yet, and should go without help.`,
    );
    return { targets: [index], leftovers: [...staying, ...going.map((one) => ({ ...one, followUp: false }))] };
  });

/** Says which objects outlived a target, for the line that reports it gone. */
export function describeSurvivors({ survivors }: Scope): Text | undefined {
  const sentences = groups(survivors, ({ isGoing }) => isGoing).map((same) => {
    const items = same.map(({ item }) => item);
    return t`${same[0].isGoing ? t`Still on the way out` : t`Still there`}: ${listOf(items, fullName, 5)}.`;
  });
  return sentences.length ? sentences.flatMap((sentence, at) => (at ? t` ${sentence}` : sentence)) : undefined;
}

/** The survivors that are worth a moment's wait. Pods and volumes take longer than that to go. */
export const lingering = ({ survivors }: Scope): Item[] =>
  survivors.flatMap(({ item }) => (is(item, Pods) || standsForData(item) ? [] : item));

const asObject = (item: Item): Pick<Leftover, 'key' | 'details'> => ({
  key: `${OBJECT} ${refKey(item)}`,
  details: { objects: [targetOf(item)] },
});

/**
 * One to-do for each object that a deletion leaves in the cluster, with the command that deletes it. `say` gives the
 * sentence before that command, for one object or for several of one type and namespace.
 */
export function stillThere(items: Item[], say: (same: Item[]) => Text, identify = asObject): Leftover[] {
  function sentence(same: [Item, ...Item[]]): Text {
    const names = same.map(({ name }) => name);
    return t`${say(same)} To delete ${agree(same, 'it', 'them')}: ${request(requestWords(targetOf(same[0]), names))}`;
  }
  return groups(items, ({ type, namespace }) => `${typeName(type)} ${namespace}`)
    .flatMap((same) => groups(same.entries(), ([index]) => Math.floor(index / NAMES_IN_A_COMMAND)))
    .flatMap(([[, first], ...rest]) => {
      const same: [Item, ...Item[]] = [first, ...rest.map(([, item]) => item)];
      const alike = rest.length ? { shared: sentence(same) } : undefined;
      return same.map((item) => ({
        ...identify(item),
        text: sentence([item]),
        commands: [],
        followUp: true,
        alike,
      }));
    });
}
