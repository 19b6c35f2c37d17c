import { posix } from 'node:path';
import { flatMapAsync } from '../../data/collections.ts';
import type { Kustomization } from './kustomization.ts';
import { isManifestPath, type Revision, tooMuchToRead } from './revision.ts';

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
export function outermost(kustomizations: Kustomization[]): Kustomization[] {
  const included = new Set(kustomizations.flatMap(({ resources }) => resources));
  return kustomizations.filter(({ path, isComponent }) => !isComponent && !included.has(posix.dirname(path)));
}

/** Everything that building these kustomizations would take in. No manifest is read for that. */
export function placementsOf(revision: Revision, roots: Kustomization[]): Promise<Placement[]> {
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
