import { Leases, Namespaces } from '../../kubernetes/builtins.ts';
import { keyOf } from '../../kubernetes/etcd-keys.ts';
import { type Ref, toItem } from '../../kubernetes/objects.ts';
import type { Kube } from '../client.ts';
import { listObjects } from '../list.ts';
import { getObject, METADATA } from '../objects.ts';
import type { Etcd } from './client.ts';

/**
 * Whether this etcd is the one behind this API server. Two young clusters can agree on a revision by chance, so the
 * UID must match too. A restored copy has that UID, so the most recently renewed Lease must match as well.
 */
export async function isOwnEtcd(kube: Kube, etcd: Etcd, prefix: string): Promise<boolean> {
  async function agreeOn(ref: Ref) {
    // An object can change between the two reads.
    for (let tries = 0; tries < 3; tries++) {
      const [live, stored] = await Promise.all([getObject(kube, ref, METADATA), etcd.get(keyOf(prefix, ref))]);
      if (!live?.metadata.uid || !stored || stored.revision !== live.metadata.resourceVersion) continue;
      if (stored.value.includes(live.metadata.uid)) return 'uid';
      return stored.value.subarray(0, 8).toString() === 'k8s:enc:' ? 'revision' : undefined;
    }
    return undefined;
  }
  const leases = await listObjects(kube, Leases, { namespace: 'kube-system' }, (lease) => toItem(Leases, lease));
  const newest = leases.sort((a, b) => Number(b.resourceVersion) - Number(a.resourceVersion)).slice(0, 1);
  const proofs = await Promise.all([{ type: Namespaces, name: 'kube-system' }, ...newest].map(agreeOn));
  return proofs.every(Boolean) && (proofs.length > 1 || proofs[0] === 'uid');
}
