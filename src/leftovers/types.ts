import { z } from 'zod';
import { type Ref, refKey } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import type { Gaps } from '../kube/reading.ts';
import { KEPT } from '../syntax/leftovers.ts';
import { Advice, StoredText } from '../syntax/stored-text.ts';
import { type Text, t } from '../text/text.ts';

/** What a later look needs, to find the same thing again. All of it is cluster text. */
const LeftoverDetails = z.object({
  uid: z.string().optional(),
  /** The UID of the claim that a volume had. */
  claim: z.string().optional(),
  /** The volume whose disk it is. */
  volume: z.string().optional(),
  handle: z.string().optional(),
  size: z.string().optional(),
  /** The objects that stay, such as those that a Helm release has outside its namespace. */
  objects: z
    .array(
      z.object({ type: z.string(), name: z.string(), namespace: z.string().optional(), uid: z.string().optional() }),
    )
    .optional(),
});
export type LeftoverDetails = z.infer<typeof LeftoverDetails>;

export const Leftover = Advice.extend({
  /** Stays the same across plans, so that a checklist holds each leftover once. Cluster text. */
  key: z.string(),
  /** Someone has to act, and the incident stays open until they have. Otherwise it is for information. */
  followUp: z.boolean(),
  /** `high`: it blocks others now. `low`: it only wants tidying. Anything else may cost money or data. */
  urgency: z.enum(['high', 'low']).optional(),
  /** Those with the same `shared` sentence are shown as one, under which `own` tells each apart. */
  alike: z.object({ shared: StoredText, own: StoredText.optional() }).optional(),
  details: LeftoverDetails.optional(),
});
export type Leftover = z.infer<typeof Leftover>;

/** Begins the key of a volume that a run left to its provisioner. */
export const RECLAIM = 'reclaim';

/** Begins the key of an object of any type that a deletion was expected to take, and did not. */
export const OBJECT = 'object';

/** Begins the key of a claim that has outlived its StatefulSet. */
export const CLAIM = 'claim';

/** The key of a volume or snapshot content that `--keep-data` has kept. */
export const keptKey = (ref: Ref): string => `${KEPT} ${refKey(ref)}`;

export const isReclaim = ({ key }: Leftover): boolean => key.startsWith(`${RECLAIM} `);

/** For plans and reports. A volume that was left to its provisioner is a leftover only if a later check finds it. */
export const reportable = (leftovers: Leftover[]): Leftover[] => leftovers.filter((leftover) => !isReclaim(leftover));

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

/** How an object that a deletion left behind stands now. */
export interface Recheck {
  standing: 'gone' | 'in-use' | 'unused' | 'kept' | 'shared' | 'unknown';
  note?: Text;
  /** Of what was kept: the deletion never took its claim, so putting its policy back destroys nothing. */
  isClaimed?: boolean;
  /** The object, if it is one and is still there. */
  found?: Found;
}

/** What could not be read is never gone, and never unused. */
export function unchecked({ unreadable, corrupt }: Gaps): Recheck {
  const why = unreadable[0]?.message ?? corrupt[0]?.message ?? '';
  return { standing: 'unknown', note: t`It could not be checked: ${why}` };
}
