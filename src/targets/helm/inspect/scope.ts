import { unique } from '../../../collections.ts';
import { isMarkedFor } from '../../../controllers/helm/marks.ts';
import { isUninstallStatus } from '../../../controllers/helm/stored.ts';
import { makeAgain } from '../../../engine/graph/edges/recreators.ts';
import type { Edge } from '../../../engine/graph/graph.ts';
import { targetVertex } from '../../../engine/graph/graph.ts';
import type { Search } from '../../../engine/graph/search.ts';
import { deletionAt, emptyScope, isBegun, type Scope, see } from '../../../engine/scope.ts';
import { ApiError, asApiError } from '../../../kube/api/errors.ts';
import { ApiServices, ConfigMaps, Namespaces, namespaceOf } from '../../../kube/builtins.ts';
import { type Item, is } from '../../../kube/objects.ts';
import { unservedTypes } from '../../../kube/reader/contents.ts';
import { failedRead } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { merge, narrow, type Reading, readingOf, seenIn } from '../../../kube/reading.ts';
import { servingOnly } from '../../../leftovers/users.ts';
import type { ReleaseTarget } from '../../../syntax/target.ts';
import { t } from '../../../text/text.ts';
import { passedBefore, type Release, type ReleaseScope, restoredSince, TILLER_HOME } from '../release.ts';
import { isDeleted, managersOf } from './flux.ts';
import { lastingHooks, releaseHooks } from './hooks.ts';
import { formerOwners, releaseObjects } from './objects.ts';
import { claimedNamespace, decodeRecords, findRecords, tillerRecords } from './records.ts';

async function recordsOf(reader: Reader, { name, namespace, tillerNamespace }: ReleaseTarget) {
  const homes = tillerNamespace ? [tillerNamespace] : unique([TILLER_HOME, namespace]);
  const [helm, ...tillers] = await Promise.all([
    findRecords(reader, namespace, `owner=helm,name=${name}`).then((items) => decodeRecords(reader, items)),
    ...homes.map(async (home) => {
      const records = await tillerRecords(reader, name, home).catch(asApiError);
      if (records instanceof ApiError) {
        // Someone with rights in one namespace may not look into Tiller's, and can still see a newer release whole.
        if (records.status !== 403) throw records;
        return failedRead(reader.cluster, ConfigMaps, records);
      }
      const claimed = claimedNamespace(records);
      return readingOf(claimed === namespace || (claimed === undefined && tillerNamespace) ? records : []);
    }),
  ]);
  return { helm, tillers: merge(tillers) };
}

export async function releaseScope(
  reader: Reader,
  index: number,
  asked: ReleaseTarget,
  previous?: ReleaseScope,
): Promise<ReleaseScope> {
  // These reads are needed later, and overlap with decoding. A failure surfaces where they are awaited.
  if (previous) reader.expect(objectsOf(previous));
  else if (!asked.unlock)
    void Promise.allSettled([reader.once(unservedTypes), reader.sweep({ namespace: asked.namespace })]);
  const [{ helm, tillers }, managing] = await Promise.all([recordsOf(reader, asked), managersOf(reader, asked)]);
  const tiller = seenIn(tillers);
  const migrated = helm.length > 0 && tiller.length > 0;
  // After a migration the objects are the new release's. Naming Tiller's namespace asks for Tiller's release alone.
  const onlyTiller = asked.tillerNamespace !== undefined;
  const current = helm.length && !onlyTiller ? helm : tiller;
  const records = onlyTiller ? tiller : [...tiller, ...helm];
  const latest = current.at(-1);
  const uids = records.map(({ revision }) => revision.item.uid);
  const target = { ...asked, records: asked.records ?? uids };
  const installedIn =
    claimedNamespace(current) ??
    previous?.release.installedIn ??
    seenIn(managing)[0]?.release.target ??
    asked.namespace;
  const release: Release = {
    revisions: [],
    migrated,
    installedIn,
    hooks: [],
    managers: [],
    kept: [],
    unproven: new Set(),
    badDocuments: 0,
    vanishedKinds: [],
    movedKinds: [],
  };
  const scope: ReleaseScope = { ...emptyScope(index, target, t`release`), target, release, isBundle: true };
  see(scope, 'content', tillers);
  if (latest && !uids.some((uid) => target.records.includes(uid))) {
    return Object.assign(scope, { successor: latest.revision.item });
  }

  const status = latest?.revision.status;
  const hasObjects = !target.unlock && !(onlyTiller && helm.length);
  const hasHooks = hasObjects && status !== 'uninstalled';
  // Once this run has purged the records, the inspection before knows what they named.
  const purged = !latest && previous !== undefined;
  const lacksManifest = latest ? current.some(({ stored }) => !stored) : !purged;
  const [{ doomed, departed, ...sorted }, hooks, lasting] = await Promise.all([
    releaseObjects(
      reader,
      scope,
      hasObjects ? current : [],
      hasObjects && lacksManifest && !onlyTiller && !latest?.revision.tiller,
    ),
    hasHooks && latest ? releaseHooks(reader, latest, installedIn) : [],
    lastingHooks(reader, hasHooks ? current : [], { ...target, namespace: installedIn }),
  ]);
  sorted.kept.push(...see(scope, 'report', lasting).map((item) => ({ item, why: 'hook' as const })));
  Object.assign(release, sorted, {
    revisions: records.map(({ revision }) => revision),
    latest: latest?.revision,
    hooks,
  });
  const due = target.noHooks ? [] : hooks;
  scope.writes = due.flatMap(({ object }) =>
    (['CREATE', 'DELETE'] as const).flatMap((verb) => (object ? { verb, ref: object.ref } : [])),
  );

  // An uninstall that met errors leaves objects behind its "uninstalled". Whatever was made since is somebody else's.
  const madeBy = status === 'uninstalled' ? (latest?.revision.changedAt ?? 0) : Infinity;
  const objects = [
    ...doomed.filter(({ createdAt }) => createdAt <= madeBy),
    ...(purged ? see(scope, 'content', await stillThere(reader, previous)) : []),
  ];
  // A controller that makes an object again gives it no ownership marks.
  const proven = objects.filter(({ uid }) => !sorted.unproven.has(uid));
  release.restored = latest && restoredSince(latest.revision, proven);
  if (latest && passedBefore(latest.revision.item, release.restored)) for (const hook of hooks) hook.passed = false;
  if (isUninstallStatus(status) && !release.restored) scope.deletion = deletionAt(latest?.revision.changedAt);
  else if (purged) scope.deletion = previous.deletion;
  scope.memory = { ...scope.memory, aggregated: aggregatedGroups(target, objects) };
  // Unlocking deletes nothing, so it has no members.
  if (target.unlock) {
    scope.writes = latest ? [{ verb: 'UPDATE', ref: latest.revision.item }] : [];
    return scope;
  }
  const managers = see(scope, 'effects', managing);
  scope.orphans = managers.some((manager) => isDeleted(manager) && manager.uninstall.orphans);
  // Within a run, the inspection before has noted the owners.
  if (isBegun(scope) && !previous)
    scope.memory = { ...scope.memory, owners: await formerOwners(reader, scope, departed) };
  const isKept = (item: Item) =>
    is(item, Namespaces) && item.name === target.namespace && (target.keepHistory || status === 'uninstalled');
  sorted.kept.push(...objects.filter(isKept).map((item) => ({ item, why: 'history' as const })));
  const shared = new Set(target.ofPreview ? await sharedAmong(reader, scope, objects) : []);
  sorted.kept.push(...[...shared].map((item) => ({ item, why: 'shared' as const })));
  scope.named = [
    ...records.map(({ revision: { item } }) => ({ item, role: 'record' as const })),
    ...objects.flatMap((item) => (isKept(item) || shared.has(item) ? [] : { item, role: 'target' as const })),
    ...due.flatMap(({ existing }) => (existing ? { item: existing.item, role: 'displaced' as const } : [])),
  ];
  if (purged) release.unproven = new Set([...sorted.unproven, ...previous.release.unproven]);
  release.managers = managers.map(({ item }) => item);
  return scope;
}

/** What a preview's release has outside its namespace, and may not take. A record can name anything, so it takes marks too. */
async function sharedAmong(reader: Reader, scope: ReleaseScope, objects: Item[]): Promise<Item[]> {
  const { target } = scope;
  const outside = objects.filter((item) => namespaceOf(item) !== target.namespace);
  const marked = outside.filter((item) => !item.namespace && isMarkedFor(item, target));
  const own = await servingOnly(reader, target.namespace, marked);
  scope.exclusive = own.map(({ uid }) => uid);
  return outside.filter((item) => !own.includes(item));
}

/** Flux installs a release again, unless its HelmRelease is being deleted. */
export async function releaseEdges(_: Search, scope: ReleaseScope): Promise<Edge[]> {
  const live = scope.release.managers.filter(({ deletedAt }) => deletedAt === undefined);
  return makeAgain(
    live.map((item) => ({ item, by: 'Flux' })),
    targetVertex(scope),
  );
}

/** The groups whose objects an APIService could hide by going. A release's own APIService goes after its objects. */
function aggregatedGroups({ aggregated = [] }: ReleaseTarget, objects: Item[]): string[] {
  const own = objects.filter((item) => is(item, ApiServices)).map(({ name }) => name.slice(name.indexOf('.') + 1));
  const groups = objects.flatMap(({ type }) => (type.aggregated && !own.includes(type.group) ? type.group : []));
  return unique([...aggregated, ...groups]);
}

const objectsOf = ({ members }: Scope) => members.flatMap(({ role, item }) => (role === 'target' ? item : []));

const stillThere = async (reader: Reader, previous: Scope): Promise<Reading> =>
  merge(
    await Promise.all(
      objectsOf(previous).map(async (item) => narrow(await reader.get(item), ({ uid }) => uid === item.uid)),
    ),
  );
