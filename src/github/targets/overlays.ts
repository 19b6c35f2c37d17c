import { posix } from 'node:path';
import { flatMapAsync, unique, uniqueBy } from '../../data/collections.ts';
import { type Change, isPlainManifest } from './change.ts';
import { inRepository, isKustomization } from './kustomization.ts';
import { outermost, placementsOf } from './placements.ts';
import { directoriesAbove, type Revision } from './revision.ts';

/** Each takes a request, and an Action's token has a thousand an hour. */
const MOST_KUSTOMIZATIONS = 200;

const kustomizationsIn = (side: Revision, directories: string[]) =>
  flatMapAsync(unique(directories), async (directory) => {
    const found = await side.kustomizationIn(directory);
    return found ? [found] : [];
  });

/** What a cluster's kustomizations take in before and after a change. `complete`: every one of them was read. */
export async function readOverlays(change: Change, within: (path: string) => boolean) {
  const listing = await change.listKustomizations();
  const touched = change.paths.flatMap(({ from, to }) => [from ?? [], to ?? []].flat());
  const relevant = touched.filter((path) => isPlainManifest(path) || isKustomization(path));
  const above = new Set(relevant.filter(within).flatMap(directoriesAbove));
  const nearness = (path: string) => directoriesAbove(path).filter((directory) => above.has(directory)).length;
  const listed = listing.paths.filter(within).toSorted((a, b) => nearness(b) - nearness(a));
  const directories = [...above, ...listed.slice(0, MOST_KUSTOMIZATIONS).map((path) => posix.dirname(path))];

  const old = await kustomizationsIn(change.before, directories);
  const oldRoots = outermost(old);
  // A folder that is dropped from `resources` is not applied by itself from then on, unless the change says so.
  const inner = new Set(old.filter((one) => !oldRoots.includes(one)).map(({ path }) => path));
  const now = await kustomizationsIn(change.after, directories);
  const newRoots = [
    // An overlay that another is built on may well be applied still.
    ...now.filter(({ path }) => oldRoots.some((root) => root.path === path)),
    ...outermost(now).filter(({ path }) => !inner.has(path)),
    ...(await kustomizationsIn(change.after, await newlyDeployed(change, within))),
  ];
  const [before, after] = await Promise.all([
    placementsOf(change.before, oldRoots),
    placementsOf(
      change.after,
      uniqueBy(newRoots, ({ path }) => path),
    ),
  ]);
  return { before, after, complete: listing.complete && listed.length <= MOST_KUSTOMIZATIONS };
}

/** The directories that the changed files hand to Flux or Argo CD. */
const newlyDeployed = ({ paths, after }: Change, within: (path: string) => boolean) =>
  flatMapAsync(paths, async ({ to }) => {
    const manifests = isPlainManifest(to) && within(to) ? await after.manifestsIn(to) : undefined;
    return (manifests?.deploys ?? []).map((directory) => inRepository(directory));
  });
