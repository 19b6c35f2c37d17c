import { dig, digList, digText } from '../text/json.ts';
import { redactIdentifier } from '../text/redact.ts';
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

export const storageKindOf = (ref: Ref) => storageKinds.find(({ data }) => is(ref, data));

export const standsForData = (ref: Ref): boolean => !!storageKindOf(ref);

/** The claim or snapshot that a volume or content points at, and how much data it holds. */
export function holdingOf(ref: Ref, body: Manifest | undefined): { claim?: Ref & { uid?: string }; size?: string } {
  const kind = storageKindOf(ref);
  const [name, namespace, uid] = ['name', 'namespace', 'uid'].map(
    (key) => kind && digText(body, 'spec', kind.reference, key),
  );
  const size = digText(body, 'spec', 'capacity', 'storage') ?? asQuantity(dig(body, 'status', 'restoreSize'));
  return { claim: kind && name ? { type: kind.claim, name, namespace, uid } : undefined, size };
}

function asQuantity(bytes: unknown): string | undefined {
  if (typeof bytes !== 'number' || bytes <= 0) return undefined;
  const units = ['', 'Ki', 'Mi', 'Gi', 'Ti'];
  const power = Math.min(units.length - 1, Math.max(0, Math.floor(Math.log2(bytes) / 10)));
  return `${+(bytes / 1024 ** power).toFixed(1)}${units[power]}`;
}

/** Whether a volume's or snapshot content's data goes with it. Only a policy of Retain keeps it. */
export function isReclaimed(ref: Ref, body: Manifest | undefined): boolean {
  const kind = storageKindOf(ref);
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

/** For each source of a volume, the fields that find its data in the storage system. */
const handleFields = {
  csi: ['volumeHandle'],
  awsElasticBlockStore: ['volumeID'],
  azureDisk: ['diskURI'],
  azureFile: ['shareName'],
  cephfs: ['monitors', 'path'],
  cinder: ['volumeID'],
  fc: ['targetWWNs', 'lun', 'wwids'],
  flocker: ['datasetName', 'datasetUUID'],
  gcePersistentDisk: ['pdName'],
  glusterfs: ['endpoints', 'path'],
  hostPath: ['path'],
  iscsi: ['targetPortal', 'iqn'],
  local: ['path'],
  nfs: ['server', 'path'],
  photonPersistentDisk: ['pdID'],
  portworxVolume: ['volumeID'],
  quobyte: ['registry', 'volume'],
  rbd: ['pool', 'image'],
  scaleIO: ['system', 'volumeName'],
  storageos: ['volumeNamespace', 'volumeName'],
  vsphereVolume: ['volumePath'],
};

/** Each flexVolume driver has options of its own, which can hold credentials. So only those that locate data are taken. */
const locatingOption =
  /^(?:(?:volume|vol|disk|device|share|image|pool|bucket|container|server|network|export|sub)[_-]?(?:id|name|path|uri)?|path|source|host|id|name)$/i;

/** The driver alone is no handle, since all its volumes share it. */
function flexPartsOf(volume: Manifest | undefined): string[] {
  const flex = dig(volume, 'spec', 'flexVolume');
  const options = Object.entries(dig(flex, 'options') ?? {})
    .filter(([key]) => locatingOption.test(key))
    .map(([key, value]) => `${key}=${value}`);
  return options.length ? [digText(flex, 'driver') ?? '', ...options.sort()] : [];
}

/** A path means nothing without its node, and many nodes have the same ones. */
function nodesOf(volume: Manifest | undefined): string[] {
  if (!dig(volume, 'spec', 'local') && !dig(volume, 'spec', 'hostPath')) return [];
  return digList(volume, 'spec', 'nodeAffinity', 'required', 'nodeSelectorTerms')
    .flatMap((term) => digList(term, 'matchExpressions'))
    .flatMap((expression) => digList(expression, 'values').map(String));
}

/** What the storage system calls the snapshot that a content stands for. */
export function snapshotHandleOf(content: Manifest | undefined): string | undefined {
  const handle = digText(content, 'status', 'snapshotHandle') ?? digText(content, 'spec', 'source', 'snapshotHandle');
  return handle && redactIdentifier(handle);
}

/** A handle in one spelling. An in-tree volume names an EBS or GCE disk in another way than its CSI driver. */
export function plainHandle(spelled: string): string {
  const handle = spelled.replace(/(?<=[^:/])\/$/, '');
  return /(?:^aws:\/\/[^/]*|\/disks)\/([^/]+)$/.exec(handle)?.[1] ?? handle;
}

/** That of a volume or snapshot. */
export function plainHandleOf(body: Manifest): string | undefined {
  const handle = storageOf(body).handle ?? snapshotHandleOf(body);
  return handle && plainHandle(handle);
}

/** Where a volume's data is, and how much room it takes. */
export function storageOf(volume: Manifest | undefined): { handle?: string; size?: string } {
  const named = Object.entries(handleFields).flatMap(([source, fields]) =>
    fields.flatMap((field) => dig(volume, 'spec', source, field)?.toString() ?? []),
  );
  const parts = [...named, ...flexPartsOf(volume)];
  const handle = parts.length ? [...nodesOf(volume), ...parts].map(redactIdentifier).join(':') : undefined;
  return { handle, size: digText(volume, 'spec', 'capacity', 'storage') };
}

/** What a claim has, or else what it asks for. */
export const claimSize = (claim: Manifest | undefined): string | undefined =>
  digText(claim, 'status', 'capacity', 'storage') ?? digText(claim, 'spec', 'resources', 'requests', 'storage');

/** The bytes of a Kubernetes quantity, such as `1.5Gi`, `500M` or `1e9`. */
export function bytesIn(quantity = ''): number {
  const [, amount = quantity, unit = '', binary] = /^(.*?)([kKMGTPE])(i)?$/.exec(quantity) ?? [];
  const power = unit ? 'KMGTPE'.indexOf(unit.toUpperCase()) + 1 : 0;
  // Kubernetes writes a fraction of a byte in thousandths.
  const value = amount.endsWith('m') ? Number(amount.slice(0, -1)) / 1000 : Number(amount);
  return (value || 0) * (binary ? 1024 : 1000) ** power;
}
