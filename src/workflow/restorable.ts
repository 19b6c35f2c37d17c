import { builtInFinalizers, marks } from '../model/builtins.ts';
import { dig, type Manifest } from '../model/objects.ts';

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
