import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { z } from 'zod';
import { memoize } from '../../collections.ts';
import type { Item } from '../../kube/objects.ts';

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

/** A revision as it is kept in memory. A release can have hundreds, each with megabytes of nearly the same manifest. */
export type PackedRelease = Omit<StoredRelease, 'manifest'> & { packedManifest: Buffer };

/** Makes the function that packs the revisions of one release. They share each hook that has not changed. */
export function packer(): (stored: StoredRelease) => PackedRelease {
  const shared = memoize((text: string) => text);
  return ({ manifest, hooks, ...rest }) => ({
    ...rest,
    hooks: hooks.map((hook) => ({ ...hook, manifest: shared(hook.manifest) })),
    packedManifest: deflateRawSync(manifest, { level: 1 }),
  });
}

export const manifestOf = ({ packedManifest }: PackedRelease): string => inflateRawSync(packedManifest).toString();

export type ReleaseStatus =
  | 'unknown'
  | 'deployed'
  | 'uninstalled'
  | 'superseded'
  | 'failed'
  | 'uninstalling'
  | 'pending-install'
  | 'pending-upgrade'
  | 'pending-rollback';

/** Helm began to install, upgrade or roll back, and refuses another operation until that ends. */
export const isPendingStatus = (status?: ReleaseStatus): boolean => !!status?.startsWith('pending');

export const isUninstallStatus = (status?: ReleaseStatus): boolean => !!status?.startsWith('uninstall');

/** One stored revision. */
export interface Revision {
  item: Item;
  tiller: boolean;
  number: number;
  /** From the body, or from the label when the body is undecodable. */
  status: ReleaseStatus;
  /** When it got that status. */
  changedAt: number;
  undecodable?: string;
}
