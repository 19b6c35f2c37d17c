import type { V1ClusterRole } from '@kubernetes/client-node';
import { flatMapAsync, groups, memoize, unique, uniqueBy } from '../../../collections.ts';
import { knownOperator } from '../../../controllers/catalogue/lookup.ts';
import { byController, controllerFinder, finalizerHolds } from '../../../controllers/find.ts';
import type { Judgement } from '../../../controllers/judge.ts';
import { isRelated, judge } from '../../../controllers/judge.ts';
import type { Binding, Grant } from '../../../controllers/rbac.ts';
import { accessTo, isStock, resolveBindings } from '../../../controllers/rbac.ts';
import { readBindings, readRoles } from '../../../controllers/reads.ts';
import { mayWrite } from '../../../controllers/types.ts';
import {
  ClusterRoles,
  DaemonSets,
  Deployments,
  Namespaces,
  Pods,
  RBAC,
  ServiceAccounts,
  StatefulSets,
} from '../../../kube/builtins.ts';
import type { Item, Ref } from '../../../kube/objects.ts';
import { groupOf, is, refKey, selects } from '../../../kube/objects.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { isSwept } from '../../../kube/reader/reader.ts';
import type { Reading } from '../../../kube/reading.ts';
import { decodable, readingOf, seenIn } from '../../../kube/reading.ts';
import { standsForData } from '../../../kube/storage.ts';
import { isFinished, type Member, mustGo, see } from '../../scope.ts';
import type { Edge } from '../graph.ts';
import type { FindWithEvidence, Search } from '../search.ts';

const MISSED = 'it may show that an operator or driver which goes is still in use';

/** A pod of a workload is only replaced. */
const isWorkload = (item: Item) =>
  [Deployments, StatefulSets, DaemonSets].some((type) => is(item, type)) ||
  (is(item, Pods) && !item.owners.some(({ apiVersion }) => groupOf(apiVersion) === 'apps'));

const isPartOfController = (item: Item) =>
  item.deletedAt === undefined && (isWorkload(item) || is(item, ServiceAccounts) || item.type.group === RBAC);

/** The workloads, accounts, roles and bindings that go, and the grants that may be lost with them. */
export async function rightsAtStake({ reader, scopes }: Search) {
  const members = scopes.flatMap((scope) => (isFinished(scope) ? [] : scope.members));
  const parts = members.filter(({ item, role }) => role !== 'displaced' && isPartOfController(item));
  const going = new Map(parts.map(({ item }) => [refKey(item), item]));
  const homes = new Set(parts.flatMap(({ item }) => (item.type.group === RBAC ? [] : (item.namespace ?? []))));
  const emptied = new Set(members.flatMap(({ item }) => (is(item, Namespaces) ? item.name : [])));
  const concerned = unique(parts.map(({ scope }) => scope));
  const lost = (refs: Ref[]) => refs.flatMap((ref) => going.get(refKey(ref)) ?? []);

  /** What cannot be read may need any of those parts. */
  function seen<T>(reading: Reading<T>): T[] {
    if (!reading.complete) for (const scope of concerned) see(scope, 'effects', decodable(reading));
    return seenIn(reading);
  }

  const mayBePart = ({ item }: Member) => is(item, ClusterRoles) && Object.keys(item.labels).length > 0;
  const aggregates = aggregatesIn(parts.some(mayBePart) ? seen(await readRoles(reader)) : [], going);
  const isAtStake = ({ namespace, subjects, binding, role }: Binding) =>
    !emptied.has(namespace) &&
    subjects.some(
      (one) =>
        one.kind === 'ServiceAccount' &&
        (homes.has(one.namespace) || lost([binding, role]).length || aggregates.has(refKey(role))),
    );
  // Nearly every target ends here, without a look at anything but the bindings.
  const bindings = parts.length ? seen(await reader.once(readBindings)) : [];
  const atStake = bindings.filter(isAtStake);
  const roles = atStake.length ? seen(await readRoles(reader)) : [];
  const all = atStake.length ? resolveBindings(roles, bindings).grants : [];
  const grantsIn = memoize((home?: string) =>
    all.filter(({ subject }) => 'namespace' in subject && subject.namespace === home),
  );

  return {
    all,
    atStake: resolveBindings(roles, atStake).grants,
    seen,
    missed: (types: string[]) =>
      seen(
        readingOf(
          [],
          types.map((type) => ({ type, reason: 'error', message: MISSED })),
        ),
      ),
    /** What goes of one controller. Its rights count only if all the grants that pass the test go. */
    partsOf(workload: Ref, account: Ref, isNeeded: (grant: Grant) => boolean): Item[] {
      const grants = grantsIn(account.namespace).filter(({ subject }) => [account.name, '*'].includes(subject.name));
      const rights = grants.filter(isNeeded).map((grant) => {
        const { binding, role } = grant;
        const { parts = [], rules = [] } = aggregates.get(refKey(role.item)) ?? {};
        return [...lost([binding, role.item]), ...(isNeeded({ ...grant, role: { ...role, rules } }) ? [] : parts)];
      });
      return [...lost([workload, account]), ...(rights.every(({ length }) => length) ? rights.flat() : [])];
    },
  };
}

/** The aggregated roles that lose parts, with the rules that they are left with. Kubernetes' own are for people. */
function aggregatesIn(roles: Found<V1ClusterRole>[], going: Map<string, Item>) {
  const entries = roles.flatMap(({ item, body: { aggregationRule } }) => {
    const selectors = (!isStock(item) && aggregationRule?.clusterRoleSelectors) || [];
    const all = roles.filter(
      (part) => is(part.item, ClusterRoles) && selectors.some((one) => selects(one, part.item.labels)),
    );
    const parts = all.flatMap((part) => going.get(refKey(part.item)) ?? []);
    const rules = all.flatMap((part) => (going.has(refKey(part.item)) ? [] : (part.body.rules ?? [])));
    return parts.length ? [[refKey(item), { parts, rules }] as const] : [];
  });
  return new Map(entries);
}

type Stake = Awaited<ReturnType<typeof rightsAtStake>>;

/**
 * An object with a finalizer needs its controller. This goes from what is deleted to its rights, and from those to the
 * objects that it may be the controller of, so that only an operator's deletion costs a look at the cluster.
 */
export const operators: FindWithEvidence = async (search, examined) => {
  const { reader, scopes } = search;
  const stake = await rightsAtStake(search);
  const [writable, snapshot] = await Promise.all([writableWith(reader, stake), examined]);
  const members = scopes.flatMap((scope) => scope.members);
  // A teardown puts what its steps delete in order, and a merge does not.
  const ordered = new Set(members.flatMap((one) => (mustGo(one) && !snapshot.unordered ? one.item.uid : [])));
  const items = [...(snapshot.unordered ? members.map(({ item }) => item) : []), ...writable];
  const held = uniqueBy(
    items.filter((item) => item.finalizers.length && !ordered.has(item.uid) && !standsForData(item)),
    ({ uid }) => uid,
  );

  return flatMapAsync(byController(finalizerHolds(held)), async ({ finalizer, items }) => {
    const controller = await (await reader.once(controllerFinder))(finalizer, items);
    const row = knownOperator(snapshot.catalogue, finalizer, items[0].type);
    const edges = groups(items, ({ namespace }) => namespace).flatMap((same) => {
      const losses = lossesOf(stake, judge(controller, same[0], row), same[0]);
      return same.flatMap((from) =>
        losses.map(
          (loss): Edge => ({
            relation: 'needs',
            from,
            as: 'controller',
            finalizer,
            leavingSince: from.deletedAt,
            ...loss,
          }),
        ),
      );
    });
    if (!edges.length) stake.missed(controller.unread);
    return edges;
  });
};

/** All the objects that the grants at stake let an account update. */
function writableWith(reader: Reader, { atStake, seen }: Stake): Promise<Item[]> {
  const accounts = groups(atStake, ({ subject }) => JSON.stringify(subject));
  return flatMapAsync(accounts.length ? reader.discovery.types.filter(isSwept) : [], (type) => {
    const places = unique(accounts.flatMap((grants) => accessTo(type, grants).mayWriteIn));
    const lists = places.includes('*') ? [undefined] : places.filter(() => type.namespaced);
    return flatMapAsync(lists, async (namespace) => seen(await reader.list(type, namespace)));
  });
}

/** Wide rights alone would make every administrator's tool a controller, so those count only if no other is left. */
function lossesOf(stake: Stake, { workloads, doubts }: Judgement, held: Item) {
  const isNeeded = (grant: Grant) => mayWrite(accessTo(held.type, [grant]), held);
  const open = doubts.flatMap((doubt) => (doubt.kind === 'workloads' ? doubt.candidates : []));
  const allGo = open.every(({ workload, account }) => stake.partsOf(workload, account, isNeeded).length);
  const possible = allGo ? open : open.filter(isRelated);
  const likely = [...workloads, ...possible].map(({ workload, account }) => ({
    workload,
    parts: stake.partsOf(workload, account, isNeeded),
  }));
  const isPossible = !workloads.length || likely.some(({ parts }) => !parts.length);
  return likely.flatMap(({ workload, parts }) => parts.map((to) => ({ to, workload, isPossible })));
}
