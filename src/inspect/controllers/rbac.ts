import type { V1ClusterRole, V1PolicyRule, V1RoleBinding } from '@kubernetes/client-node';
import { unique } from '../../data/collections.ts';
import { isCustom } from '../../kubernetes/builtins.ts';
import type { Item, ResourceType } from '../../kubernetes/objects.ts';
import { type Access, RIGHTS, type Rights } from '../../model/controller.ts';
import { HOME_NAMESPACE } from '../../model/rules.ts';
import type { Found } from '../reads/listing.ts';

export interface Role {
  item: Item;
  rules: V1PolicyRule[];
}

/** A ServiceAccount with the name `*` stands for all of its namespace's. */
export type Subject =
  { kind: 'User' | 'Group'; name: string } | { kind: 'ServiceAccount'; name: string; namespace: string };

export interface Grant {
  subject: Subject;
  role: Role;
  /** `*` for a ClusterRoleBinding. */
  namespace: string;
}

/** Kubernetes' own roles, such as `edit`, take in the rules of every CRD without being its controller's. */
const isStock = (item: Item) => 'kubernetes.io/bootstrapping' in item.labels;

/** Who is granted what, less Kubernetes' own components and unstick, and the roles that nobody is granted. */
export function resolveBindings(found: Found<V1ClusterRole>[], bindings: Found<V1RoleBinding>[]) {
  const roles = found.map(({ item, body }): Role => ({ item, rules: body.rules ?? [] }));
  const byName = new Map(roles.map((role) => [`${role.item.namespace ?? ''}/${role.item.name}`, role]));
  const grants = bindings.flatMap(({ item, body }): Grant[] => {
    const role = byName.get(`${body.roleRef.kind === 'Role' ? item.namespace : ''}/${body.roleRef.name}`);
    if (!role || (isStock(item) && item.name.startsWith('system:'))) return [];
    return (body.subjects ?? [])
      .map(({ kind, name, namespace }) => toSubject(kind, name, namespace ?? item.namespace))
      .filter((subject) => !(subject.kind === 'ServiceAccount' && subject.namespace === HOME_NAMESPACE))
      .map((subject) => ({ subject, role, namespace: item.namespace ?? '*' }));
  });
  const bound = new Set(grants.map(({ role }) => role));
  // A part of an aggregated role is in use without being bound.
  const isPart = ({ labels }: Item) => Object.keys(labels).some((label) => label.includes('aggregate'));
  return { grants, unbound: roles.filter((role) => !bound.has(role) && !isPart(role.item)) };
}

function toSubject(kind: string, name: string, namespace = ''): Subject {
  if (kind === 'ServiceAccount') return { kind, name, namespace };
  const [, home, account = '*'] = /^system:serviceaccounts?:([^:]+)(?::(.+))?$/.exec(name) ?? [];
  return home
    ? { kind: 'ServiceAccount', name: account, namespace: home }
    : { kind: kind === 'Group' ? kind : 'User', name };
}

const has = (values: string[] | undefined, ...wanted: string[]) =>
  values?.some((value) => value === '*' || wanted.includes(value)) ?? false;

/** A right to a few named objects is one that a controller hands to its helpers. */
const writes = (rule: V1PolicyRule) => has(rule.verbs, 'update', 'patch') && !rule.resourceNames?.length;

const covers = (rule: V1PolicyRule, { group, resource }: ResourceType) =>
  has(rule.apiGroups, group) && has(rule.resources, resource, `${resource}/finalize`);

export function rightsIn({ item, rules }: Role, type: ResourceType): Rights {
  const levels = rules
    .filter((rule) => writes(rule) && has(rule.apiGroups, type.group))
    .map(({ apiGroups = [], resources = [] }): Rights => {
      const names = (...ends: string[]) => ends.some((end) => resources.includes(type.resource + end));
      if (names('/status', '/finalizers', '/finalize')) return 'status';
      if (resources.includes('*') && isCustom(type) && apiGroups.includes(type.group)) return 'group';
      return names('') ? 'type' : resources.includes('*') ? 'general' : 'none';
    });
  const rights = RIGHTS.findLast((level) => levels.includes(level)) ?? 'none';
  return rights !== 'none' && isStock(item) ? 'general' : rights;
}

/** What one subject's grants let it do to a type. */
export function accessTo(type: ResourceType, grants: Grant[]): Access {
  const rated = grants.map(({ role }) => ({ role: role.item, rights: rightsIn(role, type) }));
  const [best] = rated.sort((a, b) => RIGHTS.indexOf(b.rights) - RIGHTS.indexOf(a.rights));
  const allowing = (test: (rule: V1PolicyRule) => boolean) =>
    grants.filter(({ role }) => role.rules.some((rule) => covers(rule, type) && test(rule)));
  // What may patch anything but cannot list this type, such as an autoscaler or a console, does not reconcile it.
  const isBlind = best?.rights === 'general' && !allowing(({ verbs }) => has(verbs, 'list', 'watch')).length;
  if (!best || best.rights === 'none' || isBlind) return { rights: 'none', mayWriteIn: [] };
  return { ...best, mayWriteIn: unique(allowing(writes).map(({ namespace }) => namespace)) };
}

/** The custom API groups in which some grants let a subject write, and those in which it has a controller's rights. */
export function groupsWritten(grants: Grant[]): { any: string[]; asController: string[] } {
  const rules = grants.flatMap(({ role }) => (isStock(role.item) ? [] : role.rules.filter(writes)));
  const groupsOf = (some: V1PolicyRule[]) =>
    unique(some.flatMap(({ apiGroups = [] }) => apiGroups)).filter((group) => isCustom({ group }));
  const isControllers = ({ resources }: V1PolicyRule) => resources?.some((name) => /\/(status|finalizers)$/.test(name));
  return { any: groupsOf(rules), asController: groupsOf(rules.filter(isControllers)) };
}
