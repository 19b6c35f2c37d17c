import type { Fate } from '../controllers/gitops/deployers.ts';
import type { Environment } from '../environment.ts';
import type { Item, Manifest } from '../kube/objects.ts';
import type { Text } from '../text/text.ts';
import type { Tree } from './files/tree.ts';

/** Something on each side of a merge. */
export interface Sides<T> {
  before: T;
  after: T;
}

/** A merge into a repository, wherever its files were read from. */
export interface Change extends Sides<Tree> {
  /** The addresses under which a cluster may know this repository. */
  urls: string[];
  /** The branch that is merged into, if that is known. */
  branch?: string;
  /** This repository at a tag, a commit or another branch. */
  treeAt(revision: string): Promise<Tree>;
  /** Paths that have changed in a way that the trees do not show. */
  unseen?: string[];
  /** Manifests that something else has rendered. */
  given?: Sides<Manifest[]>;
}

/** Where one check's programs run. */
export interface Workspace {
  /** An empty directory, which is removed afterwards. */
  directory: string;
  env: Environment;
  /** Ends the programs. */
  signal: AbortSignal;
}

export interface CheckOptions {
  /** Patterns for the files that belong to the cluster. Without any, all may. */
  paths?: string[];
  /** For manifests that name none. */
  namespace?: string;
}

/** A live object that a deployer no longer renders, or replaces. */
export interface Removal {
  item: Item;
  fate: Fate;
  /** Its deployer, if that is in the cluster. */
  by?: Item;
  /** Why it goes, if that is not plain. */
  cause?: Text;
  /** It stays only because its deployer prunes nothing. */
  isLeft?: boolean;
  /** Git still has an object of this name, or keeps it by other means than a manifest. */
  isWanted?: boolean;
}

/** Why a merge may do more than unstick can tell. */
export interface Doubt {
  text: Text;
  /** What a renderer said. It can quote rendered values, so only a terminal shows it. */
  output?: string;
}

export interface Removals {
  removals: Removal[];
  doubts: Doubt[];
}
