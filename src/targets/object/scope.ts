import type { ObjectTarget } from '../../commands/target.ts';
import { flatMapAsync } from '../../data/collections.ts';
import { orphansOf } from '../../graph/edges/dependents.ts';
import { makeAgain, recreatorsOf } from '../../graph/edges/recreators.ts';
import { referencesInto } from '../../graph/edges/services.ts';
import type { Edge } from '../../graph/graph.ts';
import { targetVertex } from '../../graph/graph.ts';
import type { Search } from '../../graph/search.ts';
import { unlessTooLarge } from '../../inspect/members/limits.ts';
import { emptyScope, markTooLarge, see, seeContent, seeHidden } from '../../inspect/members/scope.ts';
import { instancesOf, namespaceContent } from '../../inspect/reads/contents.ts';
import { removedApi, undiscovered } from '../../inspect/reads/extensions.ts';
import { hiddenInstances, readHidden, typeNamed } from '../../inspect/reads/hidden.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { Crds, isContainer, isCustom, isIncidental, marks, Namespaces } from '../../kubernetes/builtins.ts';
import { parseKey } from '../../kubernetes/etcd-keys.ts';
import { groupIn, type Item, is, type Ref } from '../../kubernetes/objects.ts';
import type { Reading } from '../../model/reading.ts';
import { isAbsent, readingOf, seenIn, type Unreadable } from '../../model/reading.ts';
import { deletionAt, hasUnseenContent, isNamespaceTarget, type Recreator, type Scope } from '../../model/scope.ts';
import { t } from '../../text/text.ts';

export async function objectScope(reader: Reader, index: number, target: ObjectTarget, previous?: Scope) {
  const type = await typeNamed(reader, target.type);
  const scope = emptyScope(index, target, isNamespaceTarget(target) ? t`namespace` : t`${type?.kind ?? target.type}`);
  if (!type) return unservedScope(reader, scope, target);
  scope.memory = { ...scope.memory, aggregated: type.aggregated ? [type.group] : [] };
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

  async function contentLeft(): Promise<NonNullable<Scope['named']>> {
    const asContent = (reading: Reading) =>
      seeContent(scope, reading).map((item) => ({ item, role: 'content' as const }));
    if (absent && is(ref, Namespaces)) {
      seeHidden(scope, await hiddenInstances(reader, target.name));
      return asContent(await namespaceContent(reader, target.name));
    }
    if (!is(ref, Crds)) return [];
    const hidden = absent ? await hiddenContent(reader, scope, target.name) : [];
    // The API server goes on serving the instances of a CRD that it can no longer read.
    const orphaned = scope.corrupt.length > 0 && reader.served(target.name);
    return [...hidden, ...(orphaned ? asContent(await reader.list(orphaned)) : [])];
  }

  const left = await contentLeft().catch(unlessTooLarge);
  if (!left) markTooLarge(scope);
  scope.named = [...(scope.root ? [{ item: scope.root, role: 'target' as const }] : []), ...(left ?? [])];
  return scope;
}

/** What an object has left behind if it has gone, what points into a namespace, and what will make it again. */
export async function objectEdges(search: Search, scope: Scope): Promise<Edge[]> {
  const { reader, previous } = search;
  const { target, root, successor } = scope;
  const vertex = targetVertex(scope);
  const live = root ?? successor;
  const earlier = previous?.graph.to(vertex, 'makes again').map(({ from }) => from);
  const hasGone = !root && 'uid' in target && target.uid && !hasUnseenContent(scope);
  const [references, recreators, orphans] = await Promise.all([
    isNamespaceTarget(target) && !successor ? referencesInto(reader, target.name) : readingOf<Item>([]),
    live ? recreatorsOf(reader, live, earlier) : readingOf<Recreator>([]),
    orphansOf(search, scope, hasGone ? [{ ...target, type: reader.served(target.type) }] : []),
  ]);
  return [
    ...orphans,
    ...see(scope, 'report', references).map((from): Edge => ({ relation: 'refers to', from, to: vertex })),
    ...makeAgain(see(scope, 'report', recreators), vertex),
  ];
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

async function hiddenContent(reader: Reader, scope: Scope, type: string) {
  const hidden = (await hiddenInstances(reader)).filter((entry) => entry.type === type);
  return flatMapAsync(hidden, async (entry) => {
    const { instances, corrupt } = await readHidden(reader, entry);
    scope.corrupt.push(...corrupt);
    return instances.map((instance) => ({ ...instance, role: 'content' as const }));
  });
}
