import { groupBy, unique, uniqueBy, unlessEmpty } from '../../collections.ts';
import { markedFor, releaseNameOf } from '../../controllers/helm/marks.ts';
import { Crds, foreignFinalizers, marks, Namespaces, RBAC } from '../../kube/builtins.ts';
import { groupOf, type Manifest } from '../../kube/objects.ts';
import { readTargetWords } from '../../syntax/words.ts';
import { stringifyExact } from '../../text/json.ts';
import { packed } from '../packed.ts';
import type { Copy, Entry } from '../types.ts';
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
  /** What something else removed while the deletion was under way, and before its turn. */
  withdrawn: Manifest[];
}

export const uidsOf = (objects: Manifest[]): Set<string | undefined> =>
  new Set(objects.map(({ metadata }) => metadata.uid));

/**
 * Sorts out backups, oldest first. Of two objects with one name, within one deletion the first is the original, and the
 * second is what a controller made meanwhile. A later deletion's object replaces an earlier one's.
 */
export function choose(backups: Backup[]): Chosen {
  const chosen = new Map<string, Manifest>();
  const superseded: Manifest[] = [];
  const withdrawn: Manifest[] = [];
  const parts = backups.map((backup) => ({ id: backup.id, ...split(backup) }));
  for (const deletion of byDeletion(parts)) {
    const went = asTheyWent(deletion);
    withdrawn.push(...went.withdrawn);
    for (const object of uniqueBy(went.deleted, placeOf)) {
      const earlier = chosen.get(placeOf(object));
      if (earlier) superseded.push(earlier);
      chosen.set(placeOf(object), object);
    }
  }
  const unchosen = (objects: Manifest[]) => uniqueBy(objects, placeOf).filter((object) => !chosen.has(placeOf(object)));
  const obstacles = unchosen(parts.flatMap(({ others }) => others));
  return { deleted: [...chosen.values()], obstacles, superseded, withdrawn: unchosen(withdrawn) };
}

/** A file can hold several deletions. A backup goes on with the one that it shares an object or its plan with. */
function byDeletion(backups: { id: string; copies: Copy[] }[]): Copy[][][] {
  const deletions: { known: Set<string | undefined>; backups: Copy[][] }[] = [];
  for (const { id, copies } of backups) {
    const keys = [id, ...copies.map(({ object }) => object.metadata.uid)];
    const deletion = deletions.findLast(({ known }) => keys.some((key) => known.has(key))) ?? {
      known: new Set(),
      backups: [],
    };
    if (!deletion.backups.length) deletions.push(deletion);
    deletion.backups.push(copies);
    for (const key of keys) deletion.known.add(key);
  }
  return deletions.map((deletion) => deletion.backups);
}

/** Tells what a run deleted from what was only in its way. `copies` are the entries of the `deleted`. */
export function split({ entries, targets }: Backup): { copies: Copy[]; deleted: Manifest[]; others: Manifest[] } {
  const saved = entries.filter((entry) => 'object' in entry);
  const wasDeleted = guessing(
    saved.map(({ object }) => object),
    targets,
  );
  const sorted = groupBy(saved, ({ object, why }) => !isOurs(object) && (why ? why === 'deleted' : wasDeleted(object)));
  const objects = (key: boolean) => sorted.get(key)?.map(({ object }) => object) ?? [];
  return { copies: sorted.get(true) ?? [], deleted: objects(true), others: objects(false) };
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

const uidOf = ({ object }: Copy) => object.metadata.uid;
const isLive = ({ object }: Copy) => !object.metadata.deletionTimestamp;

/**
 * Makes one manifest of each object that the backups of one deletion hold, which come oldest first. `withdrawn` are the
 * objects that the deletion was going to take, and that something else removed before it did.
 */
function asTheyWent(backups: Copy[][]): { deleted: Manifest[]; withdrawn: Manifest[] } {
  const objects = [...groupBy(backups.flat(), uidOf).values()];
  const wentEarly = goneBeforeTheirTurn(backups);
  const cleanedUp = objects.flatMap(([{ object, goesWith }]) =>
    !goesWith && foreignFinalizers(itemOf(object)).length ? [object] : [],
  );
  const isWithdrawn = ([first]: Copy[]) =>
    !!first && wentEarly.has(uidOf(first)) && !cleanedUp.some((one) => mayHaveTaken(one, first.object));
  return {
    deleted: objects.filter((copies) => !isWithdrawn(copies)).map(lastState),
    withdrawn: objects.filter(isWithdrawn).map(lastState),
  };
}

/**
 * An object's content as it was last seen. Once its deletion has begun, cleanups and runs take off finalizers and
 * owners and rewrite the status, so those are as they were just before.
 */
function lastState([first, ...later]: [Copy, ...Copy[]]): Manifest {
  const copies = [first, ...later.filter(({ object }) => !isUninstalling(object))];
  const start = Math.max(0, copies.findLastIndex(isLive));
  const [before = first.object, ...since] = copies.slice(start).map(({ object }) => object);
  const last = since.at(-1);
  if (!last) return before;
  const { deletionTimestamp, ownerReferences } = before.metadata;
  const finalizers = unlessEmpty(unique([before, ...since].flatMap(({ metadata }) => metadata.finalizers ?? [])));
  return packed({
    ...last,
    metadata: { ...last.metadata, deletionTimestamp, ownerReferences, finalizers },
    // A Namespace's spec is a second list of finalizers.
    spec: isA(last, Namespaces) ? before.spec : last.spec,
    status: before.status,
  });
}

/** The mark on a release's record is the deletion's own doing. */
function isUninstalling(object: Manifest): boolean {
  const { status, STATUS } = object.metadata.labels ?? {};
  return !!releaseNameOf(itemOf(object)) && /^(uninstall|DELET)/.test(status ?? STATUS ?? '');
}

/** UIDs of the objects that were seen to be gone while the Namespace, CRD or owner that was to take them was live. */
function goneBeforeTheirTurn(backups: Copy[][]): Set<string | undefined> {
  const gone = new Set<string | undefined>();
  const leaders = new Map<string | undefined, string | undefined>();
  for (const copies of backups) {
    const savedWhole = new Set(copies.filter((copy) => isLive(copy) && !copy.again).map(uidOf));
    for (const [uid, leader] of leaders) if (leader && savedWhole.has(leader)) gone.add(uid);
    for (const copy of copies) {
      leaders.set(uidOf(copy), copy.goesWith);
      gone.delete(uidOf(copy));
      if (isLive(copy)) for (const uid of copy.outlived ?? []) gone.add(uid);
    }
  }
  return gone;
}

/**
 * A cleanup can delete what its object does not own, such as a database's claims. Operators name or label those after
 * the object, or it names them. Access that has been taken away is never given back on such a guess.
 */
function mayHaveTaken(cleanedUp: Manifest, { apiVersion = '', metadata: { name, labels = {} } }: Manifest): boolean {
  const own = cleanedUp.metadata.name;
  const isNamed = `-${name}-`.includes(`-${own}-`) || Object.values(labels).includes(own);
  return groupOf(apiVersion) !== RBAC && (isNamed || stringifyExact([cleanedUp.spec]).includes(`"${name}"`));
}
