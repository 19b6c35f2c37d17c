import { uidsOf } from '../../backup/saved/choose.ts';
import { keepsData } from '../../backup/saved/left-out.ts';
import { reserved, unbound } from '../../backup/saved/manifest.ts';
import { type Action, poll, replaceCurrent, updating } from '../../engine/actions/action.ts';
import { agree, fullName, named } from '../../engine/phrases.ts';
import type { Diagnose, Finding, Label, Operation } from '../../engine/plan/finding.ts';
import { gone, milestone, type Prerequisite, restoring } from '../../engine/plan/order/milestones.ts';
import { getObject, METADATA } from '../../kube/api/requests.ts';
import { Claims, Volumes } from '../../kube/builtins.ts';
import { asBefore, keptMarkOf, markOf } from '../../kube/kept.ts';
import { type Item, is, type Manifest, type Ref, refKey } from '../../kube/objects.ts';
import { getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow } from '../../kube/reading.ts';
import { claimOf } from '../../kube/storage.ts';
import { dig, digText } from '../../text/json.ts';
import { Problem, t } from '../../text/text.ts';
import { retireContents } from './snapshots.ts';
import { readSwap, swapping } from './swap.ts';
import { isDue, isRestore, type VolumeFate, type Wanted } from './types.ts';

/** Decides for each claim whether it gets its volume back, or a new and empty one. */
export async function withVolumes(reader: Reader, wanted: Wanted[]): Promise<Wanted[]> {
  const claims = uidsOf(wanted.filter(({ ref }) => is(ref, Claims)).map(({ saved }) => saved));
  const returning = new Map(wanted.filter(({ ref }) => is(ref, Volumes)).map(({ ref, saved }) => [ref.name, saved]));

  async function fateOf(claim: Wanted, name: string): Promise<VolumeFate> {
    const [live] = itemsOrThrow(await getWhole(reader.cluster, { type: Volumes, name }));
    const volume = live?.body ?? returning.get(name);
    if (!volume) return { kind: 'destroyed', name };
    if (isAnothers(volume, claim.ref)) return { kind: 'taken', name };
    if (!live) return { kind: 'ready', name };
    const holder = claimOf(volume);
    const kept = markOf(volume) && live.item;
    // A mark that was made for this very claim belongs to a deletion that may yet take it.
    if (holder && holder === claim.live?.uid)
      return { kind: 'ready', name, kept: keptMarkOf(live.item, volume) ? undefined : kept };
    // Kubernetes may be deleting its data this very moment.
    if (live.item.deletedAt !== undefined || (holder && !keepsData(volume))) return { kind: 'doomed', name };
    const swap = claim.live && (await readSwap(reader, claim.live, live));
    // Somebody has set it free for any claim, so a claim that exists has no more right to it than another.
    if (claim.live && !dig(volume, 'spec', 'claimRef')) return { kind: 'taken', name };
    return { kind: 'ready', name, kept, swap, released: holder ? live.item : undefined };
  }

  return Promise.all(
    wanted.map(async (one): Promise<Wanted> => {
      const { ref, saved, manifest } = one;
      if (is(ref, Volumes) && claims.has(claimOf(saved) ?? '')) return { ...one, manifest: reserved(manifest) };
      const name = is(ref, Claims) && digText(saved, 'spec', 'volumeName');
      if (!name) return one;
      const volume = await fateOf(one, name);
      // The claim that has its name is only in the way.
      if (volume.swap) return { ...one, volume, state: 'absent', live: undefined };
      return { ...one, volume, manifest: volume.kind === 'ready' ? manifest : unbound(manifest) };
    }),
  );
}

/** Whether a volume is bound to, or reserved for, some other claim than this. */
function isAnothers(volume: Manifest, claim: Ref): boolean {
  const holder = dig(volume, 'spec', 'claimRef');
  return !!holder && (dig(holder, 'namespace') !== claim.namespace || dig(holder, 'name') !== claim.name);
}

/** Whether a claim, even one that exists, has yet to get its volume, or that volume its policy. */
export const lacksData = ({ volume }: Wanted): boolean => !!(volume?.released ?? volume?.kept);

/** What has to be done about its volume before a claim is created. */
export const beforeClaim = ({ ref, volume }: Wanted): Prerequisite[] => [
  ...(volume ? [restoring.exists({ type: Volumes, name: volume.name })] : []),
  ...(volume?.released ? [restoring.volumeFreed(ref)] : []),
  ...(volume?.swap ? [milestone.deleted(volume.swap.claim), gone([volume.swap.claim])] : []),
];

const labels = {
  free: {
    key: 'free',
    say: (refs) => t`free the retained ${named(refs)} for ${agree(refs, 'its claim', 'their claims')}`,
  },
  policy: { key: 'policy', say: (refs) => t`put back the reclaim policy of ${named(refs)}, once bound` },
} satisfies Record<string, Label>;

/** The steps of a restore that are about data, besides creating the claims and snapshots. */
export const restoreData: Diagnose = (facts) =>
  facts.scopes.filter(isRestore).flatMap((scope): Finding[] => {
    const targets = [scope.index];
    const operations = scope.wanted.flatMap((one): Operation[] => {
      const { ref, volume } = one;
      const common = { needs: [], targets, argument: refKey(ref) };
      const freeing = (item: Item): Operation => ({
        ...common,
        action: freeVolume(item, ref),
        label: labels.free,
        provides: [restoring.volumeFreed(ref)],
        serves: volume?.swap && [milestone.deleted(volume.swap.claim)],
      });
      const policy = (item: Item): Operation => ({
        ...common,
        action: putPolicyBack(item, ref),
        label: labels.policy,
        after: [
          ...(volume?.released ? [restoring.volumeFreed(ref)] : []),
          ...(isDue(one) ? [restoring.exists(ref)] : []),
        ],
      });
      return [...(volume?.released ? [freeing(volume.released)] : []), ...(volume?.kept ? [policy(volume.kept)] : [])];
    });
    return [
      ...scope.wanted.flatMap((one) => swapping(facts, scope, one)),
      { targets, operations: [...operations, ...retireContents(scope)] },
    ];
  });

/** Makes a retained volume forget the UID of its old claim. It stays reserved for that claim's name. */
const freeVolume = (volume: Item, claim: Ref): Action => ({
  kind: 'free-volume',
  ...updating(volume),
  async perform({ kube }) {
    const holder = (await getObject(kube, claim, METADATA))?.metadata.uid;
    const changed = await replaceCurrent(kube, volume, (current) => {
      if (isAnothers(current, claim) || !keepsData(current)) {
        throw new Problem(t`The volume ${volume.name} has been claimed or changed since the plan. Ask for a new plan.`);
      }
      return claimOf(current) && claimOf(current) !== holder ? reserved(current) : undefined;
    });
    return changed ? 'changed' : 'unneeded';
  },
});

/** Kubernetes looks at a claim that is waiting for a volume every 15 seconds. */
const BINDING = 45_000;

/** A provisioner deletes any volume that is Released and has the policy Delete, so this waits until it is Bound. */
const putPolicyBack = (volume: Item, claim: Ref): Action => ({
  kind: 'restore-policy',
  ...updating(volume),
  async perform({ kube, signal }) {
    async function putBackIfBound(): Promise<boolean> {
      const { uid, deletionTimestamp } = (await getObject(kube, claim, METADATA))?.metadata ?? {};
      let isBound = false;
      await replaceCurrent(kube, volume, (current) => {
        isBound =
          !!uid && !deletionTimestamp && claimOf(current) === uid && digText(current, 'status', 'phase') === 'Bound';
        return isBound && !keptMarkOf(volume, current) ? asBefore(volume, current) : undefined;
      });
      return isBound;
    }
    if (await poll(BINDING, signal, putBackIfBound)) return 'changed';
    throw new Problem(
      t`${fullName(claim)} has not bound the volume ${volume.name}, which stays retained. Its events say why. Restore again once it has.`,
    );
  },
});
