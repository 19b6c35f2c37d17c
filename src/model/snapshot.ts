import type { Item, Manifest } from '../kubernetes/objects.ts';
import type { Admission } from './admission.ts';
import type { Catalogue } from './catalogue.ts';
import type { History, Wait } from './chain.ts';
import type { Controller } from './controller.ts';
import type { Plan } from './plan.ts';
import type { Reading } from './reading.ts';
import type { Scope } from './scope.ts';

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
  /** What still uses each object that a guard holds, by `guardKey`. */
  guards: Map<string, Reading>;
  /** Why a controller that may be at work has not released an object, by `guardKey`. */
  waits: Map<string, Wait>;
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

export interface UnavailableApi {
  item: Item;
  service: string;
  /** Its Service does not exist. */
  dead: boolean;
  message: string;
}
