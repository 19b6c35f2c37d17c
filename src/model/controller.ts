import type { Item, Ref, ResourceType } from '../kubernetes/objects.ts';

export const controllerKey = (finalizer: string, { group, resource }: ResourceType): string =>
  `${finalizer} ${resource}.${group}`;

/** The states of a controller whose workload is known, from the most alive to the least. */
export const WORKLOAD_STATES = ['running', 'without permission', 'failing', 'scaled to zero'] as const;
export const VERDICTS = [...WORKLOAD_STATES, 'not visible', 'gone'] as const;
export type Verdict = (typeof VERDICTS)[number];

/** What the cluster shows of whatever is meant to clear one finalizer from one type. docs/controllers.md explains it. */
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

export const mayWrite = ({ mayWriteIn }: Pick<Access, 'mayWriteIn'>, { namespace = '*' }: Ref): boolean =>
  mayWriteIn.includes('*') || mayWriteIn.includes(namespace);

/** One reason to take a candidate for the controller, or not to. The manager is the finalizer's field manager. */
export type Sign =
  | 'catalogued'
  | 'runs its delegate' // a container that the catalogue says does the work in the operator's place
  | 'is the manager' // helm-controller for helm-controller
  | 'much like the manager' // keda-operator for keda
  | 'part of the manager' // velero for velero-server
  | 'extends the manager' // keda-admission for keda
  | 'runs the manager' // its command, image or container has the manager's name
  | 'could run the manager' // the same, for a name that many programs have
  | 'wrote the status'
  | 'wrote the object'
  | 'holds the lease'
  | 'named for the kind' // application-controller for Applications
  | 'named for the product' // a word of the finalizer's domain, or of the API group
  | 'named for the part' // a second such word, or what follows the finalizer's slash
  | 'named as its controller' // such a word or the Kind, followed only by operator or controller
  | 'named as a controller'
  | 'image of the product'
  | 'writes related types' // in API groups that share a word with the finalizer
  | 'owns the domain' // it has a controller's rights on the API group that the finalizer is named after
  // Against:
  | 'not the manager'
  | 'named for the type alone' // while the finalizer is of another product's domain
  | 'side job' // a webhook or a dashboard, say
  | 'borrows its account' // which is named after something else
  | 'shares its account'
  | 'has other work' // and might do this as well
  | 'catalogued for other types'
  | 'another product'; // which rules it out

export interface Workload extends Ref {
  wanted: number;
  ready: number;
  /** Why its pods do not run, such as `CrashLoopBackOff`. */
  trouble?: string;
}

export interface Lease extends Ref {
  holder: string;
  renewedAt: number;
  fresh: boolean;
  /** It has the controller's own name, and not merely a word of it. */
  certain: boolean;
}
