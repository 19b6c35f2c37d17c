import type { Cluster } from '../inspect/cluster.ts';
import type { Kube } from '../kube/client.ts';
import type { Text } from '../model/text.ts';
import type { Loan } from './loans.ts';

/** What one attempt's actions share. */
export interface Session {
  cluster: Cluster;
  /** Stops when the run is stopped, and rides out an API server's restart. */
  kube: Kube;
  signal: AbortSignal;
  plan: string;
  attempt: string;
  /** Epoch milliseconds. */
  deadline: number;
  /** What has to be put back, in the order it was borrowed. */
  loans: Loan[];
  /** When a webhook was last exempted or deleted. Other API servers may take a moment to notice. */
  liftedAt: number;
  /** Who the API server takes us for, once an exemption has needed to know. */
  username?: string;
  /** Waits without holding the lock. */
  idle<T>(activity: Text, wait: () => Promise<T>): Promise<T>;
}

/**
 * `unneeded`: the object had gone, or was already as wanted. `reinspect`: changed, so that the snapshot no longer holds.
 * `postponed`: worth another try later.
 */
export type Effect = 'changed' | 'unneeded' | 'reinspect' | 'postponed';
