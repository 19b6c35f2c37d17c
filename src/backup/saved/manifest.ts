import { unique, unlessEmpty } from '../../collections.ts';
import { knownOperator } from '../../controllers/catalogue/lookup.ts';
import type { Catalogue } from '../../controllers/catalogue/types.ts';
import { builtInFinalizers, Claims, Jobs, marks, Pods, Snapshots } from '../../kube/builtins.ts';
import type { Manifest } from '../../kube/objects.ts';
import { dig } from '../../text/json.ts';
import { packed, withFields } from '../packed.ts';
import { isA, isCustomResource, itemOf, wasChosen } from './kinds.ts';
import { isToken } from './left-out.ts';

type Path = string[];

const annotation = (key: string): Path => ['metadata', 'annotations', key];
const jobUids = ['controller-uid', 'batch.kubernetes.io/controller-uid'];
const ours = [marks.nudged, marks.recreated, marks.hooksPassed, marks.restoring].map(annotation);

/** Fields that tie an object to its former life, and would make its creation fail or misbind. */
function tiesOf(object: Manifest): Path[] {
  if (isA(object, Jobs) && dig(object, 'spec', 'manualSelector') !== true) {
    const labels = jobUids.flatMap((key) => [
      ['metadata', 'labels', key],
      ['spec', 'template', 'metadata', 'labels', key],
    ]);
    return [['spec', 'selector'], ...labels];
  }
  if (isA(object, Pods))
    return [['spec', 'ephemeralContainers'], ...(wasChosen(object, 'nodeName') ? [] : [['spec', 'nodeName']])];
  if (isA(object, Claims)) return [annotation('pv.kubernetes.io/bind-completed')];
  // The token names the account's old UID. Without one, Kubernetes issues another.
  if (isToken(object)) return [annotation('kubernetes.io/service-account.uid'), ['data', 'token']];
  return [];
}

/** The object, or a copy if it has some of these fields, without them. */
export function without(object: Manifest, paths: Path[]): Manifest {
  const present = paths.filter((path) => dig(object, ...path) !== undefined);
  if (!present.length) return object;
  const copy = structuredClone(object);
  for (const path of present) {
    const parent = dig(copy, ...path.slice(0, -1));
    if (parent) Reflect.deleteProperty(parent, path.at(-1) ?? '');
  }
  return packed(copy);
}

const CHOSEN_METADATA = ['name', 'generateName', 'namespace', 'labels', 'annotations', 'finalizers'];

/** A saved object as a manifest that can be created again. It has no owners, and only a custom resource has a status. */
export function creatable(object: Manifest, catalogue: Catalogue): Manifest {
  const untied = without(object, [...ours, ...tiesOf(object)]);
  const { annotations = {}, finalizers } = untied.metadata;
  const lasting = finalizers?.filter(
    (finalizer) =>
      !builtInFinalizers.has(finalizer) && !knownOperator(catalogue, finalizer, itemOf(object).type)?.transient,
  );
  const metadata = withFields(untied.metadata, CHOSEN_METADATA, {
    finalizers: unlessEmpty(lasting),
    ...(!Object.keys(annotations).length && { annotations: undefined }),
  });
  const content = Object.keys(untied).filter((field) => field !== 'status');
  const fields = unique([
    'apiVersion',
    'kind',
    'metadata',
    ...content,
    ...(isCustomResource(object) ? ['status'] : []),
  ]);
  return withFields(untied, fields, { metadata });
}

/** A claim would wait for ever for a snapshot, or a claim to clone, that has gone. A populator's source stays. */
function originsOf(claim: Manifest): Path[] {
  const paths = ['dataSource', 'dataSourceRef'].map((field) => ['spec', field]);
  return paths.filter((path) => [Snapshots, Claims].some(({ kind }) => kind === dig(claim, ...path, 'kind')));
}

/** A claim that asks for a new, empty volume. */
export const unbound = (claim: Manifest): Manifest =>
  without(claim, [
    ['spec', 'volumeName'],
    ...originsOf(claim),
    ...['pv.kubernetes.io/bound-by-controller', 'volume.kubernetes.io/selected-node'].map(annotation),
    ...['volume.kubernetes.io/storage-provisioner', 'volume.beta.kubernetes.io/storage-provisioner'].map(annotation),
  ]);

/** A volume that is reserved for its claim by name, so that a new claim of that name binds it and no other can. */
export const reserved = (volume: Manifest): Manifest =>
  without(volume, [
    ['spec', 'claimRef', 'uid'],
    ['spec', 'claimRef', 'resourceVersion'],
  ]);

/** A Service that asks for new cluster IPs. */
export const withoutIps = (service: Manifest): Manifest =>
  without(service, [
    ['spec', 'clusterIP'],
    ['spec', 'clusterIPs'],
  ]);
