import type { Chosen } from '../../backup/saved/choose.ts';
import type { LeftOut } from '../../backup/saved/left-out.ts';
import type { Scope } from '../../engine/scope.ts';
import type { Item, Manifest, OwnerReference, Ref } from '../../kube/objects.ts';
import type { RestoreTarget } from '../../syntax/target.ts';
import type { Text } from '../../text/text.ts';

/** One object that a restore brings back. */
export interface Wanted {
  ref: Ref;
  saved: Manifest;
  /** What is created. */
  manifest: Manifest;
  /** `unfinished`: a restore created it, and ended before it had its status, owners and field managers. */
  state: 'absent' | 'unfinished' | 'exists';
  /** The object that has its name now. */
  live?: Item;
  /** Where its owners are or will be, of those whose type is known. */
  owners: { ref: Ref; reference: OwnerReference }[];
  /** For a claim that had a volume. */
  volume?: VolumeFate;
  /** For a Service: its IPs and node ports that another Service has now. */
  taken?: string[];
}

/** `waiting`: it exists and has to be freed of the old claim. `ready`: it is free for this claim, or comes back too. */
export type VolumeFate =
  { kind: 'waiting'; name: string; item: Item } | { kind: 'ready' | 'destroyed' | 'doomed' | 'taken'; name: string };

/** What an object has to wait for, besides its stage. */
export interface Needs {
  /** It is held back if one of these was to come back, and does not. */
  objects: Ref[];
  servers: Server[];
  /** Something that neither exists nor comes back, and without which the object would make requests fail. */
  lack?: Text;
}

/** A Service that has to have a ready pod, and its label selector. */
export interface Server {
  service: Ref;
  selector: string;
}

/** All that the runs of one deletion saved. */
export interface SavedDeletion extends Chosen {
  /** The runs, oldest first. */
  ids: string[];
  rawKeys: string[];
  /** Parts that could not be had. */
  gaps: Text[];
}

export interface RestoreScope extends Scope {
  target: RestoreTarget;
  saved: SavedDeletion;
  wanted: Wanted[];
  needs: Map<Wanted, Needs>;
  leftOut: { ref: Ref; reason: LeftOut }[];
  /** Objects whose type, or whose version of it, is not served. `later`: its APIService comes back too. */
  unserved: { object: Manifest; later: boolean }[];
  /** What existed again when the run first looked. */
  leftAlone: Ref[];
  /** Webhooks that would refuse a creation, because their Service does not exist. */
  deadWebhooks: string[];
  /** Workloads whose first pods are made before a webhook that would change them is back. */
  unmutated: { webhook: Ref; workloads: Ref[] }[];
}

export const isRestore = (scope: Scope): scope is RestoreScope => scope.target.kind === 'restore';

export const isDue = ({ state }: Wanted): boolean => state !== 'exists';
