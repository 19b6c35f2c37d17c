import type { V1LabelSelector, V1ObjectMeta, V1OwnerReference } from '@kubernetes/client-node';
import { dig } from '../text/json.ts';

export interface ResourceType {
  group: string;
  /** The version to talk through. */
  version: string;
  resource: string;
  kind: string;
  namespaced: boolean;
  /** An extension API server may have it. That can take a dry run for the real thing, and keeps its own storage. */
  aggregated?: boolean;
}

/** Where an object is, or would be. */
export interface Ref {
  type: ResourceType;
  name: string;
  namespace?: string;
}

export type OwnerReference = V1OwnerReference;

/** What planning needs of an object's metadata. Times are epoch milliseconds. */
export interface Item extends Ref {
  uid: string;
  resourceVersion: string;
  createdAt: number;
  /** When its deletion was asked for. */
  deletedAt?: number;
  graceEndsAt?: number;
  finalizers: string[];
  owners: OwnerReference[];
  labels: Record<string, string>;
  /** Only those that unstick reads. Others can be large, and can hold secrets. */
  annotations: Record<string, string>;
  /** The field managers of a ClusterRole or an object with finalizers, with the finalizers and fields each wrote. */
  writers: { manager: string; at: number; finalizers: string[]; fields: string[] }[];
  /** Those of its field managers that are Argo CD's or Flux's. Absent when there are none. */
  gitOpsManagers?: string[];
  /** Of an object without owners: its one field manager besides the control plane, which has therefore made it. */
  madeBy?: string;
  /** Whether a CRD has a conversion webhook, if its field managers tell. */
  converts?: boolean;
}

/** One entry of `managedFields`. */
export interface FieldManager {
  manager?: string;
  operation?: string;
  subresource?: string;
  apiVersion?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: unknown;
}

/** An object as the API sends it. */
export interface Manifest {
  apiVersion?: string;
  kind?: string;
  /** The library's type has dates where JSON has text. */
  metadata: Omit<V1ObjectMeta, 'creationTimestamp' | 'deletionTimestamp' | 'managedFields'> & {
    name: string;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    managedFields?: FieldManager[];
  };
  [field: string]: unknown;
}

export const NAMESPACE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

export const typeName = ({ group, resource }: Pick<ResourceType, 'group' | 'resource'>): string =>
  group ? `${resource}.${group}` : resource;

/** The group of a `typeName`. */
export const groupIn = (type: string): string => type.split('.').slice(1).join('.');

export const apiVersionOf = ({ group, version }: Pick<ResourceType, 'group' | 'version'>): string =>
  group ? `${group}/${version}` : version;

export const versionOf = (apiVersion: string): string => apiVersion.replace(/^.*\//, '');

export const groupOf = (apiVersion: string): string => apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));

export const is = (ref: Ref, type: ResourceType): boolean =>
  ref.type.resource === type.resource && ref.type.group === type.group;

export const refKey = (ref: Ref): string => `${typeName(ref.type)}/${ref.namespace ?? ''}/${ref.name}`;

/** The field managers that own a field, whose path is as `managedFields` spells it. */
export const managersOf = ({ metadata }: Manifest, ...path: string[]): FieldManager[] =>
  (metadata.managedFields ?? []).filter(({ fieldsV1 }) => dig(fieldsV1, ...path));

const readAnnotations =
  /^((unstick|(meta\.)?helm\.sh|argocd\.argoproj\.io|kustomize\.toolkit\.fluxcd\.io)\/|kubernetes\.io\/service-account\.name$)/;

const GITOPS_MANAGER = /^(argocd|(kustomize|helm)-controller$)/;

/** Writing an object's status is not deploying it. */
function gitOpsManagersIn({ managedFields = [] }: Manifest['metadata']): string[] | undefined {
  const found = managedFields.filter(({ manager = '', subresource }) => !subresource && GITOPS_MANAGER.test(manager));
  return found.length ? found.map(({ manager = '' }) => manager) : undefined;
}

/** k3s and MicroK8s run all of Kubernetes' controllers in one program. */
export const isControlPlane = (manager = ''): boolean => /^(kube-controller-manager|k3s|kubelite)$/.test(manager);

function soleManagerOf({ managedFields = [], ownerReferences }: Manifest['metadata']): string | undefined {
  if (ownerReferences?.length) return undefined;
  const [first, ...others] = managedFields.filter(
    ({ manager, subresource }) => !subresource && !isControlPlane(manager),
  );
  return others.every(({ manager }) => manager === first?.manager) ? first?.manager : undefined;
}

function convertsBy({ managedFields = [] }: Manifest['metadata']): boolean | undefined {
  const specs = managedFields.flatMap(({ fieldsV1 }) => dig(fieldsV1, 'f:spec') ?? []);
  const hasWebhook = (spec: unknown) =>
    ['f:webhook', 'f:webhookClientConfig'].some((key) => dig(spec, 'f:conversion', key));
  return specs.length ? specs.some(hasWebhook) : undefined;
}

// Shared, since a scan holds an item for every object in the cluster.
const NOTHING: Record<string, string> = {};
const NO_OWNERS: OwnerReference[] = [];

export function toItem(type: ResourceType, { metadata }: Manifest): Item {
  const graceEndsAt = metadata.deletionTimestamp ? Date.parse(metadata.deletionTimestamp) : undefined;
  const finalizers = metadata.finalizers ?? [];
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => readAnnotations.test(key));
  return {
    type,
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid ?? '',
    resourceVersion: metadata.resourceVersion ?? '',
    createdAt: Date.parse(metadata.creationTimestamp ?? ''),
    deletedAt: graceEndsAt && graceEndsAt - (metadata.deletionGracePeriodSeconds ?? 0) * 1000,
    graceEndsAt,
    finalizers,
    owners: metadata.ownerReferences ?? NO_OWNERS,
    labels: metadata.labels ?? NOTHING,
    annotations: annotations.length ? Object.fromEntries(annotations) : NOTHING,
    writers: (finalizers.length || type.resource === 'clusterroles' ? (metadata.managedFields ?? []) : []).map(
      ({ manager, time, fieldsV1 }) => {
        const owned = dig(fieldsV1, 'f:metadata', 'f:finalizers');
        return {
          manager: manager ?? '',
          at: Date.parse(time ?? ''),
          finalizers: finalizers.filter((name) => dig(owned, `v:${JSON.stringify(name)}`)),
          fields: Object.keys(fieldsV1 ?? {}).map((key) => key.replace(/^f:/, '')),
        };
      },
    ),
    gitOpsManagers: gitOpsManagersIn(metadata),
    madeBy: soleManagerOf(metadata),
    converts: type.resource === 'customresourcedefinitions' ? convertsBy(metadata) : undefined,
  };
}

/** `marked`: its deletion has been asked for. `replaced`: it has gone, and another object has its name. */
export type ObjectState = 'live' | 'marked' | 'gone' | 'replaced';

/** The state of an object, given what now has its name. */
export function stateIn({ uid }: Item, found?: Manifest | Item): ObjectState {
  if (!found) return 'gone';
  const now = 'metadata' in found ? { uid: found.metadata.uid, deletedAt: found.metadata.deletionTimestamp } : found;
  if (now.uid !== uid) return 'replaced';
  return now.deletedAt ? 'marked' : 'live';
}

/** Whether labels match a selector. A missing or empty selector matches everything. */
export function selects(selector: V1LabelSelector | undefined, labels: Record<string, string>): boolean {
  return (
    Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector?.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
      const found = operator.endsWith('In')
        ? values.some((value) => value === labels[key])
        : Object.hasOwn(labels, key);
      return found === (operator === 'In' || operator === 'Exists');
    })
  );
}
