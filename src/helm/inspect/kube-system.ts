import type { Member } from '../../model/scope.ts';
import { isMarkedFor } from '../marks.ts';
import type { ReleaseScope } from '../release.ts';

const isThere = ({ namespace }: { namespace?: string }) => namespace === 'kube-system';

/** The UIDs of Tiller's records, of what a release that lives elsewhere has marked in `kube-system`, and of what goes with that there. */
export function ownInKubeSystem({ target, memory, release, members }: ReleaseScope): string[] {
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
