import type { Reader } from '../../kube/reader/reader.ts';
import type { Member, Scope } from '../scope.ts';
import type { Snapshot } from '../snapshot.ts';
import type { Edge, Graph } from './graph.ts';

/** What the search for edges is given. */
export interface Search {
  reader: Reader;
  /** With the members that the graph gives them so far. */
  scopes: Scope[];
  graph: Graph;
  /** The UIDs of all those members. */
  going: Set<string>;
  /** The same run's last snapshot. */
  previous?: Snapshot;
}

/** Finds the edges of one target's members that are new, or have a new role. */
export type FindFromMembers = (search: Search, scope: Scope, fresh: Member[]) => Promise<Edge[]>;

/** Finds edges of one target as a whole. */
export type FindForTarget = (search: Search, scope: Scope) => Promise<Edge[]>;

/** Finds edges while the members' bodies and controllers are read. It awaits `examined` if it needs those. */
export type FindWithEvidence = (search: Search, examined: Promise<Snapshot>) => Promise<Edge[]>;
