import type { Manifest } from '../kubernetes/objects.ts';

/**
 * Why a manifest was saved. `deleted`: it was part of the deletion. `in-the-way`: a step may have deleted it, though it
 * was not the target's. `changed`: a step only edited it.
 */
export type Why = 'deleted' | 'in-the-way' | 'changed';

/** One line of a backup: a manifest, or a raw etcd value in base64. The first backups did not record `why`. */
export type Entry = { object: Manifest; why?: Why } | { key: string; revision: string; value: string };

export const identityOf = (entry: Entry | { key: string; revision: string }): string =>
  'object' in entry ? (entry.object.metadata.uid ?? '') : `${entry.key}@${entry.revision}`;

/** Where `--backup-to` saves. One value serves all the rounds of an `apply`. */
export interface BackupFile {
  /** Absolute. */
  path: string;
  /** The identities that earlier rounds saved. Those are the originals, so they are not saved again. */
  saved: Set<string>;
}

export const GZIP = { level: 3 };
