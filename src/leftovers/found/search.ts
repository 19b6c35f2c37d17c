import { Claims, Volumes } from '../../kube/builtins.ts';
import { type Item, is } from '../../kube/objects.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { merge, type Reading, readingOf, refine, seenIn } from '../../kube/reading.ts';
import { type LeftoverKind, leftoverKinds } from '../../syntax/leftovers.ts';
import { type Text, t } from '../../text/text.ts';
import { type Recheck, unchecked } from '../types.ts';
import { danglingBindings } from './bindings.ts';
import { deadCallers } from './callers.ts';
import { deployerName, deployersOn, HELM, readLiveDeployers } from './deployers.ts';
import type { FindLeftovers, FoundLeftover } from './finder.ts';
import { lostNamespaces, stranded, sweepForOutlived, undeployed } from './outlived.ts';
import { abandonedClaims, lostSnapshots, releasedVolumes } from './storage.ts';

/** Each search for single objects, with the kinds that it finds. */
const finders: [FindLeftovers, ...LeftoverKind[]][] = [
  [releasedVolumes, 'volume'],
  [abandonedClaims, 'claim'],
  [lostSnapshots, 'snapshot'],
  [danglingBindings, 'binding'],
  [deadCallers, 'webhook', 'apiservice'],
];

/** Finds what deletions have left in a cluster, whoever made them. It changes nothing. */
export async function findLeftovers(
  reader: Reader,
  kinds: readonly LeftoverKind[] = leftoverKinds,
): Promise<Reading<FoundLeftover>> {
  const isWanted = (...some: LeftoverKind[]) => some.some((kind) => kinds.includes(kind));
  const [swept, ...singles] = await Promise.all([
    isWanted('release', 'object') ? sweepForOutlived(reader) : readingOf<Item>([]),
    ...finders.filter(([, ...own]) => isWanted(...own)).map(([find]) => find(reader)),
  ]);
  const [live, checkDeployers] = await Promise.all([reader.once(readLiveDeployers), reader.once(readDeployerCheck)]);
  const [outlived, forced] = await Promise.all([undeployed(reader, swept, live), stranded(reader, seenIn(swept))]);
  const told = new Set(seenIn(forced).flatMap(({ items }) => items.map(({ uid }) => uid)));
  const all = merge([
    refine(merge(singles), (found) =>
      found.flatMap((one) => (told.has(one.key) ? [] : unlessDeployed(one, checkDeployers))),
    ),
    outlived,
    forced,
    refine(swept, () => []),
  ]);
  return refine(all, (found) => found.filter(({ kind }) => isWanted(kind)));
}

/** Why an object that was found is wanted as it is, and would come back. `isDeployed`: that is sure. */
type CheckDeployers = (item: Item) => (Recheck & { isDeployed?: boolean }) | undefined;

export async function readDeployerCheck(reader: Reader): Promise<CheckDeployers> {
  const [live, isLost] = await Promise.all([reader.once(readLiveDeployers), reader.once(lostNamespaces)]);
  const stays = (note: Text): Recheck => ({ standing: 'shared', note });
  return (item) => {
    // A StatefulSet hands its deployer's marks on to its claims.
    if (is(item, Claims)) return undefined;
    const deployers = live(item);
    const [deployer] = seenIn(deployers);
    if (deployer) return { ...stays(t`${deployerName(deployer)} still deploys it.`), isDeployed: true };
    if (!deployers.complete) return unchecked(deployers);
    const unseen = deployersOn(item).find(({ type, namespace }) => type !== HELM || !isLost(namespace));
    if (!unseen) return item.owners.length && !is(item, Volumes) ? stays(t`Its owner may still need it.`) : undefined;
    const where = unseen.type === HELM ? t`Helm's SQL driver` : t`another cluster`;
    return stays(t`It has the marks of ${deployerName(unseen)}, which may be alive in ${where}.`);
  };
}

function unlessDeployed(found: FoundLeftover, checkDeployers: CheckDeployers): FoundLeftover[] {
  const check = found.items[0] && checkDeployers(found.items[0]);
  // A chart can grant rights to a namespace that has never existed.
  if (check?.isDeployed && found.kind === 'binding') return [];
  return [check && found.check.standing === 'unused' ? { ...found, check: { ...found.check, ...check } } : found];
}
