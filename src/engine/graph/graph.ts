import { groupBy, memoize } from '../../collections.ts';
import type { Deployed } from '../../controllers/gitops/deployers.ts';
import type { Lack, Lead, Log } from '../../controllers/waits/types.ts';
import type { Item, Manifest, Ref } from '../../kube/objects.ts';
import type { Text } from '../../text/text.ts';
import type { Member, Recreator, Scope } from '../scope.ts';

/** An object, or a target as a whole. */
export interface Vertex {
  uid: string;
}

export const targetVertex = ({ index }: Pick<Scope, 'index'>): Vertex => ({ uid: `target ${index}` });

/** Deleting `from` deletes `to`. */
export interface Takes {
  relation: 'takes';
  from: Vertex;
  to: Item;
  role: Member['role'];
  /** The UIDs of what has to go as well, such as a dependent's other owners. */
  onlyWith?: string[];
  isPossible?: boolean;
  /** The finalizer whose cleanup deletes this and nothing else. */
  wholeCleanupOf?: string;
  /** The manifest, when only etcd can show it. */
  stored?: Manifest;
}

/** `from` does not go before `to` has. */
export interface WaitsFor {
  relation: 'waits for';
  from: Item;
  to: Item;
  /**
   * - `holder`: it keeps a claim or volume, and has had its day. `user`: it is alive, and nobody has asked to delete it.
   * - `mount`: a pod that goes too. `guard` and `cleanup`: what the catalogue says that the finalizer waits for.
   * - `blocker`: it is being deleted too. `eviction`: a pod that a drain may not evict.
   * - `referrer`: it is alive, and its spec names `from`. That may be what the finalizer waits for.
   */
  as: 'holder' | 'user' | 'mount' | 'guard' | 'cleanup' | 'blocker' | 'eviction' | 'referrer';
  /** Absent for Kubernetes' own protection of claims and volumes. */
  finalizer?: string;
  /** The target has to clear `to` away, and so that is one of its members. */
  isFollowed?: boolean;
  onlyWith?: string[];
  /** The disruption budget that refuses an eviction. */
  budget?: Item;
}

/** `from` cannot do without `to`, which is a Service that it calls or the workload behind that, or a part of what cleans up after it. */
export interface Needs {
  relation: 'needs';
  from: Item;
  to: Item;
  as: 'service' | 'backend' | 'conversion' | 'controller' | 'driver';
  finalizer?: string;
  /** The controller or driver whose workload, account or rights `to` is. */
  workload?: Ref;
  /** When `from` set out to go, and so since when it has waited for its cleanup. */
  leavingSince?: number;
  isPossible?: boolean;
}

/** Both stand for one thing outside the cluster, which deleting `to` destroys. */
export interface SameAs {
  relation: 'same as';
  from: Item;
  to: Item;
  /** The handle, ARN or name of that thing. */
  identifier: string;
  /** The claim or snapshot that `from` is bound to. */
  claim?: Ref | Item;
  isPossible?: boolean;
  /** Present if `to` is a store that holds the volume `from` among others: the workloads that mount its claim. */
  users?: Ref[];
}

/** The volume or snapshot content `to` outlives its claim `from` until a date. */
export interface Keeps {
  relation: 'keeps';
  from: Vertex;
  to: Item;
  body: Manifest;
}

/** How a controller can be got going. Without `pods` to delete, it is started. */
export type Repair =
  | {
      workload: Item;
      pods: Item[];
      /** All the deletions that it goes on with, and what their cleanups delete. */
      pending: Item[];
      /** Types that it may write, and in which more may be waiting. */
      unread: string[];
      /** What may set its replicas meanwhile. */
      scalers: Item[];
    }
  /** `whyNot` is a clause, unless it `isSentence`. `isHopeless`: a person could not do it either. */
  | { whyNot: Text; isSentence?: boolean; isHopeless?: boolean };

export type Edge =
  | Takes
  | Keeps
  | WaitsFor
  | Needs
  | SameAs
  // `to` stays, with no reason to once `from` has gone: a StatefulSet's claim, or what an operator has made.
  | { relation: 'leaves'; from: Item; to: Item; as: 'claim' | 'made'; size?: string }
  | { relation: 'refers to'; from: Item; to: Vertex; goesToo?: boolean }
  | ({ relation: 'makes again'; from: Item; to: Vertex; goesToo?: boolean } & Omit<Recreator, 'item'>)
  // The far end of these is no object that was read.
  | { relation: 'deploys'; from: Item; to?: undefined; deployed: Deployed; prunes: boolean }
  | { relation: 'lacks'; from: Item; to?: undefined; finalizer: string; lack: Lack }
  | { relation: 'suggests'; from: Item; to?: undefined; finalizer: string; lead: Lead }
  | { relation: 'logs'; from: Item; to?: undefined; finalizer: string; log: Log }
  | { relation: 'awaits repair'; from: Item; to?: undefined; finalizer: string; repair: Repair }
  | { relation: 'may wait for'; from: Item; to?: undefined; finalizer: string; unread: string[] };

type Relation = Edge['relation'];
type EdgeOf<R extends Relation> = Extract<Edge, { relation: R }>;

/** How the objects around some targets bear on each other. It never changes: more edges make a new graph. */
export interface Graph {
  edges: readonly Edge[];
  from<R extends Relation>(vertex: Vertex, relation: R): readonly EdgeOf<R>[];
  to<R extends Relation>(vertex: Vertex, relation: R): readonly EdgeOf<R>[];
}

/** Several targets can lead to one edge, so a query has to expect it more than once. */
export function graphOf(edges: readonly Edge[]): Graph {
  const byRelation = memoize(() => groupBy(edges, ({ relation }) => relation));
  function lookUp(end: 'from' | 'to') {
    const index = memoize((relation: Relation) => groupBy(byRelation().get(relation) ?? [], (edge) => edge[end]?.uid));
    return <R extends Relation>({ uid }: Vertex, relation: R) => (index(relation).get(uid) ?? []) as EdgeOf<R>[];
  }
  return { edges, from: lookUp('from'), to: lookUp('to') };
}

export const takes = (from: Vertex, items: Item[], role: Member['role']): Takes[] =>
  items.map((to) => ({ relation: 'takes', from, to, role }));

export const waitsFor = (from: Item, items: Item[], how: Omit<WaitsFor, 'relation' | 'from' | 'to'>): WaitsFor[] =>
  items.map((to) => ({ relation: 'waits for', from, to, ...how }));
