import { posix } from 'node:path';
import { flatMapAsync, memoize } from '../../collections.ts';
import type { Allowance } from '../../config/yaml.ts';
import { expected, Problem, t } from '../../text/text.ts';
import {
  isKustomization,
  KUSTOMIZATION_NAMES,
  type Kustomization,
  type ManifestObject,
  type Manifests,
  readKustomization,
  readManifests,
  withoutVersion,
} from './manifests.ts';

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

/** A file's text, or undefined if there is none. It throws a Problem for one that is too large. */
type ReadFile = (path: string) => Promise<string | undefined>;

/** The repository on one side of a change. */
export interface Revision {
  /** Undefined if there is no such file. */
  manifestsIn(path: string): Promise<Manifests | undefined>;
  kustomizationIn(directory: string): Promise<Kustomization | undefined>;
}

const isGenerator = (path: string): boolean =>
  /(^|\/)(chart\.yaml|helmfile[^/]*|values[^/]*\.ya?ml)$|\.(jsonnet|libsonnet|cue|tf|tpl|gotmpl|j2)$/i.test(path);

export const isManifestPath = (path: string): boolean => /\.(ya?ml|json)$/i.test(path) && !isKustomization(path);

/** Anything may be in a file that cannot be read. */
export const ANYTHING: Manifests = { objects: [], unclearKinds: [], mayHoldAnything: true };
export const NOTHING: Manifests = { objects: [], unclearKinds: [] };

export const tooMuchToRead = (): Problem =>
  new Problem(
    t`The files that this pull request changes hold too much YAML to read. Name the targets, as in ${'/unstick ns payments'}.`,
  );

export function revisionOf(read: ReadFile, allowance: Allowance): Revision {
  const textOf = (path: string) => (/^\.\.(\/|$)/.test(path) ? undefined : read(path).catch(expected));
  return {
    manifestsIn: memoize(async (path: string) => {
      const text = await textOf(path);
      if (text instanceof Problem) return ANYTHING;
      return text === undefined ? undefined : readManifests(path, text, allowance);
    }),
    kustomizationIn: memoize(async (directory: string) => {
      for (const path of KUSTOMIZATION_NAMES.map((name) => posix.join(directory, name))) {
        const text = await textOf(path);
        if (text instanceof Problem) return { ...readKustomization(path, '', allowance), isReadable: false };
        if (text !== undefined) return readKustomization(path, text, allowance);
      }
      return undefined;
    }),
  };
}

/** Looking for a kustomization in each directory can take requests. */
const DEEPEST = 20;

/** The directories that a path is in, the nearest first. None if it is too deep. */
export function directoriesAbove(path: string): string[] {
  const names = path.split('/').slice(0, -1);
  if (names.length > DEEPEST) return [];
  return [...names.map((_, at) => names.slice(0, names.length - at).join('/')), '.'];
}
