import type { Item, Ref } from '../../kube/objects.ts';
import type { Inventoried } from '../gitops/deployers.ts';

/** Why a controller that may be at work does not release one object that is being deleted. */
export interface Wait {
  /** What it waits for, and is being deleted too. If the controller is at work, these are members of the target. */
  blockers: Item[];
  /** What a guard waits for, and nobody has asked to delete. */
  users: Item[];
  /** The pods that may not be evicted from a node. One without a budget asks for that itself. */
  evictions: { pod: Item; budget?: Item }[];
  lack?: Lack;
}

/** What a controller reports that it needs, and does not get by waiting. */
export type Lack =
  | { kind: 'terminating'; namespace: string }
  | { kind: 'credentials'; ref: Ref }
  | { kind: 'confirmation'; application: Ref; objects: Inventoried[] };

/** What a run's earlier inspections saw of controllers, by `guardKey`. */
export interface History {
  /** When a controller was first seen to be rid of its blockers. */
  unblockedAt: Map<string, number>;
  /** Finalizers whose removal was offered before their objects were marked. */
  foreseen: Set<string>;
}

export const noHistory: History = { unblockedAt: new Map(), foreseen: new Set() };

export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
