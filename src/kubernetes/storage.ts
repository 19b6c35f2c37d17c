import { digList, digText } from '../data/dig.ts';
import {
  Claims,
  GroupSnapshotContents,
  GroupSnapshots,
  Pods,
  SnapshotContents,
  Snapshots,
  Volumes,
} from './builtins.ts';
import { is, type Manifest, type Ref } from './objects.ts';

/** Each kind of claim on stored data, with the cluster-scoped object that stands for the data and points back at it. */
export const storageKinds = [
  { claim: Claims, data: Volumes, reference: 'claimRef', policy: 'persistentVolumeReclaimPolicy' },
  { claim: Snapshots, data: SnapshotContents, reference: 'volumeSnapshotRef', policy: 'deletionPolicy' },
  { claim: GroupSnapshots, data: GroupSnapshotContents, reference: 'volumeGroupSnapshotRef', policy: 'deletionPolicy' },
];

export const standsForData = (ref: Ref): boolean => storageKinds.some(({ data }) => is(ref, data));

/** Whether a volume's or snapshot content's data goes with it. Only a policy of Retain keeps it. */
export function isReclaimed(ref: Ref, body: Manifest | undefined): boolean {
  const kind = storageKinds.find(({ data }) => is(ref, data));
  return !!kind && digText(body, 'spec', kind.policy) !== 'Retain';
}

/** Whether a volume is deleted, with its data, once its claim has gone. Kubernetes has given up on one that has failed. */
export const isLeftToProvisioner = (ref: Ref, body: Manifest | undefined): boolean =>
  is(ref, Volumes) &&
  digText(body, 'spec', 'persistentVolumeReclaimPolicy') === 'Delete' &&
  digText(body, 'status', 'phase') !== 'Failed';

/** The claim that a volume points at. Without a `uid`, the volume is only reserved for a claim of that name. */
export function claimRefOf(volume: Manifest | undefined): { namespace?: string; name?: string; uid?: string } {
  const field = (key: string) => digText(volume, 'spec', 'claimRef', key);
  return { namespace: field('namespace'), name: field('name'), uid: field('uid') };
}

/** The UID of the claim that has a volume, or had it last. */
export const claimOf = (volume: Manifest | undefined): string | undefined => claimRefOf(volume).uid;

/** The claims that a pod mounts by name. */
export function claimsOf(pod: Ref, body: Manifest | undefined): Ref[] {
  const volumes = is(pod, Pods) ? digList(body, 'spec', 'volumes') : [];
  const names = volumes.flatMap((volume) => digText(volume, 'persistentVolumeClaim', 'claimName') ?? []);
  return names.map((name) => ({ type: Claims, name, namespace: pod.namespace }));
}
