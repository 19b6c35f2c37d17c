import { cachedOn, groupBy, groups, unique, uniqueBy } from '../../../collections.ts';
import { knownOperator, rowText } from '../../../controllers/catalogue/lookup.ts';
import { prunesBefore } from '../../../controllers/gitops/deployers.ts';
import type { Item, Ref } from '../../../kube/objects.ts';
import { refKey, typeName } from '../../../kube/objects.ts';
import { standsForData } from '../../../kube/storage.ts';
import { targetOf } from '../../../syntax/target.ts';
import { requestWords } from '../../../syntax/words.ts';
import type { Text } from '../../../text/text.ts';
import { count, list, listOf, request, t } from '../../../text/text.ts';
import type { Graph, Needs, SameAs } from '../../graph/graph.ts';
import { memberOf } from '../../graph/queries.ts';
import { agree, distinct, fullName, named, tally } from '../../phrases.ts';
import { lineage, type Member, mustGo } from '../../scope.ts';
import type { Snapshot } from '../../snapshot.ts';
import { turnLength } from '../finalizers/standing.ts';
import type { Facts } from '../finding.ts';

/** `from` stays, at least for too long, and loses its controller, its storage driver or its data with `to`. */
export type Break = Needs | SameAs;

export const whatIsLost = (one: Break): 'controller' | 'driver' | 'data' => {
  if (one.relation === 'same as') return 'data';
  return one.as === 'driver' ? 'driver' : 'controller';
};

/** The edges from whatever needs a member in order to be cleaned up. */
export const cleanupsNeeding = (graph: Graph, { item }: Member): Needs[] =>
  graph.to(item, 'needs').filter(({ as }) => as === 'controller' || as === 'driver');

/** All targets' members by UID, less what is only in the way. */
export const goingIn = cachedOn(({ scopes }: Facts) =>
  groupBy(
    scopes.flatMap(({ members }) => members.filter(({ role }) => role !== 'displaced')),
    ({ item }) => item.uid,
  ),
);

/** Until when an object that is on its way out is given to be cleaned up. After that it counts as one that stays. */
export const leavingUntil = ({ rules }: Facts, { leavingSince = -Infinity }: Needs): number =>
  leavingSince + turnLength(rules);

/** Whether a step would have Argo CD or Flux prune part of a controller no later than an object that needs it. */
function mayGoTooSoon(facts: Facts, part: Member, { from, as }: Needs): boolean {
  const needer = memberOf(part.scope, from);
  // A teardown puts in order whatever a step deletes.
  if (facts.unordered || !needer || goingIn(facts).get(from.uid)?.some(mustGo)) return false;
  const [first = [], second = []] = [needer, part].map((one) => lineage(one).reverse());
  const isYetToPrune = (line: Member[]) =>
    line.some(({ role }) => role === 'pruned') && line.findLast(mustGo)?.item.deletedAt === undefined;
  const fork = first.findIndex((one, depth) => one !== second[depth]);
  const [deployer, earlier, later] = [first[fork - 1], first[fork], second[fork]];
  if (!earlier || !isYetToPrune(first) || !isYetToPrune(second)) return false;
  // Nothing waits for a claim's volume.
  return !(as === 'controller' && deployer && later && prunesBefore(deployer.item, earlier.item, later.item));
}

/** The query for what breaks: whatever stays, and needs one of these members or is the same as one that is `destroyed`. */
export function breaksOf(facts: Facts, members: Member[], destroyed: Item[]): Break[] {
  const { graph, now } = facts;
  const needing = members.flatMap((member) =>
    cleanupsNeeding(graph, member).filter((edge) =>
      goingIn(facts).has(edge.from.uid) ? mayGoTooSoon(facts, member, edge) : leavingUntil(facts, edge) <= now,
    ),
  );
  // Another target may be refused or skipped, so a twin that goes with that one has to count as staying.
  const twins = destroyed
    .flatMap((item) => graph.to(item, 'same as'))
    .filter(({ from }) => members[0] && !memberOf(members[0].scope, from));
  return [...needing, ...uniqueBy(twins, ({ from, to }) => from.uid + to.uid)];
}

/** What an approval covers. An operator can serve thousands of objects, so those count by type and namespace. */
export const lossOf = (one: Break): unknown[] =>
  one.relation === 'same as'
    ? [one.from.uid, one.to.uid]
    : [one.workload && refKey(one.workload), one.finalizer, typeName(one.from.type), one.from.namespace];

/** A controller or driver that goes, and the objects that it has yet to clean up after. */
export interface Abandonment {
  workloads: Ref[];
  /** No workload that stays is as likely to be the one. */
  isSure: boolean;
  edges: [Needs, ...Needs[]];
  items: Item[];
}

export function abandonments(edges: Needs[]): Abandonment[] {
  const perHold = groups(edges, ({ from, finalizer }) => `${from.uid} ${finalizer}`).map((same) => ({
    edge: same[0],
    workloads: distinct(same.flatMap(({ workload }) => workload ?? [])),
  }));
  return groups(perHold, ({ edge, workloads }) => [edge.as, edge.isPossible, ...workloads.map(refKey)].join())
    .map(([first, ...rest]): Abandonment => {
      const edges: Abandonment['edges'] = [first.edge, ...rest.map(({ edge }) => edge)];
      return {
        workloads: first.workloads,
        isSure: !first.edge.isPossible,
        edges,
        items: distinct(edges.map(({ from }) => from)),
      };
    })
    .sort((a, b) => +b.isSure - +a.isSure || b.items.length - a.items.length);
}

/** "14 ScaledObjects in 6 namespaces". */
export function spread(items: Item[]): Text {
  const namespaces = unique(items.flatMap(({ namespace }) => namespace ?? []));
  if (!namespaces.length) return tally(items);
  return t`${tally(items)} in ${namespaces.length > 1 ? count(namespaces.length, 'namespace') : list(namespaces)}`;
}

export function headlineOf({ catalogue }: Snapshot, { workloads, edges: [edge], items, isSure }: Abandonment): Text {
  const row = isSure && edge.finalizer ? knownOperator(catalogue, edge.finalizer, edge.from.type) : undefined;
  const workload = listOf(workloads, fullName);
  const noun = edge.as === 'driver' ? t`storage driver` : t`operator`;
  const who = row ? t`the ${rowText(row, row.name)} operator (${workload})` : t`the ${noun} ${workload}`;
  const need = isSure ? t`still ${agree(items, 'needs', 'need')}` : t`may still need`;
  return t`This removes ${who} while ${spread(items)} ${need} it`;
}

export function whatFollows({ edges: [edge] }: Abandonment, items: Item[]): Text {
  const names = listOf(items, fullName, 10);
  return edge.as === 'driver'
    ? t`Nothing will delete the data behind ${names}.`
    : t`Any later deletion of ${names} will hang, and so will that of a namespace or CRD that holds ${agree(items, 'it', 'one')}.`;
}

/** The commands that take the dependants first. A volume goes with its claim, and so has none. */
function takeFirst({ edges: [edge], items }: Abandonment): Text {
  if (edge.as === 'driver') return [];
  const commands = groups(items, ({ type, namespace }) => `${typeName(type)} ${namespace}`).map((same) =>
    request(
      requestWords(
        targetOf(same[0]),
        same.slice(0, 20).map(({ name }) => name),
      ),
    ),
  );
  return t` To delete ${agree(items, 'it', 'them')} first: ${list(commands)}`;
}

/** "PersistentVolumeClaim shop/data (used by StatefulSet db)". */
export const storedData = ({ from, claim = from, users = [] }: SameAs): Text =>
  t`${fullName(claim)}${users.length ? t` (used by ${listOf(users, (user) => named([user]))})` : []}`;

export function sharing(edge: SameAs): Text {
  const { from, to, claim, identifier, isPossible, users } = edge;
  if (users) return t`Deleting ${fullName(to)} may destroy the data of ${storedData(edge)}`;
  const twin = claim ? t`${fullName(from)} of ${fullName(claim)}` : fullName(from);
  return t`Deleting ${fullName(to)} ${isPossible ? t`may destroy` : t`destroys`} ${identifier}, which ${twin} stands for too`;
}

const SHOWN = 10;

export function describeTwins(breaks: Break[]): Text[] {
  const twins = uniqueBy(
    breaks.filter((one) => one.relation === 'same as'),
    ({ from, to }) => from.uid + to.uid,
  );
  const keep = ({ to }: SameAs) =>
    standsForData(to) ? t` To keep the data, first set the policy of ${named([to])} to Retain.` : [];
  return [
    ...twins.slice(0, SHOWN).map((twin) => t`${sharing(twin)}.${keep(twin)}`),
    ...(twins.length > SHOWN
      ? [t`${twins.length - SHOWN} more objects that stay lose their data in the same way.`]
      : []),
  ];
}

export const describeBreaks = (facts: Facts, breaks: Break[]): Text[] => [
  ...describeTwins(breaks),
  ...abandonments(breaks.filter((one) => one.relation === 'needs'))
    .slice(0, SHOWN)
    .map((one) => {
      const [pruned = [], staying = []] = [true, false].map((goes) =>
        one.items.filter(({ uid }) => goingIn(facts).has(uid) === goes),
      );
      const race = t` It may be pruned before it has cleaned up after ${listOf(pruned, fullName, 10)}, which would then hang.`;
      return t`${headlineOf(facts, one)}.${pruned.length ? race : []}${staying.length ? t` ${whatFollows(one, staying)}` : []}${takeFirst(one)}`;
    }),
];
