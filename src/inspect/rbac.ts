import type { V1ClusterRole, V1PolicyRule, V1RoleBinding } from '@kubernetes/client-node';
import { groupBy } from '../model/collections.ts';
import type { Item, ResourceType } from '../model/objects.ts';
import type { Found } from './listing.ts';

export interface Grant {
  role: Item;
  rules: V1PolicyRule[];
  /** `*` for a ClusterRoleBinding. */
  namespace: string;
  /** Kubernetes' own roles, such as `edit`, take in the rules of every CRD without being its controller's. */
  stock: boolean;
}

export const accountName = (namespace = '', name = ''): string => `system:serviceaccount:${namespace}:${name}`;

export const isStock = (role: Item): boolean => 'kubernetes.io/bootstrapping' in role.labels;

/** What each user, group and ServiceAccount is granted. */
export function grantsBySubject(roles: Found<V1ClusterRole>[], bindings: Found<V1RoleBinding>[]): Map<string, Grant[]> {
  const named = new Map(roles.map((role) => [`${role.item.namespace ?? ''}/${role.item.name}`, role]));
  const all = bindings.flatMap(({ item, body }) => {
    const role = named.get(`${body.roleRef.kind === 'Role' ? item.namespace : ''}/${body.roleRef.name}`);
    if (!role) return [];
    const grant = { role: role.item, rules: role.body.rules ?? [], namespace: item.namespace ?? '*' };
    return (body.subjects ?? []).map(({ kind, name, namespace }) => ({
      ...grant,
      stock: isStock(role.item),
      subject: kind === 'ServiceAccount' ? accountName(namespace ?? item.namespace, name) : name,
    }));
  });
  return groupBy(all, ({ subject }) => subject);
}

const has = (values: string[] | undefined, ...wanted: string[]) =>
  values?.some((value) => value === '*' || wanted.includes(value)) ?? false;

export const writes = (rule: V1PolicyRule): boolean => has(rule.verbs, 'update', 'patch');

export const writesResource = (rule: V1PolicyRule, { resource }: ResourceType): boolean =>
  writes(rule) && has(rule.resources, resource, `${resource}/finalizers`);

export const mayWrite = (rule: V1PolicyRule, type: ResourceType): boolean =>
  writes(rule) && has(rule.resources, type.resource) && has(rule.apiGroups, type.group);
