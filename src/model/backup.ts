import type { Manifest } from '../kubernetes/objects.ts';

/** One line of a backup: a manifest, or a raw etcd value in base64. */
export type Entry = { object: Manifest } | { key: string; revision: string; value: string };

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
