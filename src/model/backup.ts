import type { Manifest } from './objects.ts';
import { type Text, words } from './text.ts';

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

/** Such as "300 KiB" or "8.5 MiB". */
export function byteSize(bytes: number): Text {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = Math.max(bytes, 0) / 1024 ** power;
  return words(`${+amount.toFixed(amount < 10 ? 1 : 0)} ${['bytes', 'KiB', 'MiB', 'GiB'][power]}`);
}
