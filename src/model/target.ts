import { z } from 'zod';

/** What an earlier inspection or run knew, and a fresh one could not find out. */
const remembered = {
  /** Members that have dependents. Once one has gone, nothing else leads to those. */
  owners: z
    .array(z.object({ type: z.string(), name: z.string(), namespace: z.string().optional(), uid: z.string() }))
    .optional(),
  /** UIDs of objects on which an approved step met a server error that no cause explains. */
  failed: z.array(z.string()).optional(),
  /** Its API groups that an APIService serves. Removing the APIService only hides their objects. */
  aggregated: z.array(z.string()).optional(),
};

/** A Helm release, with the flags that shape its plan. */
export const ReleaseTarget = z.object({
  kind: z.literal('release'),
  name: z.string(),
  namespace: z.string(),
  noHooks: z.boolean(),
  keepHistory: z.boolean(),
  unlock: z.boolean(),
  tillerNamespace: z.string().optional(),
  /** The UIDs of its records when it was planned. A later install of the name has none of them. */
  records: z.array(z.string()).optional(),
  ...remembered,
});
export type ReleaseTarget = z.infer<typeof ReleaseTarget>;

/** What a person asked for, with the type as they spelled it. */
export type TargetRequest =
  | { kind: 'named'; type: string; names: string[]; namespace?: string }
  /** `--all` (no selector) or `-l`: whatever of that type is already being deleted. */
  | { kind: 'selected'; type: string; selector?: string; namespace?: string }
  | ReleaseTarget;

/** One object, pinned by UID so that a later one of the same name is never mistaken for it. */
export const ObjectTarget = z.object({
  kind: z.literal('object'),
  /** `plural` or `plural.group`. */
  type: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
  /** Absent when the object was already gone and only its leftovers are the target. */
  uid: z.string().optional(),
  ...remembered,
});
export type ObjectTarget = z.infer<typeof ObjectTarget>;

export const Target = z.discriminatedUnion('kind', [ObjectTarget, ReleaseTarget]);
export type Target = z.infer<typeof Target>;

/** The words that ask for this target, such as `ns payments`. They also identify it across plans. */
export function targetWords(target: Target): string {
  const type = target.kind === 'release' ? 'helm' : target.type === 'namespaces' ? 'ns' : target.type;
  return `${type} ${target.name}${target.namespace ? ` -n ${target.namespace}` : ''}`;
}

/** `targetWords` with a release's flags: what to type to get the same plan again. */
export function requestWords(target: Target): string {
  if (target.kind === 'object') return targetWords(target);
  return [
    targetWords(target),
    target.tillerNamespace && `--tiller-namespace ${target.tillerNamespace}`,
    target.noHooks && '--no-hooks',
    target.keepHistory && '--keep-history',
    target.unlock && '--unlock',
  ]
    .filter(Boolean)
    .join(' ');
}
