import { posix } from 'node:path';
import { flatMapAsync } from '../../collections.ts';
import type { ManifestObject } from './manifests.ts';
import { isKustomization, withoutVersion } from './manifests.ts';
import { isGenerator, isManifestPath, type Revision } from './revision.ts';

/** A pull request's files, wherever they are read from. */
export interface Change {
  /** Each changed file's path before and after. */
  paths: { from?: string; to?: string }[];
  before: Revision;
  after: Revision;
  /** The paths of the kustomizations before the change, and whether those are all. */
  listKustomizations(): Promise<{ paths: string[]; complete: boolean }>;
}

export const isPlainManifest = (path?: string): path is string => !!path && isManifestPath(path) && !isGenerator(path);

export const identityOf = ({ kind, namespace, name }: ManifestObject): string => `${kind}/${namespace ?? ''}/${name}`;

const bothSides = ({ before, after }: Change, path: string) =>
  Promise.all([before, after].map((side) => side.kustomizationIn(posix.dirname(path))));

/** Most pull requests only add or edit. The changed files alone tell that, and nothing else is read for those. */
export async function losesAnything(change: Change): Promise<boolean> {
  const losses = change.paths.map(async ({ from, to }) => {
    if (from && isKustomization(from)) {
      const [old, now] = await bothSides(change, from);
      const kept = new Set(now && [...now.resources, ...now.generated.map(withoutVersion)]);
      const entries = old ? [...old.resources, ...old.generated.map(withoutVersion)] : [];
      return !now || old?.namespace !== now.namespace || entries.some((entry) => !kept.has(entry));
    }
    if (!isPlainManifest(from)) return false;
    if (from !== to) return true;
    const [old, now] = await Promise.all([change.before.manifestsIn(from), change.after.manifestsIn(from)]);
    const kept = new Set(now?.objects.map(identityOf));
    return !!old?.objects.some((object) => !kept.has(identityOf(object)));
  });
  return (await Promise.all(losses)).includes(true);
}

/** A changed file whose objects only a tool can tell. */
export interface Opaque {
  path: string;
  /** The entry of a kustomization that is meant. */
  entry?: string;
  /** It is removed, and not merely edited. */
  isRemoved: boolean;
}

export const opaqueIn = (change: Change, within: (path: string) => boolean): Promise<Opaque[]> =>
  flatMapAsync(change.paths, async ({ from, to }): Promise<Opaque[]> => {
    if (!from || !within(from)) return [];
    if (isGenerator(from)) return [{ path: from, isRemoved: !to }];
    if (!isKustomization(from)) return [];
    const [old, now] = await bothSides(change, from);
    return now && old?.otherSettings !== now.otherSettings ? [{ path: from, isRemoved: false }] : [];
  });
