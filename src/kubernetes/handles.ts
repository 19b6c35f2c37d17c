import { dig, digList, digText } from '../data/dig.ts';
import { redactIdentifier } from '../text/redact.ts';
import type { Manifest } from './objects.ts';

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

/** Where a volume's data is, and how much room it takes. */
export function storageOf(volume: Manifest | undefined): { handle?: string; size?: string } {
  const named = Object.entries(handleFields).flatMap(([source, fields]) =>
    fields.flatMap((field) => dig(volume, 'spec', source, field)?.toString() ?? []),
  );
  const parts = [...named, ...flexPartsOf(volume)];
  const handle = parts.length ? [...nodesOf(volume), ...parts].map(redactIdentifier).join(':') : undefined;
  return { handle, size: digText(volume, 'spec', 'capacity', 'storage') };
}
