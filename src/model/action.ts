import type { Cover, Gate, Write } from './admission.ts';
import type { Item, Manifest, Ref } from './objects.ts';
import type { ReleaseStatus } from './release.ts';

/** A change to one field of one version of a CRD. */
export interface CrdEdit {
  version: string;
  field: 'served' | 'storage' | 'schema';
  value: unknown;
}

/** Everything that a run can do to a cluster. */
export type Action =
  | { kind: 'delete'; item: Item; withoutGrace?: boolean; ifUnchanged?: boolean }
  | { kind: 'remove-finalizer'; item: Item; finalizer: string; repair?: object }
  | { kind: 'finalize'; item: Item; finalizer: string }
  | { kind: 'nudge'; item: Item }
  | { kind: 'unblock-owner'; item: Item; owner: string }
  | { kind: 'exempt'; gate: Gate; cover: Cover; confirm?: Write }
  | { kind: 'borrow-api'; item: Item }
  | { kind: 'edit-crd'; item: Item; edits: CrdEdit[]; confirm?: Write }
  | { kind: 'recreate'; ref: Ref; manifest: Manifest }
  /** `contains`: the key is a Namespace's or a CRD's, and must have nothing left under it. */
  | { kind: 'delete-key'; ref: Ref; key: string; revision: string; contains?: 'namespace' | 'type' }
  | HookAction
  | { kind: 'clean-hook'; ref: Ref; existing?: Item }
  | { kind: 'set-status'; item: Item; status: ReleaseStatus };

export interface HookAction {
  kind: 'run-hook';
  ref: Ref;
  manifest: Manifest;
  digest: string;
  /** The release record that remembers that the hook passed. */
  record: Item;
  /** An object of the hook's name that is to be awaited or replaced. */
  existing?: { item: Item; replace: boolean };
  deleteOnFailure: boolean;
  /** The request that goes on without hooks. */
  without: string[];
}

export type ActionOf<K extends Action['kind']> = Extract<Action, { kind: K }>;

/** The object that an action is about. */
export const subjectOf = (action: Action): Ref | Item =>
  'item' in action ? action.item : 'gate' in action ? action.gate.item : action.ref;

/** The existing objects that an action changes. */
export function changedBy(action: Action): Item[] {
  if (action.kind === 'run-hook') return [action.record, ...(action.existing ? [action.existing.item] : [])];
  if (action.kind === 'clean-hook') return action.existing ? [action.existing] : [];
  const subject = subjectOf(action);
  return 'uid' in subject ? [subject] : [];
}
