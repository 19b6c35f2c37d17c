import { marks } from '../kube/builtins.ts';
import type { Manifest } from '../kube/objects.ts';
import { digest } from '../text/json.ts';

/**
 * Why a manifest was saved. `deleted`: it was part of the deletion. `in-the-way`: a step may have deleted it, though it
 * was not the target's. `changed`: a step only edited it.
 */
export type Why = 'deleted' | 'in-the-way' | 'changed';

/** A manifest in a backup. The first backups recorded nothing besides the `object`. */
export interface Copy {
  object: Manifest;
  why?: Why;
  /** The UID of the live Namespace, CRD or owner that has to be deleted before anything sets off this one's going. */
  goesWith?: string;
  /** The backup has an earlier copy. A first copy is saved together with all that goes with its object. */
  again?: true;
  /** UIDs of saved objects that were to go with this one, and had gone before this copy was read. */
  outlived?: string[];
}

/** One line of a backup: a manifest, or a raw etcd value in base64. */
export type Entry = Copy | { key: string; revision: string; value: string };

/** What a run keeps in mind of each entry that its backup has, by identity. */
export type Saved = Map<string, { content?: string; goesWith?: string }>;

export const identityOf = (entry: Entry | { key: string; revision: string }): string =>
  'object' in entry ? (entry.object.metadata.uid ?? '') : `${entry.key}@${entry.revision}`;

/** Where `--backup-to` saves. One value serves all the rounds of an `apply`. */
export interface BackupFile {
  /** Absolute. */
  path: string;
  /** What earlier rounds saved. That is saved again only if it has changed. */
  saved: Saved;
}

/** Stands for what a restore would use of a manifest. Being marked for deletion, or nudged, leaves it the same. */
export function contentOf({ metadata, apiVersion: _version, kind: _kind, ...rest }: Manifest): string {
  const { labels, finalizers, ownerReferences, annotations: { [marks.nudged]: _, ...annotations } = {} } = metadata;
  return digest(rest, labels, annotations, finalizers, ownerReferences);
}

/** Notes an entry that is in the backup. `content` spares working that out again. */
export function noteSaved(saved: Saved, entry: Entry, content?: string): void {
  if (!('object' in entry)) return void saved.set(identityOf(entry), {});
  saved.set(identityOf(entry), { content: content ?? contentOf(entry.object), goesWith: entry.goesWith });
}

export const GZIP = { level: 3 };
