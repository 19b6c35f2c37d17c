import { cachedOn, flatMapAsync, groupBy, memoize, unique, uniqueBy } from '../../../collections.ts';
import { knownOperator } from '../../../controllers/catalogue/lookup.ts';
import type { Link } from '../../../controllers/catalogue/types.ts';
import { controllerFinder } from '../../../controllers/find.ts';
import { APPLICATIONS, isGitOps } from '../../../controllers/gitops/deployers.ts';
import { judge, mayRun } from '../../../controllers/judge.ts';
import { controllerKey } from '../../../controllers/types.ts';
import { crdOf, foreignFinalizers, isAdmission, isCustom, Namespaces } from '../../../kube/builtins.ts';
import type { Item } from '../../../kube/objects.ts';
import { groupOf } from '../../../kube/objects.ts';
import { findInventoried } from '../../../kube/reader/contents.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import type { Reading } from '../../../kube/reading.ts';
import { decodable, refine, seenIn } from '../../../kube/reading.ts';
import { contentFailure } from '../../../kube/refusals.ts';
import { claimsOf } from '../../../kube/storage.ts';
import { readInterceptors } from '../../interceptors.ts';
import type { Member, Scope } from '../../scope.ts';
import { isFinished, mustGo, see } from '../../scope.ts';
import type { Snapshot } from '../../snapshot.ts';
import type { Edge } from '../graph.ts';
import { takes } from '../graph.ts';
import { memberOf } from '../queries.ts';
import type { FindWithEvidence } from '../search.ts';
import { linkedBy } from './catalogued.ts';
import { isInListedNamespace } from './content.ts';
import { blockersAmong, deployedBy } from './pruned.ts';

/** A deletion that waits for an object. Kubernetes' own controllers have no `finalizer` to be judged by. */
interface Waiting {
  waiter: Item;
  awaited: Item;
  finalizer?: string;
}

const isMarked = ({ deletedAt }: Item) => deletedAt !== undefined;

/**
 * The deletions that wait for a member, and go on once it has gone: the other direction of `blockers`. They are looked
 * for among Argo CD's Applications, a member's owners, neighbours, namespace and CRD, a pod's claims, and the
 * namespaces that a webhook holds up.
 */
export const released: FindWithEvidence = async ({ reader, scopes }, examined) => {
  const open = scopes.filter((scope) => !isFinished(scope));
  const members = open.flatMap(({ members }) =>
    members.filter((one) => mustGo(one) || (one.role === 'released' && isMarked(one.item))),
  );
  const going = open.flatMap(({ members }) => members.filter(({ role }) => role !== 'displaced'));
  const isOutside = (item: Item) => isMarked(item) && open.some((scope) => !memberOf(scope, item));
  const around = (await surroundings(reader, members)).filter(isMarked);
  const snapshot = await examined;
  const candidates = uniqueBy(around.filter(isOutside), ({ uid }) => uid);
  const waits = [
    ...ownersAmong(candidates, [...members.map(({ item }) => item), ...candidates]),
    ...(await flatMapAsync(candidates, (waiter) => knownWaits(reader, snapshot, open, waiter))),
    ...(await flatMapAsync(going, (member) => heldBy(reader, snapshot, member))),
  ];

  const byAwaited = groupBy(waits, ({ awaited }) => awaited.uid);
  const goesOn = memoize(
    async (waiter: Item, finalizer: string) => {
      const controller = await (await reader.once(controllerFinder))(finalizer, [waiter]);
      return mayRun(judge(controller, waiter, knownOperator(snapshot.catalogue, finalizer, waiter.type)));
    },
    (waiter, finalizer) => `${controllerKey(finalizer, waiter.type)} ${waiter.namespace}`,
  );
  const edges: Edge[] = [];
  const reached = new Set(waits.length ? going.map(({ item }) => item.uid) : []);
  for (const uid of reached) {
    for (const { waiter, awaited, finalizer } of byAwaited.get(uid) ?? []) {
      if (finalizer && !(await goesOn(waiter, finalizer))) continue;
      edges.push(...takes(awaited, [waiter], 'released'));
      reached.add(waiter.uid);
    }
  }
  return edges;
};

/** The search for dependents has listed a member's neighbours already, and noted what it could not see. */
async function surroundings(reader: Reader, members: Member[]): Promise<Item[]> {
  const outermost = members.filter((one) => ['target', 'released'].includes(one.role) && !one.leavesDependents);
  const places = unique(outermost.map(({ item }) => item.namespace));
  const stuck = members.filter(({ item }) => isMarked(item));
  const applications = stuck.length ? reader.served(APPLICATIONS) : undefined;
  const owners = outermost
    .filter(({ item }) => isMarked(item))
    .flatMap(({ item, scope }) => item.owners.map((owner) => ({ ...owner, namespace: item.namespace, scope })));
  const found = await Promise.all([
    flatMapAsync(places, async (namespace) => seenIn(await reader.sweep(namespace ? { namespace } : 'cluster-scoped'))),
    flatMapAsync(unique(stuck.map(({ scope }) => scope)), async (scope) =>
      applications ? see(scope, 'effects', decodable(await reader.list(applications))).filter(isMarked) : [],
    ),
    flatMapAsync(owners, async ({ scope, ...owner }) =>
      see(scope, 'effects', decodable(await findInventoried(reader, { ...owner, group: groupOf(owner.apiVersion) }))),
    ),
  ]);
  return found.flat();
}

/** An owner's controller usually waits for what it has deleted, and a foreground deletion always does. */
function ownersAmong(candidates: Item[], items: Item[]): Waiting[] {
  const byUid = new Map(candidates.map((item) => [item.uid, item]));
  return (byUid.size ? items.filter(isMarked) : []).flatMap((awaited) =>
    awaited.owners.flatMap(({ uid }): Waiting[] => {
      const waiter = byUid.get(uid);
      if (!waiter) return [];
      if (waiter.finalizers.includes('foregroundDeletion')) return [{ waiter, awaited }];
      return foreignFinalizers(waiter).map((finalizer) => ({ waiter, awaited, finalizer }));
    }),
  );
}

/** What Argo CD or a row of the catalogue says that an object waits for. Nobody knows whose that is if it is unread. */
const knownWaits = (reader: Reader, { catalogue }: Snapshot, scopes: Scope[], waiter: Item): Promise<Waiting[]> =>
  flatMapAsync(waiter.finalizers, async (finalizer) => {
    const row = knownOperator(catalogue, finalizer, waiter.type);
    if (!row?.waitsFor) return [];
    const reading = isGitOps(waiter)
      ? refine(await deployedBy(reader, waiter), (all) => all.flatMap((deployed) => blockersAmong(waiter, deployed)))
      : await linkedFrom(reader, row.waitsFor, waiter);
    if (!reading.complete) for (const scope of scopes) see(scope, 'effects', decodable(reading));
    return seenIn(reading)
      .filter((awaited) => row.guard || isMarked(awaited))
      .map((awaited) => ({ waiter, awaited, finalizer }));
  });

async function linkedFrom(reader: Reader, links: Link[], waiter: Item): Promise<Reading> {
  const all = await reader.whole(waiter.type, { namespace: waiter.namespace });
  const body = byUidIn(all).get(waiter.uid)?.[0].body;
  return body ? linkedBy(reader, links, waiter, body) : refine(all, () => []);
}

const byUidIn = cachedOn((all: Reading<Found>) => groupBy(seenIn(all), ({ item }) => item.uid));

/** What Kubernetes itself cannot finish deleting while this member is there. */
async function heldBy(reader: Reader, { bodies, namespaces }: Snapshot, member: Member): Promise<Waiting[]> {
  const { item, scope } = member;
  if (isInListedNamespace(member)) return [];
  const isOutermost = member.role === 'target' || member.role === 'released';
  const refs = [
    ...claimsOf(item, bodies.get(item.uid)),
    ...(isOutermost && isMarked(item) && isCustom(item.type) ? [crdOf(item.type)] : []),
  ];
  const found = await flatMapAsync(refs, async (ref) => see(scope, 'effects', decodable(await reader.get(ref))));
  const home = namespaces.get(item.namespace ?? '');
  const terminating = isAdmission(item)
    ? await reader.whole(Namespaces, { fieldSelector: 'status.phase=Terminating' })
    : undefined;
  const { interceptors } = await reader.once(readInterceptors);
  const refuses = (failure = '') => interceptors.some((one) => one.item.uid === item.uid && failure.includes(one.name));
  const refused = (terminating ? see(scope, 'effects', terminating) : []).filter(({ body }) =>
    refuses(contentFailure(body)),
  );
  return [...found, ...(home ? [home] : []), ...refused.map((one) => one.item)]
    .filter((waiter) => isMarked(waiter) && !memberOf(scope, waiter))
    .map((waiter) => ({ waiter, awaited: item }));
}
