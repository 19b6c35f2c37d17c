import { allOfKind } from '../../engine/graph/edges/storage.ts';
import { askFor, fullName } from '../../engine/phrases.ts';
import { Claims, Volumes } from '../../kube/builtins.ts';
import { markOf } from '../../kube/kept.ts';
import { type FieldManager, isControlPlane, toItem, typeName } from '../../kube/objects.ts';
import { lookFor } from '../../kube/reader/contents.ts';
import { listAs } from '../../kube/reader/listing.ts';
import { merge, narrow, refine, seenIn } from '../../kube/reading.ts';
import { claimSize, holdingOf, snapshotHandleOf, storageKinds, storageOf } from '../../kube/storage.ts';
import { dig, digText } from '../../text/json.ts';
import { t, words } from '../../text/text.ts';
import { isReleased, wholeObject } from '../check.ts';
import { type FindLeftovers, type FoundLeftover, judged, judgeEach } from './finder.ts';

export const releasedVolumes: FindLeftovers = async (reader) =>
  judgeEach(
    narrow(await reader.whole(Volumes), ({ item, body }) => isReleased(body) && !!holdingOf(item, body).claim?.uid),
    async (found) => {
      const { item, body } = found;
      const claim = fullName(holdingOf(item, body).claim ?? item);
      const phase = words(digText(body, 'status', 'phase') === 'Failed' ? 'Failed' : 'Released');
      return {
        ...(await judged(reader, 'volume', found, t`It is ${phase}, and its ${claim} has gone.`)),
        ...storageOf(body),
        leftAt: Date.parse(digText(body, 'status', 'lastPhaseTransitionTime') ?? '') || undefined,
      };
    },
  );

/** A content without its snapshot's UID has never had one. Backup tools keep those on purpose. */
export const lostSnapshots: FindLeftovers = async (reader) => {
  const kinds = storageKinds.filter(({ data }) => data !== Volumes);
  const contents = merge(await Promise.all(kinds.map((kind) => allOfKind(reader, kind))));
  const bound = seenIn(contents).flatMap(({ item, body }) => {
    const { claim, size } = holdingOf(item, body);
    return claim?.uid && !item.owners.length && item.deletedAt === undefined ? { item, body, claim, size } : [];
  });
  const noted = bound.map(({ claim }) => ({ ...claim, type: typeName(claim.type) }));
  const snapshots = await lookFor(reader, noted, (item, { uid }) => item.uid === uid);
  if (!snapshots.complete) return refine(merge<unknown>([contents, snapshots]), () => []);
  const present = new Set(snapshots.items.map(({ uid }) => uid));
  const lost = bound.filter(({ claim }) => !present.has(claim.uid ?? ''));
  return refine(contents, () =>
    lost.map(({ item, body, claim, size }): FoundLeftover => {
      const kept = markOf(body) ? t`A deletion has kept its data.` : t`It may be somebody's backup.`;
      return {
        kind: 'snapshot',
        key: item.uid,
        identifier: item.name,
        items: [item],
        evidence: t`Its ${fullName(claim)} has gone.`,
        check: { standing: 'shared', note: t`${kept} To delete it: ${askFor(item)}` },
        size,
        handle: snapshotHandleOf(body),
      };
    }),
  );
};

/** The control plane also binds claims that people have made, but writes the access modes only of its own. */
const hasMade = ({ manager, fieldsV1 }: FieldManager) =>
  isControlPlane(manager) && !!dig(fieldsV1, 'f:spec', 'f:accessModes');

/** A name such as `data-db-0` proves nothing by itself. Of the control plane's claims, only a StatefulSet's has no owner. */
export const abandonedClaims: FindLeftovers = async (reader) => {
  const made = await listAs(reader.cluster, Claims, {}, (claim) => {
    const { name, ownerReferences, managedFields } = claim.metadata;
    const isMade = /.-.+-\d+$/.test(name) && !ownerReferences?.length && managedFields?.some(hasMade);
    return isMade ? toItem(Claims, claim) : undefined;
  });
  const bodies = await Promise.all(seenIn(made).map((item) => wholeObject(reader, item)));
  return judgeEach(merge([refine(made, () => []), ...bodies]), async (found) => ({
    ...(await judged(reader, 'claim', found, t`The StatefulSet that made it has gone, and nothing mounts it.`)),
    size: claimSize(found.body),
  }));
};
