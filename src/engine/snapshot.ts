import type { Catalogue } from '../controllers/catalogue/types.ts';
import type { Controller } from '../controllers/types.ts';
import type { Complaint, History } from '../controllers/waits/types.ts';
import type { Item, Manifest, Ref } from '../kube/objects.ts';
import { dig, digText } from '../text/json.ts';
import type { Graph } from './graph/graph.ts';
import type { Plan } from './plan/types.ts';
import type { Member, Scope, Write } from './scope.ts';

/** All that planning may know about a cluster. */
export interface Snapshot {
  cluster: Plan['cluster'];
  /** By the cluster's clock. */
  now: number;
  scopes: Scope[];
  graph: Graph;
  namespaces: Map<string, Item>;
  /** Whole objects by UID, for the few whose spec or status matters. Never a Secret or ConfigMap. */
  bodies: Map<string, Manifest>;
  /** The StorageClasses that tell their provisioner to archive or retain what it deletes. */
  sparingClasses?: Set<string>;
  /** What held objects say is wrong with them, by UID. */
  complaints: Map<string, Complaint[]>;
  /** By `controllerKey`. */
  controllers: Map<string, Controller>;
  catalogue: Catalogue;
  history: History;
  admission: Admission;
  apiServices: UnavailableApi[];
  /** The nodes of pods that are being deleted. One that could not be read is absent. */
  nodes: Map<string, 'ready' | 'unreachable' | 'missing'>;
  etcd: { state: 'absent' | 'verified' } | { state: 'failed'; reason: string };
  etcdPrefix: string;
  /** Plan past the reads that were forbidden, for a plan that is only shown. A run's own snapshots never have it. */
  provisional?: boolean;
  /** Somebody else makes these deletions, and not in the plan's order. */
  unordered?: boolean;
}

/** Whether a volume's provisioner may spare its data despite the policy. That changes a plan's words, and never its risk. */
export function mayBeSpared({ bodies, sparingClasses }: Snapshot, { uid }: Item): boolean {
  const spec = bodies.get(uid)?.spec;
  const isLeftToNfs = dig(spec, 'nfs') && dig(spec, 'persistentVolumeReclaimPolicy') === 'Delete';
  return !!(isLeftToNfs || sparingClasses?.has(digText(spec, 'storageClassName') ?? ''));
}

export interface UnavailableApi {
  item: Item;
  service: string;
  /** Its Service does not exist. */
  dead: boolean;
  message: string;
}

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

/** What `init --namespaces` lets these credentials change. */
export interface NamespaceLimit {
  patterns: string[];
  /** The namespace of each volume's or snapshot content's claim, by UID. */
  claimedIn: Map<string, string | undefined>;
}

export interface Admission {
  blocks: Block[];
  /** Objects that fail their CRD's schema, with a patch that mends them if one was found. */
  invalid: { member: Member; fields: string[]; repair?: object; crd?: Item }[];
  /** Objects that a dead conversion webhook keeps from being read as usual, or from being written at all. */
  unconverted: { member: Member; writable: boolean; crd?: Item }[];
  /** Why dry runs could not be made. */
  notProbed?: string;
  limit?: NamespaceLimit;
  /** Under a limit: why a dry run was refused for want of rights, by `writeKey`. */
  denied?: Map<string, string>;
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
