import { targetOf } from '../commands/target.ts';
import { requestWords } from '../commands/words.ts';
import { cachedOn, groupBy } from '../data/collections.ts';
import { digText } from '../data/dig.ts';
import type { Found } from '../inspect/reads/listing.ts';
import type { Reader } from '../inspect/reads/reader.ts';
import { Claims, Volumes } from '../kubernetes/builtins.ts';
import { storageOf } from '../kubernetes/handles.ts';
import type { Manifest, Ref } from '../kubernetes/objects.ts';
import { claimRefOf, isReclaimed } from '../kubernetes/storage.ts';
import { request, type Text, t } from '../text/text.ts';
import { type Recheck, unchecked } from './recheck.ts';

export async function checkVolume(
  reader: Reader,
  body: Manifest,
  isAsLeft: (volume: Manifest) => boolean,
): Promise<Recheck> {
  const { namespace, name, uid } = claimRefOf(body);
  if (!name || !uid) return { standing: 'shared', note: t`Somebody has freed it for another claim.` };
  // The phase lags a moment behind a claim that has gone.
  if (!isReleased(body)) {
    const claims = await reader.get({ type: Claims, namespace, name });
    if (!claims.complete) return unchecked(claims);
    if (claims.items.some((claim) => claim.uid === uid)) return { standing: 'in-use' };
  }
  if (!isAsLeft(body)) return { standing: 'shared', note: t`Claim ${`${namespace}/${name}`} may have used it since.` };
  const ref = { type: Volumes, name: body.metadata.name };
  // Kubernetes has given up on the storage of one that has failed.
  if (isReclaimed(ref, body) && phaseOf(body) !== 'Failed') return { standing: 'shared', note: unreclaimed(ref, body) };
  const isOtherUser = (other: Manifest) => other.metadata.name !== body.metadata.name && !isReleased(other);
  return (await checkDisk(reader, storageOf(body).handle, isOtherUser)) ?? { standing: 'unused' };
}

/** Deleting the object ahead of a provisioner that is only slow could leak the disk, so that is a person's decision. */
function unreclaimed(ref: Ref, volume: Manifest): Text {
  const provisioner = volume.metadata.annotations?.['pv.kubernetes.io/provisioned-by'];
  const who = provisioner ? t`the provisioner ${provisioner}` : t`its provisioner`;
  return t`Its reclaim policy destroys its data, but ${who} has not done that yet. If it stays, repair the provisioner, or give up on it: ${request(requestWords(targetOf(ref)))}`;
}

const phaseOf = (volume: Manifest) => digText(volume, 'status', 'phase');
const isReleased = (volume: Manifest) => ['Released', 'Failed'].includes(phaseOf(volume) ?? '');
const byHandle = cachedOn((volumes: Found[]) => groupBy(volumes, ({ body }) => storageOf(body).handle));

/** Why a disk must not be deleted, if anything says so. The usual way to use one again is a new volume with its handle. */
export async function checkDisk(
  reader: Reader,
  handle: string | undefined,
  isUser: (volume: Manifest) => boolean = () => true,
): Promise<Recheck | undefined> {
  if (!handle) return undefined;
  const volumes = await reader.whole(Volumes);
  if (!volumes.complete) return unchecked(volumes);
  const user = byHandle(volumes.items)
    .get(handle)
    ?.find(({ body }) => isUser(body));
  return (
    user && {
      standing: 'shared',
      note: t`Volume ${user.item.name} has this disk now. Do not delete it while that is needed.`,
    }
  );
}
