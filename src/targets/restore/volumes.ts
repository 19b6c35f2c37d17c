import { uidsOf } from '../../backup/saved/choose.ts';
import { keepsData } from '../../backup/saved/left-out.ts';
import { reserved, unbound } from '../../backup/saved/manifest.ts';
import { type Action, replaceCurrent, updating } from '../../engine/actions/action.ts';
import { Claims, Volumes } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref } from '../../kube/objects.ts';
import { getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow } from '../../kube/reading.ts';
import { claimOf } from '../../kube/storage.ts';
import { dig, digText } from '../../text/json.ts';
import { Problem, t } from '../../text/text.ts';
import { isDue, type VolumeFate, type Wanted } from './types.ts';

/** Decides for each claim whether it gets its volume back, or a new and empty one. */
export async function withVolumes(reader: Reader, wanted: Wanted[]): Promise<Wanted[]> {
  const claims = uidsOf(wanted.filter(({ ref }) => is(ref, Claims)).map(({ saved }) => saved));
  const returning = new Map(wanted.filter(({ ref }) => is(ref, Volumes)).map(({ ref, saved }) => [ref.name, saved]));

  async function fateOf(claim: Wanted, name: string): Promise<VolumeFate> {
    const [live] = itemsOrThrow(await getWhole(reader.cluster, { type: Volumes, name }));
    const volume = live?.body ?? returning.get(name);
    if (!volume) return { kind: 'destroyed', name };
    if (isAnothers(volume, claim.ref)) return { kind: 'taken', name };
    const holder = claimOf(volume);
    if (!live || (holder && holder === claim.live?.uid)) return { kind: 'ready', name };
    // Kubernetes may be deleting its data this very moment.
    if (live.item.deletedAt !== undefined || (holder && !keepsData(volume))) return { kind: 'doomed', name };
    return holder ? { kind: 'waiting', name, item: live.item } : { kind: 'ready', name };
  }

  return Promise.all(
    wanted.map(async (one) => {
      const { ref, saved, manifest } = one;
      if (is(ref, Volumes) && claims.has(claimOf(saved) ?? '')) return { ...one, manifest: reserved(manifest) };
      const name = is(ref, Claims) && isDue(one) && digText(saved, 'spec', 'volumeName');
      if (!name) return one;
      const volume = await fateOf(one, name);
      return {
        ...one,
        volume,
        manifest: volume.kind === 'ready' || volume.kind === 'waiting' ? manifest : unbound(manifest),
      };
    }),
  );
}

/** Whether a volume is bound to, or reserved for, some other claim than this. */
function isAnothers(volume: Manifest, claim: Ref): boolean {
  const holder = dig(volume, 'spec', 'claimRef');
  return !!holder && (dig(holder, 'namespace') !== claim.namespace || dig(holder, 'name') !== claim.name);
}

/** Makes a retained volume forget the UID of its old claim. It stays reserved for that claim's name. */
export const freeVolume = (volume: Item, claim: Ref): Action => ({
  kind: 'free-volume',
  ...updating(volume),
  async perform({ kube }) {
    const changed = await replaceCurrent(kube, volume, (current) => {
      if (isAnothers(current, claim) || !keepsData(current)) {
        throw new Problem(t`The volume ${volume.name} has been claimed or changed since the plan. Ask for a new plan.`);
      }
      return claimOf(current) ? reserved(current) : undefined;
    });
    return changed ? 'changed' : 'unneeded';
  },
});
