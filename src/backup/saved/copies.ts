import { groupBy, unique, unlessEmpty } from '../../collections.ts';
import { releaseNameOf } from '../../controllers/helm/marks.ts';
import { foreignFinalizers, Namespaces, RBAC } from '../../kube/builtins.ts';
import { groupOf, type Manifest } from '../../kube/objects.ts';
import { stringifyExact } from '../../text/json.ts';
import type { Copy } from '../types.ts';
import { isA, itemOf } from './kinds.ts';

const uidOf = ({ object }: Copy) => object.metadata.uid;
const isLive = ({ object }: Copy) => !object.metadata.deletionTimestamp;

/**
 * Makes one manifest of each object that the backups of one deletion hold, which come oldest first. `withdrawn` are the
 * objects that the deletion was going to take, and that something else removed before it did.
 */
export function asTheyWent(backups: Copy[][]): { deleted: Manifest[]; withdrawn: Manifest[] } {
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
  return {
    ...last,
    metadata: { ...last.metadata, deletionTimestamp, ownerReferences, finalizers },
    // A Namespace's spec is a second list of finalizers.
    spec: isA(last, Namespaces) ? before.spec : last.spec,
    status: before.status,
  };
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
