import { z } from 'zod';
import { type Item, type Ref, typeName } from '../kube/objects.ts';
import { Interception } from '../kube/refusals.ts';
import type { KindInCluster } from './leftovers.ts';
import type { FlagName } from './table.ts';
import { PLAN_ID } from './values.ts';

/** An object that a plan said would go with its target. */
const Expected = z.object({
  type: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  /** The UID of the object that takes it along. */
  under: z.string().optional(),
  /** Kubernetes deletes it with that object, although it has no owner reference. */
  attached: z.boolean().optional(),
});
export type Expected = z.infer<typeof Expected>;

/** What an earlier inspection or run knew, and a fresh one could not find out. */
const remembered = {
  /** Members that have dependents. Once one has gone, nothing else leads to those. */
  owners: z
    .array(
      z.object({
        type: z.string(),
        name: z.string(),
        namespace: z.string().optional(),
        uid: z.string(),
        /** Only an untrusted record says that it was the target's. */
        unproven: z.boolean().optional(),
      }),
    )
    .optional(),
  /** What goes with it and is not waited for. It is looked for once the target has gone. */
  expected: z.array(Expected).optional(),
  /** UIDs of objects on which an approved step met a server error that no cause explains. */
  failed: z.array(z.string()).optional(),
  /** Writes that admission refused for real, which no dry run need show. */
  refused: z.array(z.object({ verb: z.string(), type: z.string(), by: Interception, message: z.string() })).optional(),
  /** UIDs of objects that etcd refused as too large. */
  oversized: z.array(z.string()).optional(),
  /** Its API groups that an APIService serves. Removing the APIService only hides their objects. */
  aggregated: z.array(z.string()).optional(),
  /** Its Services, as `namespace/name`, whose webhooks and APIServices go with it. Those can outlive the Service. */
  services: z.array(z.string()).optional(),
  /** For how many milliseconds the data that it would destroy is kept. The rules said so when it was planned. */
  keepData: z.number().optional(),
  /** When its teardown was first planned, in epoch milliseconds. What is younger has been created again. */
  plannedAt: z.number().optional(),
  /** The controllers that were alive and that the plan removes, each as its finalizer and type. */
  controllers: z.array(z.string()).optional(),
};

export const Memory = z.object(remembered);
export type Memory = z.infer<typeof Memory>;

/**
 * It was chosen as an unused leftover, and stays if it is one no longer. `claim` is the UID of a volume's last, and
 * `found` says that no run has recorded it.
 */
const unused = z.object({ claim: z.string().optional(), found: z.boolean().optional() }).optional();

/** A Helm release, with the flags that shape its plan. */
export const ReleaseTarget = z.object({
  kind: z.literal('release'),
  name: z.string(),
  namespace: z.string(),
  noHooks: z.boolean(),
  keepHistory: z.boolean(),
  unlock: z.boolean(),
  tillerNamespace: z.string().optional(),
  /** It goes with its namespace, a preview. Outside that, it takes only what serves nothing else. */
  ofPreview: z.boolean().optional(),
  unused,
  /** The UIDs of its records when it was planned. A later install of the name has none of them. */
  records: z.array(z.string()).optional(),
  ...remembered,
});
export type ReleaseTarget = z.infer<typeof ReleaseTarget>;

/** A release as it is asked for without any flag. */
export const plainRelease = (name: string, namespace: string): ReleaseTarget => ({
  kind: 'release',
  name,
  namespace,
  noHooks: false,
  keepHistory: false,
  unlock: false,
});

/** What a deletion took. `name` is the id of any of its runs, and `namespace` takes one namespace out of many. */
export const RestoreTarget = z.object({
  kind: z.literal('restore'),
  name: z.string(),
  namespace: z.string().optional(),
  ...remembered,
});
/** With `file`, the name is a path. The schema leaves that out, so that nothing read from GitHub can name a file. */
export type RestoreTarget = z.infer<typeof RestoreTarget> & { file?: boolean };

/** One backup in the cluster, to be deleted. `name` is the id of the run that saved it. */
export const PurgeTarget = z.object({
  kind: z.literal('backup'),
  name: z.string(),
  namespace: z.string().optional(),
  purge: z.literal(true),
  ...remembered,
});
export type PurgeTarget = z.infer<typeof PurgeTarget>;

/** Objects that a person asked for, with the type as they spelled it. */
export type ObjectRequest =
  | { kind: 'named'; type: string; names: string[]; namespace?: string }
  /** `--all` (no selector) or `-l`: whatever of that type is already being deleted, or is `olderThan` a duration. */
  | { kind: 'selected'; type: string; selector?: string; olderThan?: string; namespace?: string };

/** One object, pinned by UID so that a later one of the same name is never mistaken for it. */
export const ObjectTarget = z.object({
  kind: z.literal('object'),
  /** `plural` or `plural.group`. */
  type: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
  /** Absent when the object was already gone and only its leftovers are the target. */
  uid: z.string().optional(),
  unused,
  ...remembered,
});
export type ObjectTarget = z.infer<typeof ObjectTarget>;

export const Target = z.discriminatedUnion('kind', [ObjectTarget, ReleaseTarget, RestoreTarget, PurgeTarget]);
export type Target = ObjectTarget | ReleaseTarget | RestoreTarget | PurgeTarget;

/** Named afresh, a leftover or a preview's release would be taken without the conditions that it was chosen on. */
export const isConditional = (target: Target): boolean =>
  ('unused' in target && !!target.unused) || (target.kind === 'release' && !!target.ofPreview);

/** A target of a kind that has a word of its own in commands. It is asked for as it is. */
export type WordedTarget = Exclude<Target, ObjectTarget>;
/** The same as it is typed, where the cluster may have to supply the namespace. */
export type Unplaced<T> = T extends unknown ? Omit<T, 'namespace'> & { namespace?: string } : never;
/** `leftovers KIND`. It stands for objects and releases, so no plan stores it. */
export type LeftoversRequest = { kind: 'leftovers'; names: KindInCluster[]; found?: true; namespace?: undefined };
export type TargetRequest = ObjectRequest | LeftoversRequest | Unplaced<WordedTarget>;

/** How each of those kinds is written, such as `helm NAME -n NS --no-hooks`, and which field each flag sets. */
export const spellings: Record<WordedTarget['kind'], Spelling> = {
  release: {
    word: 'helm',
    noun: 'release',
    name: /^[a-z0-9]([\w.-]{0,51}[a-z0-9])?$/i,
    needsNamespace: true,
    findsNamespace: 'tiller-namespace',
    flags: { tillerNamespace: 'tiller-namespace', noHooks: 'no-hooks', keepHistory: 'keep-history', unlock: 'unlock' },
  },
  // Velero has a type of this name.
  restore: {
    word: 'restore',
    noun: 'restore',
    name: PLAN_ID,
    needsNamespace: false,
    flags: {},
    sharedWord: true,
  },
  // So has it of this one, and so have database operators.
  backup: {
    word: 'backup',
    noun: 'backup',
    name: PLAN_ID,
    needsNamespace: false,
    flags: { purge: 'purge' },
    onlyWith: 'purge',
  },
};

export interface Spelling {
  word: string;
  noun: string;
  name: RegExp;
  needsNamespace: boolean;
  /** With this flag the namespace may be left out. */
  findsNamespace?: FlagName;
  flags: Record<string, string>;
  /** A type can have the same word. Names of any other shape are then that type's. */
  sharedWord?: boolean;
  /** Without this flag, the word is a type's. */
  onlyWith?: FlagName;
}

export const targetOf = (ref: Ref | Item): ObjectTarget => ({
  kind: 'object',
  type: typeName(ref.type),
  name: ref.name,
  namespace: ref.namespace,
  uid: 'uid' in ref ? ref.uid : undefined,
});

export const targetsIn = ({ targets }: { targets: { target: Target }[] }): Target[] =>
  targets.map(({ target }) => target);
