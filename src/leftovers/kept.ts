import { cachedOn, groupBy } from '../collections.ts';
import { forKubectl, fullName } from '../engine/phrases.ts';
import { isMarkedProtected, Namespaces, Volumes } from '../kube/builtins.ts';
import { intactMarkOf, isMarkedKept, isRetainChosen } from '../kube/kept.ts';
import { is, typeName } from '../kube/objects.ts';
import { type Found, getWhole } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { type Gaps, readingOf } from '../kube/reading.ts';
import { holdingOf, isReclaimed, plainHandleOf } from '../kube/storage.ts';
import { matchesGlob } from '../text/glob.ts';
import { digText } from '../text/json.ts';
import { type Text, t } from '../text/text.ts';
import type { Recheck } from './types.ts';

const byHandle = cachedOn((all: Found[]) => groupBy(all, ({ body }) => plainHandleOf(body)));

/** Claims or snapshots, by the name of the volume or content that each has or asks for. */
const byData = cachedOn((claims: Found[]) =>
  groupBy(
    claims,
    ({ body }) =>
      digText(body, 'spec', 'volumeName') ??
      digText(body, 'spec', 'source', 'volumeSnapshotContentName') ??
      digText(body, 'spec', 'source', 'volumeGroupSnapshotContentName') ??
      digText(body, 'status', 'boundVolumeSnapshotContentName') ??
      digText(body, 'status', 'boundVolumeGroupSnapshotContentName'),
  ),
);

const stays = (note: Text): Recheck => ({ standing: 'shared', note });

/** Judges a volume or snapshot content that a run kept. It is `unused` only if it has expired, and is safe to release. */
export async function checkKept(reader: Reader, { item, body }: Found): Promise<Recheck | Gaps> {
  // A content's release takes two writes, so one that has only its policy back is still to be finished.
  const isOver =
    !isMarkedKept(body) || (isReclaimed(item, body) && (is(item, Volumes) || item.deletedAt !== undefined));
  if (isOver) return { standing: 'in-use' };
  const { claim } = holdingOf(item, body);
  const served = claim && reader.served(typeName(claim.type));
  const [claims, all, namespaces] = await Promise.all([
    claim ? reader.whole(served ?? claim.type) : readingOf<Found>([]),
    reader.whole(item.type),
    reader.list(Namespaces),
  ]);
  if (!claims.complete) return claims;
  if (!all.complete) return all;
  if (!namespaces.complete) return namespaces;

  const users = byData(claims.items).get(item.name) ?? [];
  const newcomer = users.find((user) => user.item.uid !== claim?.uid);
  if (newcomer) return stays(t`${fullName(newcomer.item)} asks for it, so it is not released.`);
  const mark = intactMarkOf(item, body);
  const edited = stays(
    t`It has been edited since it was kept, so unstick never releases it. Its policy is yours to set: ${`kubectl edit ${forKubectl(item)}`}`,
  );
  if (!mark) return edited;
  if (reader.cluster.kube.now() < Date.parse(mark.until)) return { standing: 'kept' };

  const home = claim?.namespace ?? '';
  const isProtected =
    isMarkedProtected(namespaces.items.find(({ name }) => name === home)) ||
    reader.cluster.rules.protected.some((pattern) => matchesGlob(pattern.toLowerCase(), home));
  if (isProtected) return stays(t`Its namespace ${home} is protected, so it is not released.`);
  if (item.deletedAt !== undefined) return stays(t`Somebody has deleted its object, so its data stays for good.`);
  const [own] = users;
  if (own?.item.deletedAt !== undefined) return stays(t`${fullName(own.item)} has not gone yet.`);
  const handle = plainHandleOf(body);
  const twin =
    handle &&
    byHandle(all.items)
      .get(handle)
      ?.find((other) => other.item.uid !== item.uid);
  if (twin) return stays(t`${fullName(twin.item)} stands for the same data, so it is not released.`);
  // A list leaves out the field managers.
  const whole = await getWhole(reader.cluster, item);
  if (!whole.complete) return whole;
  if (whole.items.some((one) => isRetainChosen(item, one.body))) return edited;
  return { standing: 'unused', isClaimed: !!own };
}
