import { isCustom } from '../kube/builtins.ts';
import type { Item, Ref, ResourceType } from '../kube/objects.ts';

export const controllerKey = (finalizer: string, { group, resource }: ResourceType): string =>
  `${finalizer} ${resource}.${group}`;

/** The states of a controller whose workload is known, from the most alive to the least. */
export const WORKLOAD_STATES = ['running', 'without permission', 'failing', 'scaled to zero'] as const;
export const VERDICTS = [...WORKLOAD_STATES, 'not visible', 'gone'] as const;
export type Verdict = (typeof VERDICTS)[number];

/** What the cluster shows of whatever is meant to clear one finalizer from one type. src/controllers/README.md explains it. */
export interface Controller {
  candidates: Candidate[];
  /** Users and groups that have a controller's rights on the type. */
  outsiders: { name: string; role: Ref; mayWriteIn: string[] }[];
  /** Leases that are named after the controller, and that no candidate holds. */
  leases: Lease[];
  /** Roles that were written for the controller, and are bound to nobody. */
  unboundRoles: Ref[];
  /** The field managers that added the finalizer, less clients such as kubectl. */
  managers: string[];
  /** A recent write to an object that was already being deleted. */
  lastWrite?: { manager: string; at: number };
  /** Evidence that could not be read. */
  unread: string[];
  /** Everything of the type in the cluster that waits for this finalizer. Only read where advice needs it. */
  waiting?: Item[];
}

/** A workload that could be the controller, or a ServiceAccount that no workload runs as. */
export interface Candidate extends Access {
  account: Ref;
  workload?: Workload;
  /** A token's Secret or a CronJob, through which an account without a workload may still be in use. */
  usedBy?: Ref;
  /** The Lease that it holds, if that is named after the controller. */
  lease?: Lease;
  /** The role that lets it watch the type, if none lets it update that. */
  watchRole?: Ref;
  /** The storage drivers that it evidently serves. Only known where the held objects have one. */
  drivers?: string[];
  signs: Sign[];
}

/**
 * How closely a role is written for a type, from least to most. `general`: a wildcard, or a role such as `edit`.
 * `group`: all of the type's API group. `status`: the type's status or finalizers, which people are not given.
 */
export const RIGHTS = ['none', 'general', 'type', 'group', 'status'] as const;
export type Rights = (typeof RIGHTS)[number];

export interface Access {
  /** The closest rights that it has in any namespace, and the role that gives them. */
  rights: Rights;
  role?: Ref;
  /** The namespaces in which it may update the type; `*` for all. */
  mayWriteIn: string[];
}

export const atLeast = ({ rights }: Pick<Access, 'rights'>, least: Rights): boolean =>
  RIGHTS.indexOf(rights) >= RIGHTS.indexOf(least);

/** Only a custom type's role shows its controller. Many products have rights on the status of a Service. */
export const hasControllerRole = (access: Access, type: ResourceType): boolean =>
  isCustom(type) && atLeast(access, 'group');

export const mayWrite = ({ mayWriteIn }: Pick<Access, 'mayWriteIn'>, { namespace = '*' }: Ref): boolean =>
  mayWriteIn.includes('*') || mayWriteIn.includes(namespace);

/** One reason to take a candidate for the controller, or not to. The field manager is the one that added the finalizer. */
export type Sign =
  | 'delegate' // it runs a container that the catalogue says does the work in the operator's place
  | 'catalogued'
  | 'named for kind' // application-controller for Applications
  | 'field manager' // helm-controller for helm-controller
  | 'like field manager' // keda-operator for keda
  | 'wrote status'
  | 'serves driver' // the finalizer is a sidecar's or the driver's own
  | 'named in finalizer' // an add-on: a word that the finalizer has, and the type has not, is in its name or image
  | 'owns domain' // it manages custom types of the finalizer's domain
  | 'named as controller' // acme-operator for acme.io/cleanup
  | 'related' // a word of its name, its image or its other types is the product's
  // Against:
  | 'side job' // a webhook or a dashboard, say
  | 'maybe another'; // it has other work, or the field manager or the catalogue points to another workload

export interface Workload extends Ref {
  wanted: number;
  ready: number;
  /** Why its pods do not run, such as `CrashLoopBackOff`. */
  trouble?: string;
  /** The only namespaces that it is set to watch, with commas between them and `*` as a wildcard. */
  watches?: string;
  /** When the oldest of its pods was made. */
  startedAt?: number;
  /** Those that hold a Lease come first. */
  pods?: ControllerPod[];
}

export interface ControllerPod {
  item: Item;
  isScheduled: boolean;
  /** It holds a Lease that is being renewed. */
  isLeader?: boolean;
  /** One that `hasCrashed` is waiting to be started again, so its last log is the one that says why. */
  containers: { name: string; hasCrashed: boolean }[];
}

export interface Lease extends Ref {
  holder: string;
  renewedAt: number;
  fresh: boolean;
  /** It has the controller's own name, and not merely a word of it. */
  certain: boolean;
}
