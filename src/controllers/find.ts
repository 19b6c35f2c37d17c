import { flatMapAsync, groupBy, unique } from '../collections.ts';
import { foreignFinalizers, isCustom } from '../kube/builtins.ts';
import type { Item, Manifest } from '../kube/objects.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { seenIn } from '../kube/reading.ts';
import { candidatesOf, productsOf } from './candidates.ts';
import { knownOperator } from './catalogue/lookup.ts';
import { readCatalogue } from './catalogue/read.ts';
import { type Clues, cluesFor, isNamesake, lastWriteTo } from './clues.ts';
import { CSI_DRIVERS, evidentlyServing, storageDriverOf } from './drivers.ts';
import { accountsIn, holderOf, leasesOf, outsidersIn, relevantAccounts } from './holders.ts';
import { type Role, rightsIn } from './rbac.ts';
import { readsOf } from './reads.ts';
import { atLeast, type Candidate, type Controller, controllerKey, mayWrite } from './types.ts';
import type { Runner } from './workloads.ts';

/** A write shows a live controller for this long, or for `stuckAfter` if that is longer. */
const RECENT = 5 * 60_000;

/** Reads RBAC and Leases once. The function that it returns reads only the namespaces that they point to. */
export async function controllerFinder(reader: Reader) {
  const gaps: string[] = [];
  const [{ grants, unbound, leases, namespaces }, catalogue] = await Promise.all([
    readsOf(reader, gaps).clusterWide(),
    reader.once(readCatalogue),
  ]);
  if (catalogue.unread) gaps.push('configmap/operators');
  const products = productsOf(reader.discovery.types.map(({ group }) => group));

  return async (finalizer: string, held: [Item, ...Item[]], bodies?: Map<string, Manifest>): Promise<Controller> => {
    const unread = [...gaps];
    const read = readsOf(reader, unread);
    const now = reader.cluster.kube.now();
    const drivers = unique(held.flatMap((item) => storageDriverOf(item, bodies?.get(item.uid)) ?? []));
    const clues = cluesFor(finalizer, held, knownOperator(catalogue, finalizer, held[0].type), drivers);
    const standsOut = (name: string) => isNamesake(clues, name);
    const accounts = relevantAccounts(accountsIn(grants, clues), clues, held);
    const { all, copies } = accounts;
    const relevant = [...accounts.relevant, ...accounts.watchers];
    const named = leasesOf(clues, leases, now);
    const unboundRoles = unbound.filter((role) => wasTheControllers(clues, role, held)).map(({ item }) => item);

    const guesses = unique([
      ...all.filter((account) => !copies.has(account) && standsOut(account.name)).map(({ namespace }) => namespace),
      ...unboundRoles.map(({ annotations }) => annotations['meta.helm.sh/release-namespace']),
      ...namespaces.map(({ name }) => name).filter((name) => standsOut(name.replace(/-system$/, ''))),
      ...held.map(({ namespace }) => namespace),
    ]).filter((namespace) => namespace !== undefined);
    const known = [...relevant, ...named.filter(({ fresh }) => fresh)].flatMap(({ namespace }) => namespace ?? []);
    // A controller that has lost all its rights and its Lease can only be found by its name.
    const homes = unique([...known, ...(await read.mayHaveWorkload(guesses, standsOut))]);
    const runners = await flatMapAsync(homes, (home) => {
      const names = relevant.filter(({ namespace }) => namespace === home).map(({ name }) => name);
      return read.runners(home, names, standsOut);
    });
    const registry = drivers.length ? reader.served(CSI_DRIVERS) : undefined;
    const registered = registry ? seenIn(await reader.list(registry)).map(({ name }) => name) : [];
    const serving = unique([...drivers, ...registered]).map((name) => ({
      name,
      by: evidentlyServing(name, runners, leases),
    }));
    const driversOf = (runner: Runner) => serving.flatMap(({ name, by }) => (by.includes(runner) ? name : []));
    const candidates = candidatesOf(clues, accounts, named, {
      operators: catalogue.operators,
      products,
      runners,
      driversOf,
    });

    const vacant = candidates.filter((candidate) => !candidate.workload && mayBeUsedElsewhere(clues, candidate));
    const [uses, everywhere] = await Promise.all([
      flatMapAsync(unique(vacant.flatMap(({ account }) => account.namespace ?? [])), read.uses),
      candidates.some((candidate) => mayNeedRepair(clues, candidate, held)) ? reader.list(clues.type) : undefined,
    ]);
    for (const candidate of vacant) {
      const { name, namespace } = candidate.account;
      candidate.usedBy = uses.find(
        ({ account, by }) => by.namespace === namespace && [account, '*'].includes(name),
      )?.by;
    }
    return {
      candidates,
      outsiders: outsidersIn(grants, clues),
      leases: named.filter((lease) => !holderOf(lease, runners)),
      unboundRoles,
      managers: clues.managers,
      lastWrite: lastWriteTo(finalizer, held, now - Math.max(reader.cluster.rules.stuckAfter, RECENT)),
      unread: unique(unread),
      waiting: everywhere?.complete
        ? everywhere.items.filter((item) => item.deletedAt !== undefined && item.finalizers.includes(finalizer))
        : undefined,
    };
  };
}

/** Operators ship unbound roles for people to edit their types, and those give no rights on status or finalizers. */
function wasTheControllers(clues: Clues, role: Role, held: Item[]): boolean {
  const { name, namespace } = role.item;
  if (namespace && !held.some((item) => item.namespace === namespace)) return false;
  const rights = rightsIn(role, clues.type);
  const isNamed = () => isNamesake(clues, name.replace(/-(cluster-?)?role$/, ''));
  return rights === 'status' && isCustom(clues.type) ? !/admin|edit/.test(name) : rights !== 'none' && isNamed();
}

const mayBeUsedElsewhere = (clues: Clues, candidate: Candidate) =>
  atLeast(candidate, isCustom(clues.type) ? 'type' : 'status') ||
  candidate.signs.some((sign) => sign === 'owns domain' || sign === 'related') ||
  isNamesake(clues, candidate.account.name);

/** Advice to repair a controller says what else it would then delete. */
const mayNeedRepair = (clues: Clues, candidate: Candidate, held: Item[]) =>
  candidate.workload &&
  (atLeast(candidate, 'type') || isNamesake(clues, candidate.workload.name)) &&
  (!candidate.workload.ready || !held.every((item) => mayWrite(candidate, item)));

/** One finalizer that is not Kubernetes' own, on one object. */
export interface FinalizerHold {
  item: Item;
  finalizer: string;
}

/** A Namespace has a second list of finalizers in its spec, which counts only if `bodies` has that. */
export const finalizerHolds = (items: Item[], bodies?: Map<string, Manifest>): FinalizerHold[] =>
  items.flatMap((item) => foreignFinalizers(item, bodies?.get(item.uid)).map((finalizer) => ({ item, finalizer })));

/** The objects of one type that carry one finalizer share a controller, which is looked for once. */
export const byController = (holds: FinalizerHold[]): { key: string; finalizer: string; items: [Item, ...Item[]] }[] =>
  [...groupBy(holds, ({ item, finalizer }) => controllerKey(finalizer, item.type))].map(([key, [first, ...rest]]) => ({
    key,
    finalizer: first.finalizer,
    items: [first.item, ...rest.map(({ item }) => item)],
  }));
