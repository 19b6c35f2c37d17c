import { Nodes } from '../../kube/builtins.ts';
import { type Item, is, type Ref, type ResourceType } from '../../kube/objects.ts';
import { digest } from '../../text/json.ts';
import type { Inventoried } from '../gitops/deployers.ts';

/** Why a controller that may be at work does not release one object that is being deleted. */
export interface Wait {
  /** What it waits for, and is being deleted too. If the controller is at work, these are members of the target. */
  blockers: Item[];
  /** What a guard waits for, and nobody has asked to delete. */
  users: Item[];
  /** The pods that may not be evicted from a node. One without a budget asks for that itself. */
  evictions: { pod: Item; budget?: Item }[];
  /** Live objects whose spec names it. Its controller may be waiting for that to end. */
  referrers: Item[];
  lack?: Lack;
  leads: Lead[];
}

/** Whether it is known why the controller does not finish, so that a restart would change nothing. */
export const hasAnswer = ({ blockers, users, referrers, evictions, lack, leads }: Wait): boolean =>
  blockers.length + users.length + referrers.length + evictions.length > 0 ||
  !!lack ||
  leads.some((lead) => isMoot(lead) || lead.kind !== 'missing' || lead.by === 'error');

/** The reason for the finalizer has gone, so there is nothing to mend. */
export const isMoot = (lead: Lead): boolean =>
  lead.kind === 'marker' || (lead.kind === 'missing' && is(lead.ref, Nodes));

/** Something that was checked against the cluster, and may be why. Unlike a lack, it takes no time from the controller. */
export type Lead =
  | { kind: 'missing'; ref: Ref; by: 'spec' | 'error' | 'log' }
  /** The finalizer is there on behalf of an object, and nothing has that name any more. */
  | { kind: 'marker'; name: string }
  /** Somebody has told the controller to leave the object alone, or not to delete it. `key` is that of an annotation or label. */
  | { kind: 'switch'; place: 'annotation' | 'label' | 'spec'; key: string; object: Ref }
  /** The controller is set to watch only these. If `isMatched`, the object's namespace is one, and is terminating. */
  | { kind: 'unwatched'; workload: Ref; namespaces: string; isMatched: boolean }
  /** `part` is a subresource with its slash, or empty. `role` is where the right would belong. */
  | { kind: 'right'; account: Ref; verb: string; type: ResourceType; part: string; namespace?: string; role?: Ref };

/** `crash`: the program dies as it takes up the object. `skips`: it says that it leaves the object alone. */
export type Tone = 'crash' | 'waits' | 'trouble' | 'skips' | 'chatter';

/** What a controller has logged about one object. */
export interface Log {
  workload: Ref;
  isRead: boolean;
  /** Of the most telling line, if there is any. */
  tone?: Tone;
  /** Redacted, and empty unless logs may be quoted. */
  lines: string[];
  /** The cluster's objects that those lines name. */
  mentions: Item[];
  leads: Lead[];
}

/** An error in an object's status or events, redacted. */
export interface Complaint {
  message: string;
  /** When it was reported, or since when. */
  at?: number;
  /** What it did not find, and is there now. */
  exists?: Ref;
  /** What it was refused is allowed now. */
  isAllowed?: boolean;
}

/** What a controller reports that it needs, and does not get by waiting. */
export type Lack =
  | { kind: 'terminating'; namespace: string }
  | { kind: 'credentials'; ref: Ref }
  | { kind: 'project'; ref: Ref; destination: string }
  | { kind: 'confirmation'; application: Ref; objects: Inventoried[] };

export const turnKey = (finalizer: string, { uid }: Item): string => digest(finalizer, uid);

/** What runs have seen of controllers, by `turnKey`. */
export interface History {
  /** When a controller was first seen to be rid of what it waited for, or was repaired. */
  unblockedAt: Map<string, number>;
  /** Finalizers whose removal was offered before their objects were marked. */
  foreseen: Set<string>;
  /** The turns that earlier runs began could not be read, so any controller's may have just begun. */
  isUnread?: boolean;
}

export const noHistory: History = { unblockedAt: new Map(), foreseen: new Set() };

export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
