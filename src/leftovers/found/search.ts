import type { Item } from '../../kube/objects.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { merge, type Reading, readingOf, refine, seenIn } from '../../kube/reading.ts';
import { type LeftoverKind, leftoverKinds } from '../../syntax/leftovers.ts';
import { type Text, t } from '../../text/text.ts';
import { unchecked } from '../check.ts';
import { danglingBindings } from './bindings.ts';
import { deadCallers } from './callers.ts';
import { deployerName, deployersOn, HELM, type LiveDeployers, readLiveDeployers } from './deployers.ts';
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
  const [live, isLost] = await Promise.all([readLiveDeployers(reader), reader.once(lostNamespaces)]);
  const [outlived, forced] = await Promise.all([
    undeployed(reader, seenIn(swept), live),
    stranded(reader, seenIn(swept)),
  ]);
  const told = new Set(seenIn(forced).flatMap(({ items }) => items.map(({ uid }) => uid)));
  const all = merge([
    refine(merge(singles), (found) =>
      found.flatMap((one) => (told.has(one.key) ? [] : unlessDeployed(one, live, isLost))),
    ),
    outlived,
    forced,
    refine(swept, () => []),
  ]);
  return refine(all, (found) => found.filter(({ kind }) => isWanted(kind)));
}

/** What something still deploys is wanted as it is, and would come back. */
function unlessDeployed(
  found: FoundLeftover,
  live: LiveDeployers,
  isLost: (namespace?: string) => boolean,
): FoundLeftover[] {
  const [item] = found.items;
  // A StatefulSet hands its deployer's marks on to its claims.
  if (!item || found.kind === 'claim') return [found];
  const deployers = live(item);
  const [deployer] = seenIn(deployers);
  // A chart can grant rights to a namespace that has never existed.
  if (deployer && found.kind === 'binding') return [];
  if (found.check.standing !== 'unused') return [found];
  const stays = (note: Text) => [{ ...found, check: { ...found.check, standing: 'shared' as const, note } }];
  if (deployer) return stays(t`${deployerName(deployer)} still deploys it.`);
  if (!deployers.complete) return [{ ...found, check: unchecked(deployers) }];
  const unseen = deployersOn(item).find(({ type, namespace }) => type !== HELM || !isLost(namespace));
  if (!unseen) return item.owners.length && found.kind !== 'volume' ? stays(t`Its owner may still need it.`) : [found];
  const where = unseen.type === HELM ? t`Helm's SQL driver` : t`another cluster`;
  return stays(t`It has the marks of ${deployerName(unseen)}, which may be alive in ${where}.`);
}
