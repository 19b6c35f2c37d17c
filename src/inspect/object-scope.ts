import { Crds, marks, Namespaces } from '../model/builtins.ts';
import { uniqueBy } from '../model/collections.ts';
import { type Item, is, type Ref, typeName } from '../model/objects.ts';
import { mustGo, type Scope } from '../model/snapshot.ts';
import type { ObjectTarget, Target } from '../model/target.ts';
import { recreatorOf } from './gitops.ts';
import { hiddenInstances, readHidden, unservedCrds } from './hidden.ts';
import { type Gatherer, gatherer } from './members.ts';
import { releasesIn } from './namespace-releases.ts';
import { pointersInto } from './pointers.ts';
import type { Reader } from './reader.ts';

export const emptyScope = (index: number, target: Target): Scope => ({
  index,
  target,
  members: [],
  unreadable: [],
  corrupt: [],
  hidden: [],
  users: new Map(),
  pointers: [],
  releases: [],
});

/** The types in which an earlier inspection found dependents. */
export const dependentTypes = (previous?: Scope) =>
  previous &&
  uniqueBy(
    previous.members.filter(({ role }) => role === 'dependent').map(({ item }) => item.type),
    typeName,
  );

/** Dependents outlive their owners for a moment, or for ever, and only the earlier inspection knew those owners. */
export async function addSurvivors(reader: Reader, gather: Gatherer, previous?: Scope): Promise<void> {
  const earlier = previous?.members.filter((member) => member.role === 'dependent' && mustGo(member)) ?? [];
  reader.expect(earlier.map(({ item }) => item));
  const listings = await Promise.all(earlier.map(({ item }) => reader.get(item)));
  const uids = new Set(earlier.map(({ item }) => item.uid));
  const owners = new Set(previous?.members.map(({ item }) => item.uid));
  for (const item of listings.flatMap(({ items }) => items)) {
    const stillDoomed = item.owners.length && item.owners.every(({ uid }) => owners.has(uid));
    if (uids.has(item.uid) && (stillDoomed || item.deletedAt !== undefined)) gather.add(item, 'dependent');
  }
}

/** Within this time, a namespace or CRD that a run recreated is still that run's to delete. Later it may be in use. */
const RECREATED_FOR = 3_600_000;

const isStandIn = (item: Item, now: number) =>
  marks.recreated in item.annotations && (item.deletedAt !== undefined || now - item.createdAt < RECREATED_FOR);

export async function objectScope(reader: Reader, index: number, target: ObjectTarget, previous?: Scope) {
  const scope = emptyScope(index, target);
  const type = reader.served(target.type);
  if (!type) {
    const unserved = (await unservedCrds(reader)).some(({ item }) => item.name === target.type);
    if (unserved || reader.discovery.failed.some((failed) => target.type.endsWith(`.${failed.split('/')[0]}`))) {
      scope.unreadable.push({ type: target.type, reason: 'error', message: 'it is not served', content: true });
    }
    return scope;
  }
  const ref: Ref = { type, name: target.name, namespace: target.namespace };
  const found = await reader.get(ref);
  const [live] = found.items;
  scope.unreadable.push(...found.unreadable.map((entry) => ({ ...entry, content: true })));
  scope.corrupt.push(...found.corrupt);

  const container = is(ref, Namespaces) || is(ref, Crds);
  const standIn = container && live && isStandIn(live, reader.cluster.kube.now());
  scope.root = standIn || live?.uid === target.uid ? live : undefined;
  scope.successor = scope.root ? undefined : live;
  const vanished = container && !live && !found.corrupt.length;
  scope.since = standIn || vanished ? 0 : (scope.root?.deletedAt ?? (scope.root ? undefined : previous?.since));

  const gather = gatherer(reader, scope, dependentTypes(previous));
  async function gatherMembers() {
    if (scope.root) gather.add(scope.root, 'target');
    else if (target.uid) await gather.addDependents({ ...ref, uid: target.uid });
    if (!live && is(ref, Namespaces)) await gather.addNamespaceContent(target.name);
    if (!live && is(ref, Crds)) await addHidden(reader, scope, gather, target.name);
    await gather.finish();
    await addSurvivors(reader, gather, previous);
    await gather.finish();
  }
  const namespace = is(ref, Namespaces) && !scope.successor ? target.name : undefined;
  const [pointers, releases, recreator] = await Promise.all([
    namespace ? pointersInto(reader, namespace) : [],
    namespace ? releasesIn(reader, namespace) : [],
    live && recreatorOf(reader, live),
    gatherMembers(),
  ]);
  const going = new Set(scope.members.map(({ item }) => item.uid));
  scope.pointers = uniqueBy([...scope.pointers, ...pointers], ({ uid }) => uid).filter(({ uid }) => !going.has(uid));
  return Object.assign(scope, { releases, recreator });
}

async function addHidden(reader: Reader, scope: Scope, gather: Gatherer, type: string): Promise<void> {
  for (const hidden of (await hiddenInstances(reader)).filter((entry) => entry.type === type)) {
    const { instances, corrupt } = await readHidden(reader, hidden);
    for (const { item, stored } of instances) gather.add(item, 'content', undefined, stored);
    scope.corrupt.push(...corrupt);
  }
}
