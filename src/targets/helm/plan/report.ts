import { groupBy, memoize } from '../../../collections.ts';
import { speaksFor } from '../../../controllers/gitops/deployers.ts';
import { isPendingStatus, isUninstallStatus, type Revision } from '../../../controllers/helm/stored.ts';
import type { Graph } from '../../../engine/graph/graph.ts';
import { callersOf } from '../../../engine/graph/queries.ts';
import { fullName, named, timeOfDay } from '../../../engine/phrases.ts';
import type { Diagnose, Finding } from '../../../engine/plan/finding.ts';
import { firstInLineage, isBegun, isTakenDown, type Member, type Scope } from '../../../engine/scope.ts';
import { Namespaces } from '../../../kube/builtins.ts';
import { type Item, refKey } from '../../../kube/objects.ts';
import type { Leftover } from '../../../leftovers/types.ts';
import { plainRelease, type ReleaseTarget, targetOf } from '../../../syntax/target.ts';
import { requestWords } from '../../../syntax/words.ts';
import { count, list, listOf, request, type Text, t, words } from '../../../text/text.ts';
import type { NamespaceRelease, Release, ReleaseScope } from '../release.ts';

const describeRevision = ({ number, status, tiller, item, undecodable }: Revision): Text =>
  t`revision ${number}, ${words(status)}, in ${tiller ? t`Tiller's ` : []}${fullName(item)}${undecodable ? t` (undecodable: ${words(undecodable)})` : []}`;

const keptBecause = {
  policy: 'by its resource policy',
  adopted: 'as another release has adopted it',
  shared: 'since something besides the preview may use them',
  history: 'since it holds the history',
  hook: 'as Helm keeps them, being hooks that no policy deletes',
};

/** What a plan says about a release, apart from its steps. */
export function describeRelease(scope: ReleaseScope): Finding {
  const { index, members, target, release } = scope;
  const { revisions, migrated, badDocuments, vanishedKinds, movedKinds, kept } = release;
  const going = new Set(members.flatMap(({ item, role }) => (role === 'displaced' ? [] : refKey(item))));
  // A hook that has yet to run is no member of its namespace.
  const staying = kept.filter(
    ({ item }) => ![item, { type: Namespaces, name: item.namespace ?? '' }].some((ref) => going.has(refKey(ref))),
  );
  const lost = kept.flatMap(({ item, why }) => (why === 'policy' && going.has(refKey(item)) ? item : []));
  const undecodable = revisions.filter((revision) => revision.undecodable);
  const inKubeSystem = members.flatMap(({ item, role }) =>
    role === 'target' && scope.ownInKubeSystem.includes(item.uid) ? item : [],
  );
  const claimants = doubtfulManagers(scope);
  const details = [
    claimants.length && t`${list(claimants.map(fullName))} claims it from another namespace, which no marks confirm.`,
    release.installedIn !== target.namespace &&
      t`Its records are in ${target.namespace}, and say that it is installed in ${release.installedIn}.`,
    scope.orphans && t`As its HelmRelease asks, whatever its objects own stays.`,
    inKubeSystem.length && t`Its marks are also on ${named(inKubeSystem)} in ${'kube-system'}.`,
    migrated &&
      (target.tillerNamespace
        ? t`It was migrated from Helm 2. Only Tiller's records are removed; the objects are the new release's, and stay.`
        : t`It was migrated from Helm 2, and both generations have records. Tiller's are purged without being followed. To remove those alone: ${request(requestWords({ ...target, tillerNamespace: revisions[0]?.item.namespace }))}`),
    undecodable.length &&
      t`Revision ${list(undecodable.map(({ number }) => t`${number}`))} cannot be decoded, so objects were searched for by their ownership marks.`,
    hasUnknownHooks(scope) &&
      t`Any delete hooks that it has are unknown and cannot run, so going on needs ${'--force'} or ${'--no-hooks'}.`,
    badDocuments &&
      t`${count(badDocuments, 'document')} of its manifest cannot be parsed, so objects were also searched for by their ownership marks.`,
    movedKinds.length &&
      t`Its manifest names ${list(movedKinds)}, which is no longer served. That stops helm; unstick uses the current version.`,
    vanishedKinds.length && t`The cluster no longer has ${list(vanishedKinds)}, so those count as gone.`,
  ].filter((detail) => Array.isArray(detail));
  const { key, summary } = situation(target, release, members);
  return {
    targets: [index],
    cause: { kind: 'helm', key: `helm ${key}`, summary: [...summary, ...details.flatMap((detail) => t` ${detail}`)] },
    cautions: lost.length
      ? [t`${list(lost.map(fullName), 20)} would be kept by its resource policy, but goes with what holds it.`]
      : [],
    releases: revisions.map((revision) => t`${target.name}: ${describeRevision(revision)}`),
    leftovers: [...groupBy(staying, ({ why }) => why)].map(
      ([why, same]): Leftover => ({
        key: `kept ${why} ${target.namespace}/${target.name}`,
        text: t`Kept ${words(keptBecause[why])}: ${listOf(same, ({ item }) => fullName(item), 30)}.`,
        commands: [],
        followUp: false,
      }),
    ),
  };
}

function situation(
  target: ReleaseTarget,
  { latest, restored }: Release,
  members: Member[],
): { key: string; summary: Text } {
  if (!latest && members.length && !members.some(({ role }) => role === 'target')) {
    const summary = t`The objects of release ${target.name} have gone, but not all that they owned.`;
    return { key: 'without records', summary };
  }
  if (!latest) {
    const summary = t`Release ${target.name} has no record, but objects carry its marks. Its namespace may have gone first, or it may be alive in a store that unstick cannot see, such as Helm's SQL driver.`;
    return { key: 'without records', summary };
  }
  const state = t`Release ${target.name}${latest.tiller ? t` (Helm 2)` : []} has been ${words(latest.status)} since ${timeOfDay(latest.changedAt)}`;
  if (restored) {
    const what = restored.uid === latest.item.uid ? t`that record` : fullName(restored);
    const summary = t`The record of release ${target.name} says ${words(latest.status)}, but ${what} was created after the uninstall began, as by a restore. So the uninstall counts as undone, and beginning it again needs ${'--delete'}.`;
    return { key: 'live', summary };
  }
  const remain = latest.status === 'uninstalled' && members.some(({ role }) => role === 'target');
  if (isUninstallStatus(latest.status))
    return { key: latest.status, summary: t`${state}${remain ? t`, but objects of it remain` : []}.` };
  if (!isPendingStatus(latest.status)) return { key: 'live', summary: t`${state}, and no uninstall was asked for.` };
  const unlock = request(requestWords({ ...target, noHooks: false, keepHistory: false, unlock: true }));
  return { key: 'pending', summary: t`${state}. If you only want helm to work on it again, ask for ${unlock}.` };
}

/** Only the newest record says which delete hooks are due, and one of them may be a guard or a backup. */
const hasUnknownHooks = ({ target, release: { latest } }: ReleaseScope): boolean =>
  !!latest?.undecodable && latest.status !== 'uninstalled' && !target.noHooks;

/**
 * What only an untrusted record ties to the release from beyond its own namespace, and what goes with that. While its
 * hooks are unknown, it is everything.
 */
export function doubtfulObjects(graph: Graph, scope: ReleaseScope): Item[] {
  const { members, target, memory, release } = scope;
  if (hasUnknownHooks(scope)) return members.map(({ item }) => item);
  const claimedOwners = new Set(memory.owners?.flatMap(({ uid, unproven }) => (unproven ? uid : [])));
  const isDoubtful = ({ item }: Member) =>
    (release.unproven.has(item.uid) && item.namespace !== target.namespace) ||
    item.owners.some(({ uid }) => claimedOwners.has(uid));
  return members.filter(firstInLineage(isDoubtful)).flatMap(({ item }) => [item, ...callersOf(graph, item)]);
}

/** The deleted HelmReleases that ask for this uninstall from another namespace, with nothing to show for their claim. */
export function doubtfulManagers(scope: ReleaseScope): Item[] {
  const own = scope.members.filter(({ role }) => role === 'target' || role === 'record');
  const asking = isBegun(scope) ? [] : scope.release.managers.filter(({ deletedAt }) => deletedAt !== undefined);
  return asking.filter((manager) => !own.some(({ item }) => speaksFor(manager, item)));
}

/** Beyond this, a later look searches for the release's marks. */
const MOST_OBJECTS = 100;

const hasReleases = (scope: Scope): scope is Scope & { releases: NamespaceRelease[] } => 'releases' in scope;

/** Deleting a namespace removes its releases' records, but runs no hooks and leaves what they have elsewhere. */
export const namespaceReleases: Diagnose = ({ scopes }) => {
  const going = memoize(
    () => new Set(scopes.flatMap(({ members }) => members.filter(isTakenDown).map(({ item }) => refKey(item)))),
  );
  return scopes.filter(hasReleases).flatMap(({ index, target, releases }) =>
    releases.map(({ name, latest, outside }) => {
      const elsewhere = latest && latest.item.namespace !== target.name ? [latest.item] : [];
      const left = [...outside, ...elsewhere].filter((ref) => !going().has(refKey(ref)));
      const command = request(requestWords({ ...plainRelease(name, target.name), noHooks: elsewhere.length > 0 }));
      const text = t`Helm release ${name} leaves ${named(left)} outside the namespace. To clean up: ${command}`;
      const details = left.length > MOST_OBJECTS ? undefined : { objects: left.map(targetOf) };
      return {
        targets: [index],
        releases: [
          t`${name}: ${latest ? describeRevision(latest) : t`no record of it is here`}${outside.length ? t`; outside the namespace it has ${named(outside)}` : []}`,
        ],
        leftovers: left.length
          ? [{ key: `release ${target.name}/${name}`, text, commands: [], followUp: true, details }]
          : [],
      };
    }),
  );
};
