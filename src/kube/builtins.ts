import { unique } from '../collections.ts';
import { dig, digList, digText } from '../text/json.ts';
import { type Item, is, type Manifest, type Ref, type ResourceType, typeName } from './objects.ts';

function type(group: string, kind: string, namespaced: boolean, resource = `${kind.toLowerCase()}s`): ResourceType {
  return { group, version: 'v1', resource, kind, namespaced };
}
const admission = 'admissionregistration.k8s.io';
export const RBAC = 'rbac.authorization.k8s.io';

export const Namespaces = type('', 'Namespace', false);
export const Nodes = type('', 'Node', false);
export const Pods = type('', 'Pod', true);
export const Services = type('', 'Service', true);
export const ServiceAccounts = type('', 'ServiceAccount', true);
export const Endpoints = type('', 'Endpoints', true, 'endpoints');
export const Secrets = type('', 'Secret', true);
export const ConfigMaps = type('', 'ConfigMap', true);
export const Events = type('', 'Event', true);
export const Claims = type('', 'PersistentVolumeClaim', true);
export const ResourceClaims = type('resource.k8s.io', 'ResourceClaim', true);
export const Volumes = type('', 'PersistentVolume', false);
export const StorageClasses = type('storage.k8s.io', 'StorageClass', false, 'storageclasses');
export const Attachments = type('storage.k8s.io', 'VolumeAttachment', false);
const snapshots = 'snapshot.storage.k8s.io';
export const Snapshots = type(snapshots, 'VolumeSnapshot', true);
export const SnapshotContents = type(snapshots, 'VolumeSnapshotContent', false);
export const GroupSnapshots = type(`group${snapshots}`, 'VolumeGroupSnapshot', true);
export const GroupSnapshotContents = type(`group${snapshots}`, 'VolumeGroupSnapshotContent', false);
export const Deployments = type('apps', 'Deployment', true);
export const StatefulSets = type('apps', 'StatefulSet', true);
export const DaemonSets = type('apps', 'DaemonSet', true);
export const Jobs = type('batch', 'Job', true);
export const CronJobs = type('batch', 'CronJob', true);
export const Leases = type('coordination.k8s.io', 'Lease', true);
export const Roles = type(RBAC, 'Role', true);
export const RoleBindings = type(RBAC, 'RoleBinding', true);
export const ClusterRoles = type(RBAC, 'ClusterRole', false);
export const ClusterRoleBindings = type(RBAC, 'ClusterRoleBinding', false);
export const Crds = type('apiextensions.k8s.io', 'CustomResourceDefinition', false);
export const ApiServices = type('apiregistration.k8s.io', 'APIService', false);
export const ValidatingWebhooks = type(admission, 'ValidatingWebhookConfiguration', false);
export const MutatingWebhooks = type(admission, 'MutatingWebhookConfiguration', false);
export const Policies = type(admission, 'ValidatingAdmissionPolicy', false, 'validatingadmissionpolicies');
/** Its version depends on the cluster's. */
export const MutatingPolicies = type(admission, 'MutatingAdmissionPolicy', false, 'mutatingadmissionpolicies');

export const bindingsOf = (policies: ResourceType): ResourceType => ({
  ...policies,
  resource: policies.resource.replace(/policies$/, 'policybindings'),
  kind: `${policies.kind}Binding`,
});

export const withBindings = (policies: ResourceType[]): ResourceType[] =>
  policies.flatMap((type) => [type, bindingsOf(type)]);

export const interceptorTypes = [MutatingWebhooks, ValidatingWebhooks, ...withBindings([Policies, MutatingPolicies])];

const builtInGroups =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|networking|node|resource|scheduling|storage|storagemigration|(flowcontrol|internal)\.apiserver|rbac\.authorization)\.k8s\.io)$/;

export const isCustom = ({ group }: Pick<ResourceType, 'group'>): boolean => !builtInGroups.test(group);

/** Admission configuration. No webhook can intercept it, and a policy only that of webhooks. */
export const isAdmission = (ref: Ref): boolean => ref.type.group === admission;

/** Deleting a Namespace or a CRD deletes all that it contains. */
export const isContainer = (ref: Ref): boolean => is(ref, Namespaces) || is(ref, Crds);

export const systemNamespaces = ['default', 'kube-system', 'kube-public', 'kube-node-lease', 'unstick-system'];

/** The namespace that an object is in, or that it is. */
export const namespaceOf = (ref: Ref): string | undefined => (is(ref, Namespaces) ? ref.name : ref.namespace);

export const JOB_TRACKING = 'batch.kubernetes.io/job-tracking';
export const VOLUME_CLEANUP = 'kubernetes.io/pv-controller';

/** Finalizers that Kubernetes clears itself, each with what it waits for. They are never simply removed. */
export const builtInFinalizers = new Map([
  ['kubernetes', 'the namespace to be empty'],
  ['foregroundDeletion', 'its dependents to go'],
  ['orphan', 'its dependents to be released'],
  ['customresourcecleanup.apiextensions.k8s.io', 'its instances to go'],
  ['kubernetes.io/pvc-protection', 'the pods that mount it to go'],
  ['kubernetes.io/pv-protection', 'its claim to go'],
  [VOLUME_CLEANUP, 'its storage to be deleted'],
  ['scheduling.k8s.io/podgroup-protection', 'its pods to end'],
  [JOB_TRACKING, 'its Job to count it'],
  ['kubernetes.io/vac-protection', 'the volumes that use it to go'],
  ['networking.k8s.io/service-cidr-finalizer', 'its addresses to be released'],
  ['resource.kubernetes.io/delete-protection', 'the pods that use it to go'],
]);

/** A Namespace has a second list of finalizers, which only its `finalize` subresource can change. */
export const specFinalizers = (namespace: Manifest | undefined): string[] =>
  (dig(namespace, 'spec', 'finalizers') as string[] | undefined) ?? [];

export const allFinalizers = (item: Item, body?: Manifest): string[] =>
  is(item, Namespaces) ? unique([...item.finalizers, ...specFinalizers(body)]) : item.finalizers;

export const foreignFinalizers = (item: Item, body?: Manifest): string[] =>
  allFinalizers(item, body).filter((name) => !builtInFinalizers.has(name));

/** The entries of `status.conditions` that hold. */
export const trueConditions = (object: Manifest | undefined): { type?: string; message?: string }[] =>
  digList(object, 'status', 'conditions')
    .filter((condition) => dig(condition, 'status') === 'True')
    .map((condition) => ({ type: digText(condition, 'type'), message: digText(condition, 'message') }));

export const podHasFinished = (pod: Manifest | undefined): boolean =>
  ['Succeeded', 'Failed'].includes(digText(pod, 'status', 'phase') ?? '');

/** What every namespace has, and what controllers make for other objects. */
export const isIncidental = (item: Item): boolean =>
  is(item, Events) ||
  item.owners.length > 0 ||
  /^(endpoints\/.*|serviceaccounts\/default|configmaps\/kube-root-ca\.crt|secrets\/default-token-\w{5})$/.test(
    `${item.type.resource}/${item.name}`,
  );

/** The annotations that unstick reads or writes. */
export const marks = {
  protected: 'unstick/protected',
  nudged: 'unstick/nudged',
  recreated: 'unstick/recreated',
  /** On an object whose restore is not complete. It holds the UID of the saved one. */
  restoring: 'unstick/restoring',
  /** On a Helm record that a run marked as uninstalling. It holds that record's UID. */
  uninstalling: 'unstick/uninstalling',
  /** On a volume or snapshot content that `--keep-data` has switched to Retain. */
  kept: 'unstick/kept',
  /** On the admission policy that limits unstick's rights. It holds the patterns, with commas between them. */
  namespaces: 'unstick/namespaces',
  hook: 'unstick/hook',
  hooksPassed: 'unstick/hooks-passed',
  /** The start of a marker's name, and of its match condition's. */
  loan: 'unstick/loan-',
};

export const minorVersion = ({ version }: { version: string }): number => Number(/^v\d+\.(\d+)/.exec(version)?.[1]);

export const FLUX_RELEASES = 'helmreleases.helm.toolkit.fluxcd.io';

export const isMarkedProtected = (item?: Ref | Item): boolean =>
  !!item && 'annotations' in item && item.annotations[marks.protected]?.trim().toLowerCase() === 'true';

/** A version's schema that accepts any object and prunes nothing. */
export const ANY_OBJECT = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };

function firstVersion(crd: Manifest | undefined, flag: 'storage' | 'served'): string | undefined {
  const version = digList(crd, 'spec', 'versions').find((entry) => dig(entry, flag));
  return digText(version, 'name');
}

export const storageVersion = (crd: Manifest | undefined): string | undefined => firstVersion(crd, 'storage');

/** The type as a CRD serves it, if it serves any version. */
export function servedType(crd: Manifest): ResourceType | undefined {
  const version = firstVersion(crd, 'served');
  const spec = (...path: string[]) => digText(crd, 'spec', ...path) ?? '';
  const names = { group: spec('group'), resource: spec('names', 'plural'), kind: spec('names', 'kind') };
  return version ? { ...names, version, namespaced: spec('scope') === 'Namespaced' } : undefined;
}

export const crdOf = (type: ResourceType): Ref => ({ type: Crds, name: typeName(type) });

/** The entry of one version, to read or to change. */
export const crdVersion = (crd: Manifest, name: string): object =>
  digList(crd, 'spec', 'versions').find((version) => digText(version, 'name') === name) ?? {};

/** Rights, credentials and configuration. A cleanup can need these without anything saying so. */
export const isSupport = (ref: Ref): boolean =>
  ref.type.group === RBAC || [Secrets, ConfigMaps, ServiceAccounts].some((type) => is(ref, type));
