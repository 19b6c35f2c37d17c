import type { ObjectTarget } from '../../commands/target.ts';
import { uniqueBy } from '../../data/collections.ts';
import { type Gatherer, gatherer } from '../../inspect/members/gather.ts';
import { recreatorsOf } from '../../inspect/members/recreators.ts';
import { referencesInto } from '../../inspect/members/references.ts';
import { emptyScope, see, seeContent } from '../../inspect/members/scope.ts';
import { instancesOf, namespaceContent } from '../../inspect/reads/contents.ts';
import { removedApi, undiscovered } from '../../inspect/reads/extensions.ts';
import { hiddenInstances, readHidden, typeNamed } from '../../inspect/reads/hidden.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { Crds, isContainer, isCustom, isIncidental, marks, Namespaces } from '../../kubernetes/builtins.ts';
import { parseKey } from '../../kubernetes/etcd-keys.ts';
import { groupIn, type Item, is, type Ref } from '../../kubernetes/objects.ts';
import { isAbsent, readingOf, seenIn, type Unreadable } from '../../model/reading.ts';
import { deletionAt, hasUnseenContent, isNamespaceTarget, type Recreator, type Scope } from '../../model/scope.ts';
import { t } from '../../text/text.ts';

export async function objectScope(reader: Reader, index: number, target: ObjectTarget, previous?: Scope) {
  const type = await typeNamed(reader, target.type);
  const scope = emptyScope(index, target, isNamespaceTarget(target) ? t`namespace` : t`${type?.kind ?? target.type}`);
  const gather = gatherer(reader, scope, previous);
  if (!type) return unservedScope(reader, scope, target);
  scope.target = { ...target, aggregated: type.aggregated ? [type.group] : [] };
  const ref: Ref = { type, name: target.name, namespace: target.namespace };
  const found = await reader.get(ref);
  const [live] = seeContent(scope, found);

  const container = isContainer(ref);
  const standIn = container && live && (await isStandIn(reader, live));
  const unread = hasUnseenContent(scope);
  const absent = !live && !unread;
  scope.root = standIn || live?.uid === target.uid ? live : undefined;
  scope.successor = scope.root ? undefined : live;
  if (standIn || (container && isAbsent(found))) scope.deletion = { state: 'forced' };
  else if (scope.root) scope.deletion = deletionAt(scope.root.deletedAt);
  else if (previous) scope.deletion = previous.deletion;

  async function gatherMembers() {
    if (scope.root) gather.add(scope.root, 'target');
    else if (target.uid && !unread) await gather.addOrphans({ ...ref, uid: target.uid });
    if (absent && is(ref, Namespaces)) await gather.addNamespaceContent(target.name);
    if (absent && is(ref, Crds)) await addHidden(reader, scope, gather, target.name);
    // The API server goes on serving the instances of a CRD that it can no longer read.
    const orphaned = is(ref, Crds) && scope.corrupt.length > 0 && reader.served(target.name);
    if (orphaned) gather.addContent(await reader.list(orphaned));
    await gather.finish();
  }
  const namespace = is(ref, Namespaces) && !scope.successor ? target.name : undefined;
  await gather.bounded(async () => {
    const [references, recreators] = await settledAll([
      namespace ? referencesInto(reader, namespace) : readingOf<Item>([]),
      live ? recreatorsOf(reader, live, previous) : readingOf<Recreator>([]),
      gatherMembers(),
      // Started now, since the content is asked for only after the dependents.
      namespace && namespaceContent(reader, namespace),
    ]);
    const going = new Set(scope.members.flatMap(({ item, role }) => (role === 'displaced' ? [] : item.uid)));
    const outside = uniqueBy([...scope.references, ...see(scope, 'report', references)], ({ uid }) => uid);
    scope.references = outside.filter(({ uid }) => !going.has(uid));
    scope.recreator = see(scope, 'report', recreators).find(({ item }) => !going.has(item.uid));
  });
  return scope;
}

/** `Promise.all`, except that nothing is still at work on the scope when a failure is passed on. */
async function settledAll<T extends unknown[] | []>(values: T) {
  await Promise.allSettled(values);
  return Promise.all(values);
}

/** A type that is no longer served has taken its objects with it only if a CRD defined it, and that has gone. */
async function unservedScope(reader: Reader, scope: Scope, { type, name, namespace, aggregated }: ObjectTarget) {
  const group = groupIn(type);
  const failed = undiscovered(reader.discovery, group);
  const wasCustom = isCustom({ group }) && !failed.length && aggregated?.length === 0;
  if (wasCustom && isAbsent(await reader.get({ type: Crds, name: type }))) {
    const isOwn = (key: string) => parseKey(reader.cluster.etcdPrefix, key).name === name;
    const hidden = (await hiddenInstances(reader, namespace)).find((entry) => entry.type === type);
    if (hidden?.keys.some(isOwn)) scope.hidden.push({ type, keys: hidden.keys.filter(isOwn) });
    return scope;
  }
  const gap: Unreadable = aggregated?.length
    ? removedApi(type)
    : { type, reason: 'error', message: 'it is not served' };
  see(scope, 'content', readingOf([], failed.length ? failed : [gap]));
  return scope;
}

/** A namespace or CRD that a run recreated in order to delete it, unless somebody may have put it to use since. */
async function isStandIn(reader: Reader, item: Item): Promise<boolean> {
  if (!(marks.recreated in item.annotations)) return false;
  if (item.deletedAt !== undefined) return true;
  const content = await (is(item, Crds) ? instancesOf(reader, item) : namespaceContent(reader, item.name));
  // Whatever could not be read here is a gap of the target too, and stops its steps.
  const seen = seenIn(content);
  const isNew = (one: Item) => one.createdAt >= item.createdAt && !isIncidental(one);
  return reader.cluster.kube.now() - item.createdAt < 3_600_000 && !seen.some(isNew);
}

async function addHidden(reader: Reader, scope: Scope, gather: Gatherer, type: string): Promise<void> {
  for (const hidden of (await hiddenInstances(reader)).filter((entry) => entry.type === type)) {
    const { instances, corrupt } = await readHidden(reader, hidden);
    for (const { item, stored } of instances) gather.add(item, 'content', undefined, stored);
    scope.corrupt.push(...corrupt);
  }
}
