import { readTargetWords } from '../../commands/words.ts';
import { groupBy, uniqueBy } from '../../data/collections.ts';
import { markedFor, releaseNameOf } from '../../helm/marks.ts';
import { Crds, marks } from '../../kubernetes/builtins.ts';
import type { Manifest } from '../../kubernetes/objects.ts';
import type { Entry } from '../../model/backup.ts';
import { callsOut, isA, itemOf, placeOf } from './kinds.ts';

/** What one run saved. `targets` are as its record spells them, if it still has one. */
export interface Backup {
  id: string;
  entries: Entry[];
  targets?: string[];
}

export interface Chosen {
  /** What the deletion took, with one copy of each object. */
  deleted: Manifest[];
  obstacles: Manifest[];
  /** Earlier objects of the same names, from other deletions in one file. */
  superseded: Manifest[];
}

export const uidsOf = (objects: Manifest[]): Set<string | undefined> =>
  new Set(objects.map(({ metadata }) => metadata.uid));

/**
 * Sorts out backups, oldest first. Within one deletion the first copy is the original: later ones lack the finalizers
 * that its runs took off, or are what a controller made meanwhile. A later deletion's copy replaces an earlier one's.
 */
export function choose(backups: Backup[]): Chosen {
  const chosen = new Map<string, Manifest>();
  const obstacles: Manifest[] = [];
  const superseded: Manifest[] = [];
  for (const [index, backup] of backups.entries()) {
    const { deleted, others } = split(backup);
    const known = uidsOf([...chosen.values()]);
    const continues = backup.id === backups[index - 1]?.id || deleted.some(({ metadata }) => known.has(metadata.uid));
    for (const object of uniqueBy(deleted, placeOf)) {
      const earlier = chosen.get(placeOf(object));
      if (earlier && continues) continue;
      if (earlier) superseded.push(earlier);
      chosen.set(placeOf(object), object);
    }
    obstacles.push(...others);
  }
  const onlyInTheWay = uniqueBy(obstacles, placeOf).filter((object) => !chosen.has(placeOf(object)));
  return { deleted: [...chosen.values()], obstacles: onlyInTheWay, superseded };
}

/** Tells what a run deleted from what was only in its way. */
export function split({ entries, targets }: Backup): { deleted: Manifest[]; others: Manifest[] } {
  const saved = entries.filter((entry) => 'object' in entry);
  const wasDeleted = guessing(
    saved.map(({ object }) => object),
    targets,
  );
  const sorted = groupBy(saved, ({ object, why }) => !isOurs(object) && (why ? why === 'deleted' : wasDeleted(object)));
  const objects = (key: boolean) => sorted.get(key)?.map(({ object }) => object) ?? [];
  return { deleted: objects(true), others: objects(false) };
}

/** A run made it: a hook, or the stand-in for a namespace or CRD that had been forced away. */
const isOurs = ({ metadata: { annotations = {} } }: Manifest) =>
  marks.hook in annotations || marks.recreated in annotations;

/**
 * For a backup that records no reasons. Runs exempt webhooks and policies, remove APIServices and edit CRDs, so one of
 * those was part of the deletion only if something shows it.
 */
function guessing(objects: Manifest[], targets: string[] | undefined): (object: Manifest) => boolean {
  const asked = (targets ?? []).map(readTargetWords);
  const uids = uidsOf(objects);
  const releases = new Set([
    ...asked.flatMap(({ type, name }) => (type === 'helm' ? name : [])),
    ...(targets ? [] : objects.flatMap((object) => releaseNameOf(itemOf(object)) ?? [])),
  ]);
  return (object) => {
    if (!callsOut(object) && !(targets && isA(object, Crds))) return true;
    const item = itemOf(object);
    const stem = item.type.kind.toLowerCase().slice(0, -1);
    const release = markedFor(item)?.name ?? item.labels.release ?? item.labels['app.kubernetes.io/instance'] ?? '';
    return (
      item.deletedAt !== undefined ||
      asked.some(({ type, name }) => name === item.name && type.startsWith(stem)) ||
      item.owners.some(({ uid }) => uids.has(uid)) ||
      releases.has(release)
    );
  };
}
