import { isMarkedFor, releaseNameOf } from '../../controllers/helm/marks.ts';
import { isPendingStatus } from '../../controllers/helm/stored.ts';
import { deletionState, isFinished, leavesUnknown, type Member } from '../../engine/scope.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow, permitted } from '../../kube/reading.ts';
import { nearest } from '../../syntax/table.ts';
import { type ReleaseTarget, targetOf, type Unplaced } from '../../syntax/target.ts';
import { requestWords } from '../../syntax/words.ts';
import { Problem, request, t, words } from '../../text/text.ts';
import type { TargetKind } from '../kind.ts';
import { asFluxWould, isDeleted, managersOf, storageNamespaceOf } from './inspect/flux.ts';
import { claimedNamespace, findRecords, tillerRecords } from './inspect/records.ts';
import { releaseEdges, releaseScope } from './inspect/scope.ts';
import { type ReleaseScope, TILLER_HOME } from './release.ts';

export const releaseKind: TargetKind<Unplaced<ReleaseTarget>, ReleaseTarget, ReleaseScope> = {
  /** A deleted Flux HelmRelease and its release are one deletion, whichever is named. */
  async resolve(reader, asked) {
    const target = { ...asked, namespace: await namespaceOf(reader, asked) };
    // If HelmReleases may not be listed, the inspection notes that gap, and nothing runs.
    const deleted = asked.unlock ? [] : itemsOrThrow(permitted(await managersOf(reader, target))).filter(isDeleted);
    return [asFluxWould(target, deleted), ...deleted.map(({ item }) => targetOf(item))];
  },
  inspect: releaseScope,
  edgesOf: releaseEdges,
  ownInKubeSystem,
  stateOf(scope) {
    const { target, release, members, successor } = scope;
    const status = release.latest?.status;
    if (target.unlock && !successor) return isPendingStatus(status) ? 'live' : 'unlocked';
    const keepsRecords = target.keepHistory && status === 'uninstalled';
    const remaining = members.filter(({ role }) => !(keepsRecords && role === 'record'));
    return deletionState({ ...scope, members: remaining }, status !== undefined);
  },
  checkRequest,
};

async function namespaceOf(
  reader: Reader,
  { name, namespace, tillerNamespace }: Unplaced<ReleaseTarget>,
): Promise<string> {
  if (namespace) return tillerNamespace ? namespace : storageNamespaceOf(reader, name, namespace);
  const home = tillerNamespace ?? TILLER_HOME;
  const records = await tillerRecords(reader, name, home);
  const claimed = claimedNamespace(records);
  if (claimed) return claimed;
  throw new Problem(
    records.length
      ? t`No record of ${name} in ${home} says where it is installed. Add ${'-n NAMESPACE'}.`
      : t`Tiller has no record of ${name} in ${home}. Check the name against ${`kubectl get configmaps,secrets -n ${home} -l OWNER=TILLER`}.`,
  );
}

async function checkRequest(reader: Reader, scope: ReleaseScope): Promise<void> {
  const { target, release, members } = scope;
  if (scope.unreadable.some(leavesUnknown)) return;
  const status = release.latest?.status;
  if (!members.length && !release.latest) {
    const names = (await findRecords(reader, target.namespace, 'owner=helm')).flatMap(
      (item) => releaseNameOf(item) ?? [],
    );
    const near = nearest(target.name, names);
    const hint = near
      ? t`Did you mean ${request(requestWords({ ...target, name: near }))}?`
      : t`Check the name and the namespace. For a Helm 2 release whose Tiller was elsewhere, add ${'--tiller-namespace NAMESPACE'}.`;
    throw new Problem(
      t`There is no release ${target.name} in ${target.namespace}: no record, and no object with its marks. ${hint}`,
    );
  }
  if (target.unlock && !isPendingStatus(status)) {
    throw new Problem(
      t`Release ${target.name} is ${words(status ?? 'unknown')}, not pending, so there is nothing to unlock.`,
    );
  }
  if (target.keepHistory && isFinished(scope) && !release.managers.length) {
    throw new Problem(
      t`Release ${target.name} is already deleted. To purge its history: ${request(requestWords({ ...target, keepHistory: false }))}`,
    );
  }
}

const isThere = ({ namespace }: { namespace?: string }) => namespace === 'kube-system';

/** The UIDs of Tiller's records, of what a release that lives elsewhere has marked in `kube-system`, and of what goes with that there. */
function ownInKubeSystem({ target, memory, release, members }: ReleaseScope): string[] {
  const tillers = release.revisions.flatMap(({ tiller, item }) => (tiller ? item.uid : []));
  const homes = [target.namespace, release.installedIn];
  if (homes.includes('kube-system')) return tillers;
  const formerOwners = new Set(
    memory.owners?.filter((owner) => isThere(owner) && !owner.unproven).map(({ uid }) => uid),
  );
  function isOwn({ item, role, parent }: Member): boolean {
    if (!isThere(item)) return false;
    // What only holds it up, or is listed by it, is not thereby the release's.
    if (parent) return (role === 'dependent' || role === 'attached') && isOwn(parent);
    if (role === 'dependent') return item.owners.some(({ uid }) => formerOwners.has(uid));
    return role === 'target' && homes.some((namespace) => isMarkedFor(item, { name: target.name, namespace }));
  }
  return [...tillers, ...members.filter(isOwn).map(({ item }) => item.uid)];
}
