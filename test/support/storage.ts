import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crd, manifest } from './manifests.ts';
import { until } from './processes.ts';

const DRIVER = 'files.example.test';
const SNAPSHOTS = 'snapshot.storage.k8s.io/v1';
const PROTECTION = 'snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection';

export const claimOn = (namespace, name, metadata = {}) =>
  manifest(
    'v1',
    'PersistentVolumeClaim',
    { namespace, name, ...metadata },
    {
      spec: { storageClassName: 'files', accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '50Gi' } } },
    },
  );

/**
 * Plays a storage driver whose disks and snapshots are directories. Like a real one, it provisions what Kubernetes
 * asks it for with the policy Delete, and removes the directory of whatever is released with that policy.
 */
export async function playStorage({ admin, dir }) {
  const disk = (handle) => join(dir, 'disks', handle);
  const definitions = Object.entries({ VolumeSnapshot: 'Namespaced', VolumeSnapshotContent: 'Cluster' }).map(
    ([kind, scope]) => crd('snapshot.storage.k8s.io', kind, { scope }),
  );
  for (const { metadata } of definitions) metadata.annotations = { 'api-approved.kubernetes.io': 'unapproved' };
  const storageClass = manifest('storage.k8s.io/v1', 'StorageClass', { name: 'files' }, { provisioner: DRIVER });
  await Promise.all([storageClass, ...definitions].map((object) => admin.create(object)));

  const provisioned = new Set();
  async function provision({ metadata: { namespace, name, uid, annotations }, spec }) {
    const isAsked = annotations?.['volume.kubernetes.io/storage-provisioner'] === DRIVER;
    if (!isAsked || spec.volumeName || provisioned.has(uid)) return;
    provisioned.add(uid);
    mkdirSync(disk(uid), { recursive: true });
    const volume = {
      storageClassName: 'files',
      accessModes: spec.accessModes,
      capacity: spec.resources.requests,
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { namespace, name, uid },
      csi: { driver: DRIVER, volumeHandle: uid },
    };
    const metadata = { name: `pvc-${uid}`, annotations: { 'pv.kubernetes.io/provisioned-by': DRIVER } };
    await admin.create(manifest('v1', 'PersistentVolume', metadata, { spec: volume }));
  }
  async function reclaim(volume) {
    const { csi, persistentVolumeReclaimPolicy } = volume.spec;
    if (csi?.driver !== DRIVER || volume.status.phase !== 'Released' || persistentVolumeReclaimPolicy !== 'Delete')
      return;
    rmSync(disk(csi.volumeHandle), { recursive: true, force: true });
    await admin.delete(volume);
  }

  // The snapshot controller deletes a content at the moment when its snapshot goes, and never later.
  const bound = new Set();
  const handleOf = (content) => content.status?.snapshotHandle ?? content.spec.source.snapshotHandle;
  async function syncContent(content, snapshots) {
    const { volumeSnapshotRef: ref, deletionPolicy, source } = content.spec;
    if (content.metadata.deletionTimestamp) {
      if (deletionPolicy === 'Delete') rmSync(disk(handleOf(content)), { recursive: true, force: true });
      return admin.patch(content, { metadata: { finalizers: [] } });
    }
    const own = snapshots.find(({ metadata }) => metadata.namespace === ref.namespace && metadata.name === ref.name);
    if (!ref.uid && source.snapshotHandle && own?.spec.source.volumeSnapshotContentName === content.metadata.name) {
      const spec = { volumeSnapshotRef: { uid: own.metadata.uid } };
      await admin.patch(content, { metadata: { finalizers: [PROTECTION] }, spec });
      return admin.patch(own, { status: { boundVolumeSnapshotContentName: content.metadata.name } });
    }
    if (own && own.metadata.uid === ref.uid) bound.add(ref.uid);
    else if (bound.delete(ref.uid) && (await admin.get(content)).spec.deletionPolicy === 'Delete')
      await admin.delete(content);
  }

  let rounds = 0;
  let stopped = false;
  const playing = until(async () => {
    const contents = await admin.list(SNAPSHOTS, 'VolumeSnapshotContent');
    const [claims, volumes, snapshots] = await Promise.all([
      admin.list('v1', 'PersistentVolumeClaim'),
      admin.list('v1', 'PersistentVolume'),
      admin.list(SNAPSHOTS, 'VolumeSnapshot'),
    ]);
    await Promise.allSettled([
      ...claims.map(provision),
      ...volumes.map(reclaim),
      ...contents.map((content) => syncContent(content, snapshots)),
    ]);
    rounds++;
    return stopped;
  }, Infinity);

  /** Waits until the driver has seen all that has happened so far. */
  async function settled() {
    const seen = rounds + 2;
    await until(() => rounds >= seen);
  }
  const volumeOf = (claim) =>
    until(async () => {
      const { spec, status } = await admin.get(claim);
      return status.phase === 'Bound' && admin.get(manifest('v1', 'PersistentVolume', { name: spec.volumeName }));
    });
  const contentOf = (snapshot) =>
    until(async () => {
      const name = (await admin.get(snapshot)).status.boundVolumeSnapshotContentName;
      return admin.get(manifest(SNAPSHOTS, 'VolumeSnapshotContent', { name }));
    });
  const fileOf = (data) => join(disk(data.spec.csi?.volumeHandle ?? handleOf(data)), 'orders.txt');

  return {
    settled,
    volumeOf,
    contentOf,
    /** The text of the one file on a volume or snapshot content, or undefined if that is empty or destroyed. */
    read: (data) => (existsSync(fileOf(data)) ? readFileSync(fileOf(data), 'utf8') : undefined),
    /** Creates a claim, and writes a file to the volume that it gets. */
    async claim(wanted, text) {
      const claim = await admin.create(wanted);
      const volume = await volumeOf(claim);
      writeFileSync(fileOf(volume), text);
      return { claim, volume };
    },
    async snapshot(metadata, text, deletionPolicy = 'Delete') {
      const name = `snapcontent-${crypto.randomUUID()}`;
      const rest = {
        spec: { source: { persistentVolumeClaimName: 'data' } },
        status: { boundVolumeSnapshotContentName: name },
      };
      const snapshot = await admin.create(manifest(SNAPSHOTS, 'VolumeSnapshot', metadata, rest));
      const { uid } = snapshot.metadata;
      const volumeSnapshotRef = { namespace: metadata.namespace, name: metadata.name, uid };
      const content = await admin.create(
        manifest(
          SNAPSHOTS,
          'VolumeSnapshotContent',
          { name, finalizers: [PROTECTION] },
          {
            spec: { driver: DRIVER, deletionPolicy, source: { volumeHandle: 'source' }, volumeSnapshotRef },
            status: { snapshotHandle: uid, restoreSize: 2 ** 30 },
          },
        ),
      );
      bound.add(uid);
      mkdirSync(disk(uid), { recursive: true });
      writeFileSync(fileOf(content), text);
      return { snapshot, content };
    },
    stop() {
      stopped = true;
      return playing;
    },
  };
}

/** Such as "Retain, kept" or "Delete". */
export async function policyOf({ admin }, data) {
  const { metadata, spec } = await admin.get(data);
  const policy = spec.persistentVolumeReclaimPolicy ?? spec.deletionPolicy;
  return metadata.annotations?.['unstick/kept'] ? `${policy}, kept` : policy;
}
