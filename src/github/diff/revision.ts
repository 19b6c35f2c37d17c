import { posix } from 'node:path';
import { memoize } from '../../collections.ts';
import type { Allowance } from '../../config/yaml.ts';
import { expected, Problem, t } from '../../text/text.ts';
import {
  isKustomization,
  KUSTOMIZATION_NAMES,
  type Kustomization,
  type Manifests,
  readKustomization,
  readManifests,
} from './manifests.ts';

/** A file's text, or undefined if there is none. It throws a Problem for one that is too large. */
type ReadFile = (path: string) => Promise<string | undefined>;

/** The repository on one side of a change. */
export interface Revision {
  /** Undefined if there is no such file. */
  manifestsIn(path: string): Promise<Manifests | undefined>;
  kustomizationIn(directory: string): Promise<Kustomization | undefined>;
}

export const isGenerator = (path: string): boolean =>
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
