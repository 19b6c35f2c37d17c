import { unlessEmpty } from '../../collections.ts';
import { remove } from '../../engine/actions/delete.ts';
import { agree, fullName, named, timeOfDay } from '../../engine/phrases.ts';
import { keeping, keptFor, keptLeftovers } from '../../engine/plan/causes/keep.ts';
import type { Facts, Finding, Label, Operation } from '../../engine/plan/finding.ts';
import { milestone, restoring } from '../../engine/plan/order/milestones.ts';
import { Pods, podHasFinished, Volumes } from '../../kube/builtins.ts';
import { keptMarkOf } from '../../kube/kept.ts';
import type { Item } from '../../kube/objects.ts';
import { type Found, getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow } from '../../kube/reading.ts';
import { claimsOf, isReclaimed, storageOf } from '../../kube/storage.ts';
import type { Consent } from '../../syntax/consent.ts';
import { digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import type { RestoreScope, Swap, Wanted } from './types.ts';

/** Undefined if the claim that has the saved one's name is not bound to another volume than `old`. */
export async function readSwap(reader: Reader, claim: Item, old: Found): Promise<Swap | undefined> {
  const [current] = itemsOrThrow(await getWhole(reader.cluster, claim));
  const name = digText(current?.body, 'spec', 'volumeName');
  if (!name || name === old.item.name || current?.item.uid !== claim.uid) return undefined;
  const [volumes, pods] = await Promise.all([
    getWhole(reader.cluster, { type: Volumes, name }),
    reader.whole(Pods, { namespace: claim.namespace }),
  ]);
  // Only a pod that has a node keeps a claim from going.
  const holds = ({ item, body }: Found) =>
    item.deletedAt === undefined &&
    digText(body, 'spec', 'nodeName') &&
    claimsOf(item, body).some((one) => one.name === claim.name);
  const holders = itemsOrThrow(pods).filter(holds);
  // A Job counts a pod that is deleted as one that has failed.
  const comesBack = ({ item, body }: Found) =>
    item.owners.some(({ controller }) => controller) &&
    (digText(body, 'spec', 'restartPolicy') === 'Always' || podHasFinished(body));
  return {
    claim,
    other: itemsOrThrow(volumes)[0],
    pods: holders.map(({ item }) => item),
    bare: holders.flatMap((pod) => (comesBack(pod) ? [] : pod.item)),
    size: storageOf(old.body).size,
  };
}

/** What the swaps delete, so that whatever goes with that is shown, protected and backed up. */
export function displacedBy(wanted: Wanted[]): Pick<RestoreScope, 'named' | 'retains'> {
  const swaps = wanted.flatMap(({ volume }) => volume?.swap ?? []);
  const items = swaps.flatMap(({ claim, pods }) => [claim, ...pods]);
  return {
    named: unlessEmpty(items.map((item) => ({ item, role: 'displaced' as const }))),
    retains: swaps.flatMap(({ other }) => other?.item.uid ?? []),
  };
}

/** For how long the volume that is swapped out is kept, unless the rules say. */
const A_WEEK = 7 * 86_400_000;

const labels = {
  keep: { key: 'keep new', say: (refs) => t`keep the new ${named(refs)}, by switching to Retain` },
  claim: {
    key: 'swap',
    say: (refs) => t`delete the new ${named(refs)}, to swap ${agree(refs, 'its volume', 'their volumes')}`,
  },
  pods: { key: 'swap pods', say: (refs) => t`delete ${named(refs)}, to be made again on the old data` },
} satisfies Record<string, Label>;

/**
 * A claim cannot change its volume, so the new claim is deleted. The old volume is reserved for its name first. Whoever
 * creates the claim next, be it this run or GitOps, then gets that one.
 */
export function swapping(facts: Facts, { index, memory }: RestoreScope, { ref, volume }: Wanted): Finding[] {
  if (!volume?.swap) return [];
  const { claim, other, pods, bare, size } = volume.swap;
  const targets = [index];
  const deleted = milestone.deleted(claim);
  const found = t`${fullName(claim)} has been made again on another volume, and does not have its data. That is on the volume ${volume.name}${size ? t` (${size})` : []}.`;
  const obstacle =
    (bare.length > 0 &&
      t`Nothing is sure to make ${named(bare)} again. To swap the volumes, stop what mounts the claim, and restore again.`) ||
    (other?.item.deletedAt !== undefined &&
      t`Its new volume is being deleted, so a swap could not keep what is on that.`);
  if (obstacle) return [{ targets, cautions: [t`${found} ${obstacle}`], withholds: [deleted], blocks: true }];

  // Something may have been written to the new volume.
  const duration = memory.keepData ?? A_WEEK;
  const atRisk = other && (isReclaimed(other.item, other.body) || keptMarkOf(other.item, other.body));
  const kept = atRisk ? [keptFor(facts, other.item, other.body, duration)] : [];
  const needs: Consent[] = pods.length ? ['delete', 'force'] : ['delete'];
  const first = [milestone.kept(index), ...(volume.released ? [restoring.volumeFreed(ref)] : [])];
  const deletions: Operation[] = [
    { action: remove(claim), label: labels.claim, needs, targets, provides: [deleted], after: first },
    ...pods.map((pod) => ({ action: remove(pod), label: labels.pods, needs, targets, after: [deleted] })),
  ];
  const stops = pods.length ? t` and restarts ${named(pods)}` : [];
  const fate = kept[0] ? t`is destroyed after ${timeOfDay(Date.parse(kept[0].until))}` : t`stays retained`;
  const caution = t`${found} The swap deletes the new claim${stops}. What is on its volume is not copied, and ${fate}.`;
  return [
    {
      targets,
      operations: kept.map((one) => ({
        ...keeping(one, labels.keep, duration, index),
        provides: [milestone.kept(index)],
        serves: [deleted],
      })),
      leftovers: keptLeftovers(kept),
    },
    { targets, cautions: [caution], operations: claim.deletedAt === undefined ? deletions : deletions.slice(1) },
  ];
}
