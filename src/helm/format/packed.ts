import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { memoize } from '../../data/collections.ts';
import type { StoredRelease } from './stored.ts';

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
