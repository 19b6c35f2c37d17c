import { groupBy } from '../../collections.ts';
import { ApiServices, isCustom, Policies } from '../../kube/builtins.ts';
import {
  groupOf,
  type Item,
  type Manifest,
  managersOf,
  type ResourceType,
  toItem,
  versionOf,
} from '../../kube/objects.ts';

/** A saved object's type, whatever its version: `Pod`, or `Job.batch`. */
export function kindName({ apiVersion = '', kind = '' }: Manifest): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

export const isA = (object: Manifest, type: ResourceType): boolean =>
  object.kind === type.kind && groupOf(object.apiVersion ?? '') === type.group;

/** What two objects share if only one of them can exist. */
export const placeOf = (object: Manifest): string =>
  `${kindName(object)}/${object.metadata.namespace ?? ''}/${object.metadata.name}`;

/** Its metadata, for the tests that take an item. Its type may not be served, so the plural is a guess. */
export function itemOf(object: Manifest): Item {
  const { apiVersion = '', kind = '', metadata } = object;
  const type = { group: groupOf(apiVersion), version: versionOf(apiVersion), kind };
  return toItem({ ...type, resource: `${kind.toLowerCase()}s`, namespaced: !!metadata.namespace }, object);
}

export const isCustomResource = ({ apiVersion = '' }: Manifest): boolean => isCustom({ group: groupOf(apiVersion) });

/** Whether it makes the API server call out to something, which has to be running first. */
export const callsOut = (object: Manifest): boolean =>
  groupOf(object.apiVersion ?? '') === Policies.group || isA(object, ApiServices);

const deployers = [
  'Application.argoproj.io',
  'ApplicationSet.argoproj.io',
  'Kustomization.kustomize.toolkit.fluxcd.io',
  'HelmRelease.helm.toolkit.fluxcd.io',
];

/** Whether Argo CD or Flux deploys something for it. */
export const isDeployer = (object: Manifest): boolean => deployers.includes(kindName(object));

/** The UID of the owner that controls it. */
export const controllerOf = ({ metadata }: Manifest): string | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller)?.uid;

/** Whether a client wrote this field, as opposed to the API server or the scheduler filling it in. */
export function wasChosen(object: Manifest, field: string): boolean {
  const applied = object.metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'] ?? '';
  const isManaged = managersOf(object, 'f:spec', `f:${field}`).length > 0;
  return isManaged || applied.includes(`"${field}":`);
}

/** The order in which objects come back. Each is a step of the plan. */
export const stages = [
  'namespaces',
  'definitions',
  'accounts',
  'bindings',
  'configuration',
  'volumes',
  'claims',
  // A range would refuse the claims that are older than it is. New pods have to get its defaults.
  'limits',
  'services',
  'custom',
  // The ReplicaSets that a Deployment in the middle of a rollout has to find.
  'rollouts',
  'workloads',
  // A new quota refuses everything that it counts until its controller has added up the namespace.
  'quotas',
  // Custom resources that pass through a webhook which is among the workloads. Only an inspection can tell those.
  'served',
  'webhooks',
  'deployers',
] as const;
export type Stage = (typeof stages)[number];

const kindsOf: Partial<Record<Stage, string[]>> = {
  namespaces: ['Namespace'],
  definitions: ['CustomResourceDefinition'],
  accounts: ['ServiceAccount', 'Role', 'ClusterRole'],
  bindings: ['RoleBinding', 'ClusterRoleBinding'],
  volumes: ['PersistentVolume'],
  claims: ['PersistentVolumeClaim'],
  limits: ['LimitRange'],
  services: ['Service', 'Endpoints', 'EndpointSlice', 'Ingress'],
  workloads: ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'CronJob', 'Job', 'Pod'],
  quotas: ['ResourceQuota'],
};

export function stageOf(object: Manifest): Stage {
  if (callsOut(object)) return 'webhooks';
  if (isCustomResource(object)) return isDeployer(object) ? 'deployers' : 'custom';
  if (object.kind === 'ReplicaSet' && controllerOf(object)) return 'rollouts';
  return stages.find((stage) => kindsOf[stage]?.includes(object.kind ?? '')) ?? 'configuration';
}

export const inStages = (objects: Manifest[]): Manifest[] => {
  const byStage = groupBy(objects, stageOf);
  return stages.flatMap((stage) => byStage.get(stage) ?? []);
};
