import type { Item, Ref, ResourceType } from './objects.ts';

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
