import { groupBy } from '../../collections.ts';
import {
  Claims,
  ConfigMaps,
  Deployments,
  Endpoints,
  Jobs,
  Pods,
  podHasFinished,
  Secrets,
  ServiceAccounts,
  Services,
  trueConditions,
  Volumes,
} from '../../kube/builtins.ts';
import type { Manifest } from '../../kube/objects.ts';
import { isReclaimed, storageKinds } from '../../kube/storage.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { controllerOf, isA, kindName } from './kinds.ts';

/** Why something that was deleted is not created again. */
export type LeftOut = 'remade' | 'finished' | 'hook' | 'destroyed' | 'snapshot' | 'token';

const madeByControllers = [
  'Pod',
  'ReplicaSet.apps',
  'ControllerRevision.apps',
  'Job.batch',
  'EndpointSlice.discovery.k8s.io',
];
const madeByNodes = ['Node', 'CSINode.storage.k8s.io', 'VolumeAttachment.storage.k8s.io'];
const hookMarks = ['helm.sh/hook', 'argocd.argoproj.io/hook'];

/** Makes the function that tells why one of these objects is left out, if it is. */
export function leftOutAmong(objects: Manifest[]): (object: Manifest) => LeftOut | undefined {
  const address = ({ metadata }: Manifest) => `${metadata.namespace}/${metadata.name}`;
  const selecting = new Set(objects.filter((one) => isA(one, Services) && dig(one, 'spec', 'selector')).map(address));
  const pods = new Map(objects.filter((one) => isA(one, Pods)).map((pod) => [pod.metadata.uid, pod]));
  const rolling = inRollouts(objects);

  /** Creating these would race their controller, or run a Job's pod twice. */
  function isRemade(object: Manifest): boolean {
    const { name, labels = {}, annotations = {}, ownerReferences: owners = [] } = object.metadata;
    const kind = kindName(object);
    if (isA(object, Endpoints)) return selecting.has(address(object)) || 'endpoints.kubernetes.io/managed-by' in labels;
    if (isA(object, ConfigMaps) && name === 'kube-root-ca.crt') return true;
    if (isBlankAccount(object) || madeByNodes.includes(kind) || 'kubernetes.io/config.mirror' in annotations)
      return true;
    if (madeByControllers.includes(kind)) return !!controllerOf(object) && !rolling.has(object);
    return owners.length > 0 && owners.every(({ uid }) => isPodLeftOut(pods.get(uid)));
  }
  const isPodLeftOut = (pod?: Manifest): boolean => !!pod && reason(pod) !== undefined;

  function reason(object: Manifest): LeftOut | undefined {
    const { name, annotations = {} } = object.metadata;
    if (isRemade(object)) return 'remade';
    if (isA(object, Jobs) || isA(object, Pods)) {
      if (hookMarks.some((mark) => mark in annotations)) return 'hook';
      return hasFinished(object) ? 'finished' : undefined;
    }
    if (isA(object, Volumes)) return keepsData(object) ? undefined : 'destroyed';
    if (storageKinds.some(({ claim, data }) => claim !== Claims && (isA(object, claim) || isA(object, data))))
      return 'snapshot';
    const isGenerated =
      isToken(object) && name.slice(0, -5) === `${annotations['kubernetes.io/service-account.name']}-token-`;
    return isGenerated ? 'token' : undefined;
  }
  return reason;
}

const revisionOf = ({ metadata }: Manifest) => metadata.annotations?.['deployment.kubernetes.io/revision'];

/** The ReplicaSets that a Deployment would not make again: it had pods of an earlier template, or it is paused. */
function inRollouts(objects: Manifest[]): Set<Manifest> {
  const active = objects.filter((one) => kindName(one) === 'ReplicaSet.apps' && dig(one, 'spec', 'replicas') !== 0);
  const byOwner = groupBy(active, controllerOf);
  return new Set(
    objects.flatMap((owner) => {
      const sets = (isA(owner, Deployments) && byOwner.get(owner.metadata.uid)) || [];
      const isApart = (set: Manifest) => revisionOf(set) !== revisionOf(owner) || dig(owner, 'spec', 'paused');
      return sets.some(isApart) ? sets : [];
    }),
  );
}

function hasFinished(object: Manifest): boolean {
  const ends = ['Complete', 'Failed', 'SuccessCriteriaMet', 'FailureTarget'];
  return podHasFinished(object) || trueConditions(object).some(({ type = '' }) => ends.includes(type));
}

export const keepsData = (volume: Manifest): boolean =>
  !isReclaimed({ type: Volumes, name: volume.metadata.name }, volume);

export const isToken = (object: Manifest): boolean =>
  isA(object, Secrets) && object.type === 'kubernetes.io/service-account-token';

export const isDefaultAccount = (object: Manifest): boolean =>
  isA(object, ServiceAccounts) && object.metadata.name === 'default';

/** The `default` ServiceAccount as Kubernetes makes it in every namespace. */
export function isBlankAccount(object: Manifest): boolean {
  if (!isDefaultAccount(object)) return false;
  const { apiVersion: _version, kind: _kind, secrets: _secrets, metadata, ...settings } = object;
  const hasOwnSecret = digList(object, 'secrets').some((one) => !digText(one, 'name')?.startsWith('default-token-'));
  const hasMetadata = metadata.annotations || metadata.labels || metadata.finalizers || metadata.ownerReferences;
  return !hasOwnSecret && !hasMetadata && !Object.keys(settings).length;
}
