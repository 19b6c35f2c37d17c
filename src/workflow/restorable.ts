import { dig } from '../data/dig.ts';
import { builtInFinalizers, marks } from '../kubernetes/builtins.ts';
import type { Manifest } from '../kubernetes/objects.ts';

const jobUids = ['controller-uid', 'batch.kubernetes.io/controller-uid'];

/** Fields that tie an object to its former life, and would make its creation fail or misbind. */
const bound: Record<string, string[][]> = {
  Job: [
    ['spec', 'selector'],
    ...jobUids.flatMap((key) => [
      ['metadata', 'labels', key],
      ['spec', 'template', 'metadata', 'labels', key],
    ]),
  ],
  Pod: [['spec', 'ephemeralContainers']],
  PersistentVolume: [
    ['spec', 'claimRef', 'uid'],
    ['spec', 'claimRef', 'resourceVersion'],
  ],
  PersistentVolumeClaim: [['metadata', 'annotations', 'pv.kubernetes.io/bind-completed']],
  Secret: [['metadata', 'annotations', 'kubernetes.io/service-account.uid']],
  Service: [
    ['spec', 'clusterIP'],
    ['spec', 'clusterIPs'],
  ],
};
const ours = [marks.nudged, marks.recreated, marks.hooksPassed].map((key) => ['metadata', 'annotations', key]);

/** A saved object as a manifest that can be created again. It keeps references to the given owners only. */
export function restorable(
  { apiVersion, kind = '', metadata, status: _, ...rest }: Manifest,
  owners: Set<string>,
): Manifest {
  const { name, namespace, labels, annotations } = metadata;
  const nonEmpty = <T>(values?: T[]) => (values?.length ? values : undefined);
  const finalizers = nonEmpty(metadata.finalizers?.filter((finalizer) => !builtInFinalizers.has(finalizer)));
  const ownerReferences = nonEmpty(metadata.ownerReferences?.filter(({ uid }) => owners.has(uid)));
  const manifest = {
    apiVersion,
    kind,
    metadata: { name, namespace, labels, annotations, finalizers, ownerReferences },
    ...rest,
  };

  const chosenByHand =
    dig(manifest, 'spec', 'clusterIP') === 'None' || dig(manifest, 'spec', 'manualSelector') === true;
  const builtIn = apiVersion === 'v1' || apiVersion === 'batch/v1';
  for (const path of [...ours, ...(builtIn && !chosenByHand ? (bound[kind] ?? []) : [])]) {
    const parent = dig(manifest, ...path.slice(0, -1));
    if (parent) Reflect.deleteProperty(parent, path.at(-1) ?? '');
  }
  if (!Object.keys(annotations ?? {}).length) manifest.metadata.annotations = undefined;
  return manifest;
}

const madeByControllers =
  /^(v1 Pod|apps\/v1 (ReplicaSet|ControllerRevision)|batch\/v1 Job|discovery\.k8s\.io\/\w+ EndpointSlice)$/;

/** Tells which objects Kubernetes makes again from the others. Applying those would race it, or run a Job's pod twice. */
export function remadeAmong(objects: Manifest[]): (object: Manifest) => boolean {
  const uids = new Set(objects.map(({ metadata }) => metadata.uid));
  const place = ({ metadata }: Manifest) => `${metadata.namespace}/${metadata.name}`;
  const selecting = new Set(
    objects.filter((object) => object.kind === 'Service' && dig(object, 'spec', 'selector')).map(place),
  );
  return (object) => {
    const { apiVersion, kind, metadata, secrets: _, ...rest } = object;
    const type = `${apiVersion} ${kind}`;
    if (type === 'v1 Endpoints') return selecting.has(place(object));
    if (type === 'v1 ConfigMap') return metadata.name === 'kube-root-ca.crt';
    if (type === 'v1 ServiceAccount') {
      return metadata.name === 'default' && !metadata.annotations && !metadata.labels && !Object.keys(rest).length;
    }
    return (
      madeByControllers.test(type) &&
      !!metadata.ownerReferences?.some(({ controller, uid }) => controller && uids.has(uid))
    );
  };
}
