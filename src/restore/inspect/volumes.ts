import { digText } from '../../data/dig.ts';
import { getWhole } from '../../inspect/reads/listing.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { Claims, Volumes } from '../../kubernetes/builtins.ts';
import { is } from '../../kubernetes/objects.ts';
import { claimOf } from '../../kubernetes/storage.ts';
import { itemsOrThrow } from '../../model/reading.ts';
import { isAnothers } from '../actions/free-volume.ts';
import { isDue, type VolumeFate, type Wanted } from '../restore.ts';
import { uidsOf } from '../saved/choose.ts';
import { keepsData } from '../saved/left-out.ts';
import { reserved, unbound } from '../saved/manifest.ts';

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
