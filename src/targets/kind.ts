import type { Edge } from '../engine/graph/graph.ts';
import type { Search } from '../engine/graph/search.ts';
import type { TargetState } from '../engine/plan/types.ts';
import type { Scope } from '../engine/scope.ts';
import type { Reader } from '../kube/reader/reader.ts';
import type { Target, TargetRequest } from '../syntax/target.ts';

export interface ResolveOptions {
  defaultNamespace?: string;
  /** What to do with a name or type that the cluster does not have. */
  missing?: 'refuse' | 'skip';
  /** The command was `unstick restore`, which never means an object of a type with that name. */
  restoring?: boolean;
  /** The targets of a plan that is being made again. One that unstick chose on a condition keeps that condition. */
  earlier?: Target[];
}

/** What the engine needs to know of one kind of target. Its causes are listed beside it in `targets/kinds.ts`. */
export interface TargetKind<R = TargetRequest, T = Target, S = Scope> {
  /** Turns what was typed into targets that are pinned by UID. They may be of other kinds too. */
  resolve(reader: Reader, request: R, options: ResolveOptions): Promise<Target[]>;
  /** Finds the target, and names its first members. `previous` is the same run's last look at it. */
  inspect(reader: Reader, index: number, target: T, previous?: S): Promise<S>;
  /** The edges of the target as a whole, besides those to its first members. */
  edgesOf?(search: Search, scope: S): Promise<Edge[]>;
  /** Its own objects in `kube-system`, as a scope lists them. */
  ownInKubeSystem?(scope: S): string[];
  /** A run is done when every target's state is over. That need not mean gone. */
  stateOf(scope: S): TargetState;
  /** Throws for a state that means "done" to a run, and is a mistake as a first request. */
  checkRequest?(reader: Reader, scope: S): Promise<void>;
}
