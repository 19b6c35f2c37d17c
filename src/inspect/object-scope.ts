import { Crds, isCustom, isIncidental, marks, Namespaces } from '../model/builtins.ts';
import { uniqueBy } from '../model/collections.ts';
import { groupOf, type Item, is, type Ref } from '../model/objects.ts';
import type { Scope } from '../model/snapshot.ts';
import type { ObjectTarget } from '../model/target.ts';
import { instancesOf, namespaceContent } from './contents.ts';
import { recreatorOf } from './gitops.ts';
import { hiddenInstances, readHidden, typeNamed } from './hidden.ts';
import { emptyScope, type Gatherer, gatherer, noteUnreadable } from './members.ts';
import { releasesIn } from './namespace-releases.ts';
import { pointersInto } from './pointers.ts';
import type { Reader } from './reader.ts';

export async function objectScope(reader: Reader, index: number, target: ObjectTarget, previous?: Scope) {
  const scope = emptyScope(index, target);
  const type = await typeNamed(reader, target.type);
  if (!type) {
    if (!(await hasVanished(reader, target.type)))
      noteUnreadable(scope, [{ type: target.type, reason: 'error', message: 'it is not served' }], true);
    return scope;
  }
  const ref: Ref = { type, name: target.name, namespace: target.namespace };
  const found = await reader.get(ref);
  const [live] = found.items;
  noteUnreadable(scope, found.unreadable, true);
  scope.corrupt.push(...found.corrupt);

  const container = is(ref, Namespaces) || is(ref, Crds);
  const standIn = container && live && (await isStandIn(reader, live));
  const absent = !live && !found.unreadable.length;
  scope.kind = type.kind;
  scope.root = standIn || live?.uid === target.uid ? live : undefined;
  scope.successor = scope.root ? undefined : live;
  if (standIn || (container && absent && !found.corrupt.length)) scope.since = 0;
  else scope.since = scope.root ? scope.root.deletedAt : previous?.since;

  const gather = gatherer(reader, scope, previous);
  async function gatherMembers() {
    if (scope.root) gather.add(scope.root, 'target');
    else if (target.uid && !found.unreadable.length) await gather.addDependents({ ...ref, uid: target.uid });
    if (absent && is(ref, Namespaces)) await gather.addNamespaceContent(target.name);
    if (absent && is(ref, Crds)) await addHidden(reader, scope, gather, target.name);
    // The API server goes on serving the instances of a CRD that it can no longer read.
    const orphaned = is(ref, Crds) && found.corrupt.length > 0 && reader.served(target.name);
    if (orphaned) gather.addContent(await reader.list(orphaned));
    await gather.finish();
  }
  const namespace = is(ref, Namespaces) && !scope.successor ? target.name : undefined;
  const [pointers, releases, recreator] = await Promise.all([
    namespace ? pointersInto(reader, namespace) : [],
    namespace ? releasesIn(reader, namespace) : [],
    live && recreatorOf(reader, live),
    gatherMembers(),
    // Started now, since the content is asked for only after the dependents.
    namespace && namespaceContent(reader, namespace),
  ]);
  const going = new Set(scope.members.map(({ item }) => item.uid));
  scope.pointers = uniqueBy([...scope.pointers, ...pointers], ({ uid }) => uid).filter(({ uid }) => !going.has(uid));
  return Object.assign(scope, { releases, recreator });
}

/** A type that is not served takes its objects with it only if its CRD has gone. */
async function hasVanished(reader: Reader, type: string): Promise<boolean> {
  const group = type.split('.').slice(1).join('.');
  if (!isCustom({ group }) || reader.discovery.failed.some((failed) => groupOf(failed) === group)) return false;
  const { items, unreadable, corrupt } = await reader.get({ type: Crds, name: type });
  return items.length + unreadable.length + corrupt.length === 0;
}

/** A namespace or CRD that a run recreated in order to delete it, unless somebody has put it to use since. */
async function isStandIn(reader: Reader, item: Item): Promise<boolean> {
  if (!(marks.recreated in item.annotations)) return false;
  if (item.deletedAt !== undefined) return true;
  const { items } = await (is(item, Crds) ? instancesOf(reader, item) : namespaceContent(reader, item.name));
  const isNew = (content: Item) => content.createdAt >= item.createdAt && !isIncidental(content);
  return reader.cluster.kube.now() - item.createdAt < 3_600_000 && !items.some(isNew);
}

async function addHidden(reader: Reader, scope: Scope, gather: Gatherer, type: string): Promise<void> {
  for (const hidden of (await hiddenInstances(reader)).filter((entry) => entry.type === type)) {
    const { instances, corrupt } = await readHidden(reader, hidden);
    for (const { item, stored } of instances) gather.add(item, 'content', undefined, stored);
    scope.corrupt.push(...corrupt);
  }
}
