import type { Item, Ref } from '../kubernetes/objects.ts';
import type { Member, Write } from './scope.ts';

/** A webhook or an admission policy. */
export interface Interceptor {
  /** The object that configures it. */
  item: Item;
  name: string;
  kind: 'webhook' | 'policy';
  /** Its place among the configuration's webhooks. */
  index: number;
  /** Its Service as `namespace/name`, or its URL's host. */
  backend?: string;
  /** It fails before any match condition is looked at. `item` is then the policy or binding whose parameters are gone. */
  unconfigured?: boolean;
}

export interface Block {
  interceptor: Interceptor;
  /** `slow`: it fails open, but only after its timeout. `re-adds` and `spoils` are suspected of any matching mutator. */
  failure: 'dead' | 'unreachable' | 'slow' | 'denies' | 'unconfigured' | 're-adds' | 'spoils';
  message?: string;
  writes: Write[];
}

export interface Admission {
  blocks: Block[];
  /** Objects that fail their CRD's schema, with a patch that mends them if one was found. */
  invalid: { member: Member; fields: string[]; repair?: object; crd?: Item }[];
  /** Objects that a dead conversion webhook keeps from being read as usual, or from being written at all. */
  unconverted: { member: Member; writable: boolean; crd?: Item }[];
  /** Why dry runs could not be made. */
  notProbed?: string;
  /** Configuration that could not be listed. */
  unread: string[];
  /** Configurations that carry another run's exemption. */
  onLoan: Item[];
}

/** The requests that an exemption lets past. */
export interface Cover {
  /** Updates and deletions by anyone, of whatever is in these namespaces, has these UIDs or is of these types. */
  namespaces: string[];
  uids: string[];
  types: { group: string; resource: string }[];
  /** Objects that the run creates. Only unstick's own identity may create them. */
  named: Ref[];
  /** unstick's own lock, backup and record. */
  home: boolean;
}
