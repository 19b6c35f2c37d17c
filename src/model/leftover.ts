import { z } from 'zod';
import { type Text, t } from '../text/text.ts';
import type { Leftover, Plan } from './plan.ts';
import type { UnreadableRecord } from './unreadable-record.ts';

/** These are objects, which can be looked at again and deleted. */
export const kindsInCluster = ['volume', 'binding', 'webhook', 'apiservice', 'release', 'object'] as const;
export type KindInCluster = (typeof kindsInCluster)[number];

/** The words for commands and JSON. docs/leftovers.md has a row for each. */
export const leftoverKinds = [...kindsInCluster, 'disk', 'snapshot', 'cleanup', 'node', 'other'] as const;
export type LeftoverKind = (typeof leftoverKinds)[number];

export const isInCluster = (kind: string): kind is KindInCluster => kindsInCluster.some((one) => one === kind);

/** Begins the key of a volume that a run left to its provisioner. */
export const RECLAIM = 'reclaim';

/** Begins the key of an object of any type that a deletion was expected to take, and did not. */
export const OBJECT = 'object';

export const isReclaim = ({ key }: Leftover): boolean => key.startsWith(`${RECLAIM} `);

/** For plans and reports. A volume that was left to its provisioner is a leftover only if a later check finds it. */
export const toldOf = (leftovers: Leftover[]): Leftover[] => leftovers.filter((leftover) => !isReclaim(leftover));

export const IncidentLink = z.object({ number: z.number(), url: z.string() });
export type IncidentLink = z.infer<typeof IncidentLink>;

/** One thing that a deletion left behind, as it stands now. */
export interface ListedLeftover {
  /** Eight hex digits, for `--tick`. */
  id: string;
  kind: LeftoverKind;
  /** An object's name, a disk's handle, or whatever names a thing at its provider. Cluster text. */
  identifier: string;
  /**
   * `unused`: it is in the cluster, and its kind's command clears it. `shared`: it is there, and something else has
   * used it or may need it. `unknown`: it could not be read. `outside`: only a person can tell whether it is there.
   */
  state: 'unused' | 'shared' | 'unknown' | 'outside';
  /** Of a volume or disk, as a Kubernetes quantity. */
  size?: string;
  /** What the storage system calls a volume, disk or snapshot. */
  handle?: string;
  /** When it was left behind, as ISO 8601. */
  since: string;
  ageSeconds: number;
  /** The id of the plan whose run left it. */
  run: string;
  incident?: IncidentLink;
  /** The to-do, as the run gave it. */
  text: Text;
  commands: string[];
  /** What the check has to add. */
  note?: Text;
}

/** What deletions have left behind on one cluster, oldest first. */
export interface Leftovers {
  cluster: Plan['cluster'];
  at: string;
  leftovers: ListedLeftover[];
  /** What these runs left behind is missing from the list. */
  unreadable: UnreadableRecord[];
  /** For each kind with unused objects, the one request that deletes them all. `--since` does not narrow it. */
  clear: { kind: KindInCluster; count: number; command: Text }[];
}

/** What outlives the object of a retained volume. Its box is found by its text, which must not depend on the size. */
export function diskOf(volume: string, { handle, size }: { handle?: string; size?: string }): Leftover {
  const disk = handle ? t`The disk ${handle} of volume ${volume}` : t`The disk of volume ${volume}`;
  return {
    key: `disk ${volume} ${handle ?? ''}`,
    text: t`${disk} outlives that object, and may go on costing money. Unless another volume has it by now, delete it in the storage system, or decide to keep it.`,
    commands: [],
    followUp: true,
    details: { volume, handle, size },
  };
}
