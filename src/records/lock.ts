import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Kube } from '../kube/api/client.ts';
import { tolerate } from '../kube/api/errors.ts';
import { getObject, replaceObject } from '../kube/api/requests.ts';
import { Leases } from '../kube/builtins.ts';
import type { Manifest } from '../kube/objects.ts';
import { dig, digText } from '../text/json.ts';
import { atHome, createAtHome, homeMetadata, LIFETIME } from './home.ts';

/** A holder stops writing this long before others may take over. */
const MARGIN = 3000;

const ref = atHome(Leases, 'unstick');

/** The one Lease that lets a single run at a time change a cluster. It expires, so a crash needs no unlocking. */
export function createLock(kube: Kube, holder: string) {
  const inTurn = pLimit(1);
  let held: { lease: Manifest; until: number } | undefined;
  let lost = false;
  let early: Promise<Manifest | undefined> | undefined;

  const holderOf = (lease?: Manifest) => digText(lease, 'spec', 'holderIdentity');
  function isFree(lease?: Manifest): boolean {
    const expires =
      Date.parse(digText(lease, 'spec', 'renewTime') ?? '') + Number(dig(lease, 'spec', 'leaseDurationSeconds')) * 1000;
    return !holderOf(lease) || holderOf(lease) === holder || !(expires > kube.now());
  }

  /** Writes the Lease if it is still as given. */
  async function write(lease: Manifest | undefined, holderIdentity?: string): Promise<boolean> {
    const until = Date.now() + LIFETIME - MARGIN;
    const renewTime = new Date(kube.now()).toISOString().replace('Z', '000Z');
    const { resourceVersion, uid } = lease?.metadata ?? {};
    const manifest = {
      metadata: homeMetadata(ref, 'lock', { resourceVersion, uid }),
      spec: { holderIdentity, renewTime, leaseDurationSeconds: LIFETIME / 1000 },
    };
    const put = lease ? replaceObject : createAtHome;
    const written = await put(kube, ref, manifest).catch(tolerate(404, 409));
    if (written) held = holderIdentity ? { lease: written, until } : undefined;
    return written !== undefined;
  }

  /** A conflict can be our own write whose reply was lost, so it takes a fresh read to know. */
  async function rewrite(holderIdentity?: string): Promise<boolean> {
    if (await write(held?.lease, holderIdentity)) return true;
    const lease = await getObject(kube, ref);
    return holderOf(lease) === holder && write(lease, holderIdentity);
  }

  return {
    /** Reads the Lease beside other reads, for the first `acquire`. If it changes meanwhile, that write is refused. */
    readAhead(): void {
      early = getObject(kube, ref).catch(() => undefined);
    },
    /** Queues for the lock, and says whether it had to. */
    async acquire(signal: AbortSignal, onQueue: (holder: string) => void): Promise<boolean> {
      let queued = false;
      signal.throwIfAborted();
      const known = await early;
      early = undefined;
      if (known && isFree(known)) await inTurn(write, known, holder);
      while (!held) {
        signal.throwIfAborted();
        const lease = await getObject(kube, ref);
        if (isFree(lease) && (await inTurn(write, lease, holder))) break;
        if (!queued) onQueue(holderOf(lease) ?? 'another run');
        queued = true;
        await sleep(100 + Math.random() * 200, undefined, { signal });
      }
      return queued;
    },
    renew: () =>
      inTurn(async () => {
        if (held && !(await rewrite(holder))) lost = true;
      }),
    release: () =>
      inTurn(async () => {
        try {
          if (held && !lost) await rewrite();
        } finally {
          held = undefined;
        }
      }),
    isLost: () => lost || (held !== undefined && Date.now() > held.until),
  };
}
