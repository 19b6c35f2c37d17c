import { posix } from 'node:path';
import { flatMapAsync, unique, uniqueBy } from '../../collections.ts';
import {
  type Change,
  directoriesAbove,
  isManifestPath,
  isPlainManifest,
  type Revision,
  tooMuchToRead,
} from './change.ts';
import { inRepository, isKustomization, type Kustomization } from './manifests.ts';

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

/** One way in which a file, or something that only Kustomize can expand, gets into a cluster. */
export interface Placement {
  path: string;
  generated?: string;
  /** The kustomizations that lead to it, the outermost first. None for a file that is applied as it is. */
  through: string[];
  namespace?: string;
  rewritesNames?: boolean;
  /** It stands for whatever a kustomization that cannot be read lists. */
  isUnknown?: boolean;
}

/** Overlays that share bases multiply, and a few small files could otherwise make millions. */
const MOST_VISITS = 20_000;

/** Those of some kustomizations that none of the others includes. */
function outermost(kustomizations: Kustomization[]): Kustomization[] {
  const included = new Set(kustomizations.flatMap(({ resources }) => resources));
  return kustomizations.filter(({ path, isComponent }) => !isComponent && !included.has(posix.dirname(path)));
}

/** Everything that building these kustomizations would take in. No manifest is read for that. */
function placementsOf(revision: Revision, roots: Kustomization[]): Promise<Placement[]> {
  let visits = 0;

  async function visit(own: Kustomization, outer: Omit<Placement, 'path'>): Promise<Placement[]> {
    visits += 1 + own.resources.length;
    if (visits > MOST_VISITS) throw tooMuchToRead();
    if (outer.through.includes(own.path)) return [];
    const inner = await Promise.all(
      own.resources.map((path) => (isManifestPath(path) ? undefined : revision.kustomizationIn(path))),
    );
    // A component's settings apply to its parent's resources too.
    const isRewritten = inner.some((one) => one?.isComponent && (one.rewritesNames || one.namespace));
    const here = {
      through: [...outer.through, own.path],
      namespace: outer.namespace ?? own.namespace,
      rewritesNames: outer.rewritesNames || own.rewritesNames || isRewritten,
    };
    if (!own.isReadable) return [{ ...here, path: own.path, isUnknown: true }];
    const listed = await flatMapAsync(own.resources.entries(), async ([at, path]): Promise<Placement[]> => {
      const kustomization = inner[at];
      return kustomization ? visit(kustomization, here) : [{ ...here, path, isUnknown: !isManifestPath(path) }];
    });
    return [...listed, ...own.generated.map((generated) => ({ ...here, path: own.path, generated }))];
  }
  return flatMapAsync(roots, (root) => visit(root, { through: [] }));
}
