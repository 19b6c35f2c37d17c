import { z } from 'zod';
import type { ReleaseStatus } from '../release.ts';

/** Counts a list before its items are checked, since checking a forged one could make millions of errors. */
export const few = <Item extends z.ZodType>(item: Item, most: number) =>
  z
    .custom((list) => Array.isArray(list) && list.length <= most)
    .pipe(z.array(item))
    .default([]);

export const StoredHook = z.object({
  name: z.string().default(''),
  manifest: z.string().default(''),
  events: few(z.string(), 50),
  weight: z.number().default(0),
  delete_policies: few(z.string(), 50),
});
export type StoredHook = z.infer<typeof StoredHook>;

/** What uninstalling needs of a record. The release's values are never read. */
export interface StoredRelease {
  /** Where it says that the release is installed. Tiller and Flux can keep records somewhere else. */
  namespace?: string;
  version: number;
  status: ReleaseStatus;
  changedAt: number;
  manifest: string;
  hooks: StoredHook[];
}
