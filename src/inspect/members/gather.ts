import { isGitOps, isPruningFinalizer } from '../../catalogue/gitops.ts';
import { uniqueBy } from '../../data/collections.ts';
import { Claims, Crds, Namespaces, Nodes, ResourceClaims, Services, Volumes } from '../../kubernetes/builtins.ts';
import { type Item, is, type Manifest, type Ref, type ResourceType, typeName } from '../../kubernetes/objects.ts';
import { isReclaimed } from '../../kubernetes/storage.ts';
import { isInChain } from '../../model/lineage.ts';
import { mayBePruned } from '../../model/pruning.ts';
import { decodable, isRemovable, type Reading } from '../../model/reading.ts';
import {
  holdsNamespace,
  isNamespaceTarget,
  leavesDependents,
  leavesUnknown,
  type Member,
  mustGo,
  type Scope,
} from '../../model/scope.ts';
import { unavailableApis } from '../admission/apis.ts';
import { instancesOf, namespaceContent } from '../reads/contents.ts';
import { hiddenInstances } from '../reads/hidden.ts';
import type { Reader } from '../reads/reader.ts';
import { attachedTo } from './attached.ts';
import { noteServices, strandedCallers } from './callers.ts';
import {
  departedOwners,
  dependentPools,
  lapsedOwners,
  type Owner,
  ownedIn,
  ownership,
  ownsNeighboursOnly,
} from './dependents.ts';
import { deployedBy } from './gitops.ts';
import { checkSize, markTooLarge, sizeOf, unlessTooLarge } from './limits.ts';
import { callersOf } from './references.ts';
import { see, seeContent } from './scope.ts';
import { dataOf, type Hold, holdsOnClaim, holdsOnResourceClaim, holdsOnVolume } from './storage.ts';

/** What a member's controller waits for, and whether it prunes once those have gone. */
interface Addition {
  member: Member;
  blockers: Item[];
  prunes: boolean;
}

/** For each target, the function that adds to it after its first members are known. It says whether any was new. */
export const extenders = () => new Map<Scope, (additions: Addition[]) => Promise<boolean>>();

/** Fills a scope with what goes when its first members go. */
export function gatherer(reader: Reader, scope: Scope, previous?: Scope) {
  const { doomed, secondLooks } = reader.once(ownership);
  const seen = new Map<string, Member>();
  const searched = new Set<Reading>();
  // An owner that has gone gets no new dependents, so only the types that the last full search found are searched.
  const dependentTypes = previous?.members.flatMap(({ item, role }) => (role === 'dependent' ? item.type : []));
  const knownTypes =
    dependentTypes && !previous?.unreadable.some(leavesUnknown) ? uniqueBy(dependentTypes, typeName) : undefined;
  let fresh: Member[] = [];
  let spared: { item: Item; parent?: Member }[] = [];

  function add(item: Item, role: Member['role'], parent?: Member, stored?: Manifest): void {
    const inherits = parent && !mustGo(parent) && role !== 'reclaimed';
    const member = { item, role: inherits ? parent.role : role, parent, scope, stored };
    const known = seen.get(item.uid);
    if (known) {
      // What was only going to be shown has to go after all, once a controller waits for it.
      const isPromoted = !mustGo(known) && known.role !== 'displaced' && mustGo(member) && isInChain(member);
      if (isPromoted) fresh.push(Object.assign(known, { role, parent }));
      return;
    }
    seen.set(item.uid, member);
    doomed.add(item.uid);
    scope.members.push(member);
    fresh.push(member);
  }

  function addContent(reading: Reading, parent?: Member): void {
    const items = !parent || mustGo(parent) ? seeContent(scope, reading) : see(scope, 'effects', decodable(reading));
    for (const item of items) add(item, 'content', parent);
  }

  async function addNamespaceContent(namespace: string, parent?: Member): Promise<void> {
    addContent(await namespaceContent(reader, namespace), parent);
    if (!parent || mustGo(parent)) scope.hidden.push(...(await hiddenInstances(reader, namespace)));
  }

  /** The garbage collector spares a dependent that has another owner. */
  function offerDependent(item: Item, parent?: Member): void {
    if (item.owners.every(({ uid }) => doomed.has(uid))) add(item, 'dependent', parent);
    else spared.push({ item, parent });
  }

  async function addDependents(owner: Owner, parent?: Member, types?: ResourceType[]): Promise<void> {
    for (const pool of await dependentPools(reader, owner, types)) {
      if (!searched.has(pool)) see(scope, 'effects', decodable(pool));
      searched.add(pool);
      for (const { item, uid } of ownedIn(reader, pool, owner)) {
        doomed.add(uid);
        offerDependent(item, parent);
      }
    }
  }

  /** For an owner that has gone. */
  const addOrphans = (owner: Owner) => addDependents(owner, undefined, knownTypes);

  async function addData(claim: Ref | Item, parent?: Member): Promise<void> {
    for (const { item, body } of see(scope, 'effects', await dataOf(reader, claim))) {
      if (isReclaimed(item, body)) add(item, 'reclaimed', parent);
      else if (!parent || mustGo(parent)) scope.references.push(item);
    }
  }

  function addHolds(member: Member, reading: Reading<Hold>): void {
    const holds = see(scope, 'content', reading);
    // A controller that waits for the claim does not get as far as pruning its user.
    const goesToo = (user?: Member) => user && (mustGo(user) || !isInChain(member));
    const alive = holds.flatMap(({ item, over }) => (over || goesToo(seen.get(item.uid)) ? [] : item));
    if (alive.length) scope.users.set(member.item.uid, alive);
    // A volume whose claim is alive stays attached.
    if (alive.length && is(member.item, Volumes)) return;
    for (const { item, over } of holds) if (over) add(item, 'holder', member);
  }

  async function follow(member: Member): Promise<void> {
    const { item, role, parent } = member;
    // A namespace's content is listed whole, so there are no further dependents to find in it.
    const enclosed = parent
      ? is(parent.item, Namespaces) && parent.item.name === item.namespace
      : role === 'content' && isNamespaceTarget(scope.target);
    if (!leavesDependents(member) && !(enclosed && ownsNeighboursOnly(reader))) await addDependents(item, member);
    await addData(item, member);
    if (is(item, Services)) member.callers = see(scope, 'effects', await callersOf(reader, item));
    for (const other of enclosed ? [] : see(scope, 'effects', await attachedTo(reader, item))) {
      add(other, 'attached', member);
      // Every node has pods of the system, and their controllers make them again.
      if (other.namespace === 'kube-system' && is(item, Nodes) && other.owners.length)
        scope.ownInKubeSystem.push(other.uid);
    }
    if (isGitOps(item)) await followDeployer(member);
  }

  async function followDeployer(member: Member): Promise<void> {
    const { item } = member;
    // Whether one that is stuck goes on to prune depends on its controller, which is looked for later.
    const isStuck = item.deletedAt !== undefined && mustGo(member);
    const reading = await deployedBy(reader, item);
    const mayPrune = !isStuck && item.finalizers.some(isPruningFinalizer);
    [member.deployed] = see(scope, mayPrune ? 'effects' : 'report', reading);
    if (mayPrune) addPruned(member);
  }

  function addPruned(member: Member): void {
    const { deployed } = member;
    if (!deployed || deployed.prunesNothing) return;
    member.prunes = deployed.inventory;
    for (const item of mayBePruned(deployed)) add(item, 'pruned', member);
  }

  async function open(member: Member): Promise<void> {
    const { item, role } = member;
    if (is(item, Namespaces)) await addNamespaceContent(item.name, member);
    if (is(item, Crds)) addContent(await instancesOf(reader, item), member);
    if (!mustGo(member) || role === 'content') return;
    if (is(item, Claims)) addHolds(member, await holdsOnClaim(reader, item));
    if (is(item, ResourceClaims)) addHolds(member, await holdsOnResourceClaim(reader, item));
    if (is(item, Volumes)) addHolds(member, await holdsOnVolume(reader, item));
  }

  /** Owners are followed to the end before containers are opened, so that each object gets its closest reason. */
  async function close(): Promise<void> {
    while (fresh.length) {
      const waves: Member[][] = [];
      while (fresh.length) {
        const wave = fresh;
        fresh = [];
        waves.push(wave);
        await Promise.all(wave.map(follow));
      }
      await Promise.all(waves.flat().map(open));
      checkSize(reader.cluster.rules, sizeOf(scope));
    }
    const owners = scope.members.flatMap(({ role, parent }) => (role === 'dependent' && parent ? parent.item : []));
    const known = [
      ...(scope.target.owners ?? []),
      ...owners.map(({ type, name, namespace, uid }) => ({ type: typeName(type), name, namespace, uid })),
    ];
    if (known.length) scope.target = { ...scope.target, owners: uniqueBy(known, ({ uid }) => uid) };
  }

  /**
   * Adds everything that follows, also from owners that an earlier inspection knew and that have gone since. What is
   * only in the way comes last, so that it takes nothing from the target.
   */
  async function finish(inTheWay: Item[] = []): Promise<void> {
    await close();
    await Promise.all([
      ...(await departedOwners(reader, scope, new Set(seen.keys()))).map(addOrphans),
      // Deleting an undecodable value's key sets off what deleting its object would.
      ...scope.corrupt.filter(isRemovable).flatMap(({ ref }) => [addDependents(ref), addData(ref)]),
    ]);
    await close();
    const apis = holdsNamespace(scope) ? see(scope, 'effects', await reader.once(unavailableApis)) : [];
    for (const item of [...inTheWay, ...apis.map((api) => api.item)]) add(item, 'displaced');
    await close();
    noteServices(reader, scope);
  }

  /** Runs some of the above. A target that turns out too large is marked, so that the others go on. */
  async function bounded(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      unlessTooLarge(error);
      [fresh, spared] = [[], []];
      markTooLarge(scope);
    }
  }

  reader.once(extenders).set(scope, async (additions) => {
    if (scope.unreadable.some(({ reason }) => reason === 'too-large')) return false;
    let grown = false;
    await bounded(async () => {
      // All that the target dooms comes first, since that tells the two kinds of blocker apart.
      for (const { member, prunes } of additions) if (prunes) addPruned(member);
      grown = fresh.length > 0;
      await close();
      for (const { member, blockers } of additions)
        for (const item of blockers) add(item, seen.has(item.uid) ? 'awaited' : 'blocker', member);
      grown ||= fresh.length > 0;
      if (grown) await finish();
    });
    return grown;
  });

  secondLooks.push(async () => {
    const candidates = spared;
    spared = [];
    const others = candidates.flatMap(({ item }) =>
      item.owners.flatMap((owner) => (doomed.has(owner.uid) ? [] : { owner, item })),
    );
    for (const uid of see(scope, 'effects', await lapsedOwners(reader, others))) doomed.add(uid);
    for (const { item, parent } of candidates) offerDependent(item, parent);
    for (const item of await strandedCallers(reader, scope)) add(item, 'caller');
    if (!fresh.length) return false;
    await bounded(close);
    return true;
  });
  return { add, addContent, addNamespaceContent, addOrphans, finish, bounded };
}

export type Gatherer = ReturnType<typeof gatherer>;
