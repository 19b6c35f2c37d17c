import type { Graph } from '../graph/graph.ts';
import type { Item, Manifest } from '../kubernetes/objects.ts';
import type { Admission } from './admission.ts';
import type { Catalogue } from './catalogue.ts';
import type { History } from './chain.ts';
import type { Controller } from './controller.ts';
import type { Plan } from './plan.ts';
import type { Scope } from './scope.ts';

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
  /** What held objects say is wrong with them, by UID. */
  complaints: Map<string, string[]>;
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

export interface UnavailableApi {
  item: Item;
  service: string;
  /** Its Service does not exist. */
  dead: boolean;
  message: string;
}
