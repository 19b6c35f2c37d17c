import { uniqueBy } from '../../collections.ts';
import type { Verdict } from '../../controllers/types.ts';
import type { Ref } from '../../kube/objects.ts';
import type { Unreadable } from '../../kube/reading.ts';
import type { Leftover } from '../../leftovers/types.ts';
import type { Consent } from '../../syntax/consent.ts';
import type { Advice } from '../../syntax/stored-text.ts';
import type { ObjectTarget, Target } from '../../syntax/target.ts';
import type { Text } from '../../text/text.ts';

/** Everything a person is shown before approving. It holds no manifests and nothing executable. */
export interface Plan {
  cluster: { name: string; uid: string; version: string };
  /** The cluster's time at the inspection, as ISO 8601. */
  at: string;
  targets: TargetStatus[];
  /** What beginning a deletion, or overriding a safeguard, destroys. Shown before anything else. */
  cautions: Text[];
  /** Those of the cautions that say more than `impact` and the steps do. */
  caveats?: Text[];
  /** A target cannot finish until a person acts, whatever is approved. */
  isBlocked?: boolean;
  /** The fingerprint of each loss of data or service that the steps set off. */
  effects: string[];
  impact: Impact;
  /** Where the steps and their effects land. */
  reach: Reach;
  causes: Cause[];
  steps: Step[];
  /** What Kubernetes or a controller still has to do after the steps. Each reads on from "wait for". */
  waits: Text[];
  /** Why a target gets no steps, whatever the flags. */
  refusals: Text[];
  leftovers: Leftover[];
  /** Limits of this inspection, and other things worth knowing. */
  notes: Text[];
  inventory: Inventory;
  /** The reads for its targets that failed. `namespace` is known only of one that was forbidden there. */
  unread: (Pick<Unreadable, 'type' | 'reason'> & { namespace?: string })[];
  /** It was made with too few rights to see everything. It shows the steps that seem to be needed, and cannot run. */
  provisional?: boolean;
}

/** What the steps set off, by name. */
export interface Impact {
  /** Otherwise something could not be read or a target is refused, and an empty list proves nothing. */
  complete: boolean;
  objects: ObjectName[];
  /** Volumes and snapshot contents whose data is destroyed. */
  data: (DataName & { isPossible?: boolean })[];
  /** Those that are kept instead, each until a time in ISO 8601. */
  kept: (DataName & { until: string })[];
  pods: ObjectName[];
  loadBalancers: ObjectName[];
  /** Webhook configurations, APIServices and CRDs that lose their Service. */
  callers: ObjectName[];
  breaks: { object: ObjectName; loses: 'controller' | 'driver' | 'data'; sure: boolean }[];
  elsewhere: {
    kind: 'unknown' | 'deletes' | 'prunes';
    object: ObjectName;
    finalizer: string;
    what?: Text;
    identifiers?: Text;
    cluster?: string;
    release?: string;
    objects?: ObjectName[];
  }[];
}

export interface Reach {
  /** A volume counts as in the namespace of its claim. */
  namespaces: string[];
  /** What belongs to no namespace of this cluster, or is not known to. Each reads on from "it reaches". */
  outside: Text[];
}

/**
 * `stranded`: it is gone and things of it remain. `replaced`: it is gone and a new one has its name. `unlocked`: what
 * `--unlock` asked for is the case. A restore is `missing` something, or `restored`.
 */
export const targetStates = [
  'live',
  'deleting',
  'stranded',
  'replaced',
  'gone',
  'unlocked',
  'missing',
  'restored',
] as const;
export type TargetState = (typeof targetStates)[number];

export interface TargetStatus {
  target: Target;
  /** Such as "namespace `payments`". */
  title: Text;
  state: TargetState;
  /** When its deletion was asked for. */
  since?: string;
  /** What could not be read, so that its absence is not proved. */
  unverified: string[];
  /** The dependents that are all that is left of it. A new request has to name those, since its own name finds nothing. */
  orphans?: ObjectTarget[];
  /** Of a target that has gone: names what was expected to go with it, and is still there. */
  survivors?: Text;
}

export const isOver = (state: TargetState) =>
  state === 'gone' || state === 'replaced' || state === 'unlocked' || state === 'restored';

export const isVerified = ({ state, unverified }: TargetStatus): boolean => isOver(state) && !unverified.length;

/** The words for labels and JSON. docs/causes.md describes each. */
export const causeKinds = [
  'finalizer',
  'webhook',
  'policy',
  'apiservice',
  'conversion',
  'schema',
  'built-in',
  'claim',
  'volume',
  'cycle',
  'node',
  'grace-period',
  'namespace-controller',
  'stranded',
  'unserved',
  'etcd',
  'helm',
  'hook',
  'comes-back',
  'live',
  'unreadable',
  'too-large',
  'in-progress',
  'unknown',
  'oversized',
  'step-failed',
] as const;
export type CauseKind = (typeof causeKinds)[number];

export interface Cause {
  kind: CauseKind;
  /** The root cause's identity across plans, such as `finalizer example.com/drain`. Cluster text. */
  key: string;
  summary: Text;
  evidence: Text[];
  /** For a finalizer: whether its controller is there, and the workloads that are taken for it. */
  controller?: { finalizer: string; verdict: Verdict; workloads: ObjectName[] };
  /** A fix that is the user's to make, and better than any step. */
  advice?: Advice;
  /** Following the advice lets the controller finish, so that nothing has to be forced. */
  hasCure?: boolean;
  /** Indexes into the plan's targets. */
  targets: number[];
}

/** One finalizer can have a controller in each namespace, and no verdict speaks for those that differ. */
export function sharedController(causes: Pick<Cause, 'controller'>[]): Cause['controller'] {
  const controllers = causes.flatMap(({ controller }) => controller ?? []);
  const [first] = controllers;
  if (!first || controllers.some(({ verdict }) => verdict !== first.verdict)) return undefined;
  const workloads = controllers.flatMap((controller) => controller.workloads);
  return { ...first, workloads: uniqueBy(workloads, (workload) => JSON.stringify(workload)) };
}

/** One action on like objects: the unit that people read and `--skip`. */
export interface Step {
  number: number;
  summary: Text;
  /** Empty when the step is routine. */
  needs: Consent[];
  /** Steps without which this one is left out. */
  after: number[];
  /** It takes something from a controller that may be at work. */
  overridesController?: boolean;
  /** The cleanups that it skips, each with what that leaves outside the cluster if that is known. */
  skips?: { leak?: Text; of: Ref }[];
  /** What the first screen says of it, where its effects do not tell. */
  risk?: Text;
  /** The targets can finish without it. */
  optional?: boolean;
  /** One entry for each object. A fingerprint stands for the action, cluster, object UID and argument. */
  changes: { fingerprint: string; action: string; object: ObjectName }[];
}

export interface ObjectName {
  kind: string;
  name: string;
  namespace?: string;
}

export const objectName = ({ type, name, namespace }: Ref): ObjectName => ({ kind: type.kind, name, namespace });

/** A volume or snapshot content, with the claim or snapshot that people know it by. */
export interface DataName extends ObjectName {
  claim?: ObjectName;
  size?: string;
}

export interface Inventory {
  tree: TreeNode[];
  resources: { kind: string; namespace?: string; names: string[] }[];
  finalizers: { name: string; kind: string; count: number; controller: Text; verdicts: Verdict[] }[];
  releases: Text[];
  /** Always present: usually one line that says no etcd step is needed. */
  etcd: Advice[];
}

/** What holds what, with like objects grouped. Labels are cluster text. */
export interface TreeNode {
  label: string;
  children: TreeNode[];
}
