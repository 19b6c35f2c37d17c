import type { Admission } from './admission.ts';
import { isNamespaceTarget, Namespaces } from './builtins.ts';
import type { Catalogue } from './catalogue.ts';
import type { Controller } from './controller.ts';
import type { Pruning } from './gitops.ts';
import { type Item, is, type Manifest } from './objects.ts';
import type { Plan } from './plan.ts';
import type { CorruptValue, Reading, Unreadable } from './reading.ts';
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
  /** What still uses each object that a guard holds, by `guardKey`. */
  guards: Map<string, Reading>;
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
  unreadable: Gap[];
  /** Values in etcd that the API server cannot decode. */
  corrupt: CorruptValue[];
  /** Instances that only etcd shows, because their CRD is gone. */
  hidden: { type: string; keys: string[] }[];
  /** Live objects that keep a claim or volume in use, by the UID of what they use. */
  users: Map<string, Item[]>;
  /** Objects outside the target that point into it and will outlive it. */
  pointers: Item[];
  /** UIDs of objects in `kube-system` that are the target's own, and so not protected for being there. */
  ownInKubeSystem: string[];
  /** What will create the target again. */
  recreator?: Recreator;
  release?: Release;
  releases: NamespaceRelease[];
}

export interface Member {
  item: Item;
  /**
   * The target is not gone until these are:
   * - `target`: deleted by name. `record`: a Helm release's.
   * - `content` of a namespace or CRD, and a `dependent` of an owner: deleted by Kubernetes.
   * - `holder`: keeps a claim or volume from going.
   *
   * These are shown, backed up and protected, but not waited for:
   * - `reclaimed`: a volume or snapshot content whose data goes with its claim or snapshot.
   * - `pruned` by Argo CD or Flux, and `attached` to what goes: a Node's pods, an account's tokens, a Service's Endpoints.
   * - `displaced`: a step may delete it, though it is not the target's. An APIService or an old hook, say.
   */
  role: 'target' | 'record' | 'content' | 'dependent' | 'holder' | 'reclaimed' | 'pruned' | 'attached' | 'displaced';
  parent?: Member;
  scope: Scope;
  /** Its manifest, when only etcd can show it. */
  stored?: Manifest;
  /** What an Argo CD or Flux object prunes when it is deleted. */
  prunes?: Pruning;
  /** The webhook configurations and APIServices that call a Service. */
  callers?: Item[];
}

const awaitedRoles = new Set<Member['role']>(['target', 'record', 'content', 'dependent', 'holder']);
export const mustGo = (member: Member): boolean => awaitedRoles.has(member.role);

/** Whether the target waits for a namespace, which in turn waits for every API to be discoverable. */
export const holdsNamespace = ({ target, members, successor }: Scope): boolean =>
  members.some(
    (member) => mustGo(member) && (is(member.item, Namespaces) || (isNamespaceTarget(target) && !successor)),
  );

export const lineage = (member: Member): Member[] => [member, ...(member.parent ? lineage(member.parent) : [])];

export interface Gap extends Unreadable {
  /**
   * What the read was for. `content`: objects that the target waits for. `effects`: whatever else its deletion sets
   * off. `report`: what it leaves behind.
   */
  affects: 'content' | 'effects' | 'report';
}

/** Kubernetes cannot collect what the server can serve to nobody, so such a type matters only if it is waited for. */
export const leavesUnknown = ({ affects, reason }: Gap): boolean =>
  affects === 'content' || (affects === 'effects' && !['unavailable', 'conversion', 'unserved'].includes(reason));

/** Whether the target may have content that could not be seen. */
export const hasUnseenContent = ({ unreadable }: Scope): boolean =>
  unreadable.some(({ affects }) => affects === 'content');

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
