import type { Admission } from './admission.ts';
import type { Catalogue } from './catalogue.ts';
import type { Item, Manifest, Ref, ResourceType } from './objects.ts';
import type { Plan } from './plan.ts';
import type { NamespaceRelease, Release } from './release.ts';
import type { Target } from './target.ts';

/** All that planning may know about a cluster. */
export interface Snapshot {
  cluster: Plan['cluster'];
  /** By the cluster's clock. */
  now: number;
  scopes: Scope[];
  namespaces: Map<string, Item>;
  /** Whole objects by UID, for the few whose spec or status matters. Never a Secret or ConfigMap. */
  bodies: Map<string, Manifest>;
  /** What held objects say is wrong with them, by UID. */
  complaints: Map<string, string[]>;
  /** By `controllerKey`. */
  controllers: Map<string, Controller>;
  catalogue: Catalogue;
  admission: Admission;
  apiServices: UnavailableApi[];
  /** The nodes of pods that are being deleted. One that could not be read is absent. */
  nodes: Map<string, 'ready' | 'unreachable' | 'missing'>;
  etcd: { state: 'absent' | 'verified' } | { state: 'failed'; reason: string };
  etcdPrefix: string;
}

/** One target and everything that goes with it. */
export interface Scope {
  index: number;
  target: Target;
  /** The target object's Kind, if the cluster serves its type. */
  kind?: string;
  /** The target object itself, if it is still there. */
  root?: Item;
  /** A later object that has the target's name. */
  successor?: Item;
  /** When the target's deletion was asked for; 0 if that is unknown and long ago. */
  since?: number;
  members: Member[];
  unreadable: Unreadable[];
  /** Values in etcd that the API server cannot decode. */
  corrupt: CorruptValue[];
  /** Instances that only etcd shows, because their CRD is gone. */
  hidden: { type: string; keys: string[] }[];
  /** Live objects that keep a claim or volume in use, by the UID of what they use. */
  users: Map<string, Item[]>;
  /** Objects outside the target that point into it and will outlive it. */
  pointers: Item[];
  /** What will create the target again. */
  recreator?: Recreator;
  release?: Release;
  releases: NamespaceRelease[];
}

export interface Member {
  item: Item;
  /**
   * `target`: deleted by name. `content` of a namespace or CRD, and a `dependent` of an owner: deleted by Kubernetes.
   * `holder`: keeps a claim or volume from going. `record`: a Helm release's. A `volume` to be reclaimed and what a
   * GitOps object `managed` are destroyed by others later: they are backed up and protected, but not waited for.
   */
  role: 'target' | 'content' | 'dependent' | 'holder' | 'record' | 'volume' | 'managed';
  parent?: Member;
  scope: Scope;
  /** Its manifest, when only etcd can show it. */
  stored?: Manifest;
}

export const mustGo = (member: Member): boolean => member.role !== 'volume' && member.role !== 'managed';

export const lineage = (member: Member): Member[] => [member, ...(member.parent ? lineage(member.parent) : [])];

export interface Unreadable {
  /** `plural.group`, or a whole `group/version`. */
  type: string;
  reason: 'forbidden' | 'unavailable' | 'unserved' | 'conversion' | 'storage' | 'error';
  message: string;
  /** The type may hold content of the target. Otherwise it was only searched for dependents. */
  content: boolean;
  listed?: { type: ResourceType; namespace?: string };
  /** The CRD of a type that serves no version. */
  crd?: Item;
}

export interface CorruptValue {
  ref: Ref;
  key: string;
  /** Known only with etcd access. */
  revision?: string;
  message: string;
}

export interface Recreator {
  item: Item;
  by: 'owner' | 'Argo CD' | 'Flux';
}

export interface UnavailableApi {
  item: Item;
  service: string;
  /** Its Service does not exist. */
  dead: boolean;
  message: string;
}

export const controllerKey = (finalizer: string, { group, resource }: ResourceType): string =>
  `${finalizer} ${resource}.${group}`;

/** The signs of whatever is meant to clear one finalizer from one type. */
export interface Controller {
  workloads: Workload[];
  leases: Ref[];
  /** Users, as opposed to ServiceAccounts, that have a controller's rights on the type. */
  outsiders: string[];
  /** Roles written for the type. */
  roles: Ref[];
  /** Evidence that could not be read. */
  unread: string[];
  /** Everything of the type in the cluster that waits for this finalizer. */
  waiting: Item[];
}

export interface Workload extends Ref {
  account: string;
  tiedBy: 'RBAC' | 'name';
  wanted: number;
  ready: number;
  /** Why its pods do not run, such as `CrashLoopBackOff`. */
  trouble?: string;
  /** The namespaces in which it may change the type; `*` for all. */
  mayWriteIn: string[];
}
