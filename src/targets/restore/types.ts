import type { Chosen } from '../../backup/saved/choose.ts';
import type { LeftOut } from '../../backup/saved/left-out.ts';
import type { Scope } from '../../engine/scope.ts';
import type { Item, Manifest, OwnerReference, Ref } from '../../kube/objects.ts';
import type { Found } from '../../kube/reader/listing.ts';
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

export interface VolumeFate {
  /** `ready`: it exists and this claim can have it, or it comes back too. */
  kind: 'ready' | 'destroyed' | 'doomed' | 'taken';
  name: string;
  /** The volume, if it has to be freed of its old claim. */
  released?: Item;
  /** The volume, if it was kept and has to get its policy back. */
  kept?: Item;
  swap?: Swap;
}

/** A claim that has been made again under a saved one's name, and is bound to an `other` volume. */
export interface Swap {
  claim: Item;
  other?: Found;
  /** Those that mount it. */
  pods: Item[];
  /** Those of them that may not be made again. */
  bare: Item[];
  /** Of the volume that has the data. */
  size?: string;
}

/** A saved snapshot that comes back from its content. */
export interface Import {
  saved: Manifest;
  /** What is created in its place. */
  objects: Manifest[];
  /** The kept content, which goes once the `needed` objects exist. */
  replaced?: Item;
  needed: Ref[];
}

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
  imports: Import[];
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
