import { flatMapAsync } from '../../collections.ts';
import { orphansOf } from '../../engine/graph/edges/dependents.ts';
import { makeAgain, recreatorsOf } from '../../engine/graph/edges/recreators.ts';
import { referencesInto } from '../../engine/graph/edges/services.ts';
import { type Edge, targetVertex } from '../../engine/graph/graph.ts';
import type { Search } from '../../engine/graph/search.ts';
import { agree, named } from '../../engine/phrases.ts';
import { consentToBegin, type Diagnose, deletion, type Label, targetsOf } from '../../engine/plan/finding.ts';
import { milestone } from '../../engine/plan/order/milestones.ts';
import { teardownOf } from '../../engine/plan/teardown/teardown.ts';
import { deleteAhead } from '../../engine/plan/teardown/words.ts';
import {
  deletionAt,
  deletionState,
  emptyScope,
  hasUnseenContent,
  isBegun,
  isNamespaceTarget,
  type Member,
  markTooLarge,
  type Recreator,
  type Scope,
  see,
  seeContent,
  seeHidden,
} from '../../engine/scope.ts';
import { Crds, isContainer, isCustom, isIncidental, marks, Namespaces } from '../../kube/builtins.ts';
import { parseKey } from '../../kube/etcd-keys.ts';
import { groupIn, type Item, is, type Ref } from '../../kube/objects.ts';
import { hiddenInstances, instancesOf, namespaceContent, readHidden, typeNamed } from '../../kube/reader/contents.ts';
import { removedApi, undiscovered } from '../../kube/reader/extensions.ts';
import { unlessTooLarge } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { isAbsent, type Reading, readingOf, seenIn, type Unreadable } from '../../kube/reading.ts';
import type { ObjectRequest, ObjectTarget } from '../../syntax/target.ts';
import { t } from '../../text/text.ts';
import { releasesIn } from '../helm/inspect/in-namespace.ts';
import type { TargetKind } from '../kind.ts';
import { resolveObjects } from './resolve.ts';

/** A Kubernetes object of any type. A Namespace or CRD can be a target after it has gone, for what it left. */
export const objectKind: TargetKind<ObjectRequest, ObjectTarget> = {
  resolve: resolveObjects,
  async inspect(reader, index, target, previous) {
    const [scope, releases] = await Promise.all([
      objectScope(reader, index, target, previous),
      isNamespaceTarget(target) ? releasesIn(reader, target.name).catch(unlessTooLarge) : undefined,
    ]);
    return Object.assign(scope, { releases: releases && !scope.successor ? see(scope, 'report', releases) : [] });
  },
  edgesOf: objectEdges,
  stateOf(scope) {
    const isUndecodable = !isBegun(scope) && scope.corrupt.some(({ ref }) => ref.name === scope.target.name);
    return deletionState(scope, scope.root !== undefined || isUndecodable);
  },
};

async function objectScope(reader: Reader, index: number, target: ObjectTarget, previous?: Scope) {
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
async function objectEdges(search: Search, scope: Scope): Promise<Edge[]> {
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

/** An object that nobody has asked to delete. */
export const live: Diagnose = (facts) => {
  const roots = facts.doomed.filter(
    ({ item, scope }) => item === scope.root && item.deletedAt === undefined && !isBegun(scope),
  );
  if (!roots.length) return [];
  const items = roots.map(({ item }) => item);
  const label: Label = { key: 'live', say: (subjects) => t`delete ${named(subjects)}` };
  const ahead: Label = { key: 'live ahead', say: (subjects) => deleteAhead(facts, subjects) };
  const goesAhead = (member: Member) => facts.scopes.length > 1 && teardownOf(facts).ahead.has(member);
  return [
    {
      targets: targetsOf(roots),
      cause: {
        kind: 'live',
        key: 'live',
        summary: t`${named(items)} ${agree(items, 'is', 'are')} not stuck: no deletion was asked for.`,
      },
      operations: roots.map((member) =>
        deletion(member, {
          label: goesAhead(member) ? ahead : label,
          needs: consentToBegin(member.item),
          provides: [milestone.begun(member.scope.index)],
        }),
      ),
    },
  ];
};
