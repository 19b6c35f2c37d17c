import type { V1ClusterRole, V1PolicyRule, V1RoleBinding } from '@kubernetes/client-node';
import { cachedOn, memoize, unique } from '../collections.ts';
import { HOME_NAMESPACE } from '../config/rules.ts';
import { ClusterRoleBindings, ClusterRoles, isCustom, RoleBindings, Roles } from '../kube/builtins.ts';
import type { Item, Ref, ResourceType } from '../kube/objects.ts';
import { is, refKey } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import { type Access, RIGHTS, type Rights } from './types.ts';

export interface Role {
  item: Item;
  rules: V1PolicyRule[];
}

/** A ServiceAccount with the name `*` stands for all of its namespace's. */
type Subject = { kind: 'User' | 'Group'; name: string } | { kind: 'ServiceAccount'; name: string; namespace: string };

export interface Grant {
  subject: Subject;
  role: Role;
  binding: Ref;
  /** `*` for a ClusterRoleBinding. */
  namespace: string;
}

/** Kubernetes' own roles, such as `edit`, take in the rules of every CRD without being its controller's. */
export const isStock = ({ labels }: Pick<Item, 'labels'>) => 'kubernetes.io/bootstrapping' in labels;

/** The role from `init` or the chart. At some levels it names every API group, as an operator's names its own. */
export const isUnsticks = (role: Item): boolean =>
  is(role, ClusterRoles) && (role.name === 'unstick' || role.labels['app.kubernetes.io/name'] === 'unstick');

/** All that is kept of a binding. A cluster can have tens of thousands. */
export interface Binding {
  /** `*` for a ClusterRoleBinding. */
  namespace: string;
  binding: Ref;
  role: Ref;
  subjects: Subject[];
}

/** Makes the function that cuts a binding down. Kubernetes' own components and unstick are left out. */
export function bindingMaker(): (body: V1RoleBinding) => Binding | undefined {
  // Thousands of bindings can share a namespace or a role.
  const shared = memoize((text?: string) => text);
  const roleOf = memoize(
    (name: string, namespace?: string): Ref =>
      namespace ? { type: Roles, name, namespace } : { type: ClusterRoles, name },
    (name, namespace) => `${namespace}/${name}`,
  );
  return ({ metadata = {}, roleRef, subjects = [] }) => {
    const { name = '', labels = {} } = metadata;
    if (isStock({ labels }) && name.startsWith('system:')) return undefined;
    const namespace = shared(metadata.namespace);
    const others = subjects
      .map((subject) => toSubject(subject.kind, subject.name, shared(subject.namespace) ?? namespace))
      .filter((subject) => !(subject.kind === 'ServiceAccount' && subject.namespace === HOME_NAMESPACE));
    return {
      namespace: namespace ?? '*',
      binding: { type: namespace ? RoleBindings : ClusterRoleBindings, name, namespace },
      role: roleOf(roleRef.name, roleRef.kind === 'Role' ? namespace : undefined),
      // `filter` leaves room for sixteen more.
      subjects: others.slice(),
    };
  };
}

/** Who is granted what, and the roles that nobody is granted. */
export function resolveBindings(found: Found<V1ClusterRole>[], bindings: Binding[]) {
  const roles = found.flatMap(({ item, body }): Role[] =>
    isUnsticks(item) ? [] : [{ item, rules: body.rules ?? [] }],
  );
  const byName = new Map(roles.map((role) => [refKey(role.item), role]));
  const roleAt = memoize((ref: Ref) => byName.get(refKey(ref)));
  const grants: Grant[] = [];
  for (const { namespace, binding, role: ref, subjects } of bindings) {
    const role = roleAt(ref);
    if (role) for (const subject of subjects) grants.push({ subject, role, binding, namespace });
  }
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

export const allows = ({ rules }: Role, verb: string, type: ResourceType): boolean =>
  rules.some((rule) => covers(rule, type) && has(rule.verbs, verb));

/** Whether a role names the type, as opposed to having it through a wildcard or from Kubernetes. */
export const isWrittenFor = ({ item, rules }: Role, { group, resource }: ResourceType): boolean =>
  !isStock(item) &&
  rules.some(({ apiGroups, resources }) => apiGroups?.includes(group) && resources?.includes(resource));

export function rightsIn({ item, rules }: Role, type: ResourceType): Rights {
  const levels = rules
    .filter((rule) => writes(rule) && has(rule.apiGroups, type.group))
    .map(({ apiGroups = [], resources = [] }): Rights => {
      const names = (...ends: string[]) => ends.some((end) => resources.includes(type.resource + end));
      if (names('/status', '/finalizers', '/finalize')) return 'status';
      if (resources.includes('*') && isCustom(type) && apiGroups.includes(type.group)) return 'group';
      if (names('')) return 'type';
      return resources.includes('*') ? 'general' : 'none';
    });
  const rights = RIGHTS.findLast((level) => levels.includes(level)) ?? 'none';
  return rights !== 'none' && isStock(item) ? 'general' : rights;
}

/** What each role lets its holders do to a type. Thousands of them can share one. */
const ratings = cachedOn((type: ResourceType) =>
  cachedOn((role: Role) => {
    const rules = role.rules.filter((rule) => covers(rule, type));
    const rights = rightsIn(role, type);
    return { rights, mayWrite: rules.some(writes), mayList: rules.some(({ verbs }) => has(verbs, 'list', 'watch')) };
  }),
);

/** What one subject's grants let it do to a type. */
export function accessTo(type: ResourceType, grants: Grant[]): Access {
  const rate = ratings(type);
  const rights = RIGHTS.findLast((level) => grants.some(({ role }) => rate(role).rights === level)) ?? 'none';
  // What may patch anything but cannot list this type, such as an autoscaler or a console, does not reconcile it.
  const isBlind = rights === 'general' && !grants.some(({ role }) => rate(role).mayList);
  if (rights === 'none' || isBlind) return { rights: 'none', mayWriteIn: [] };
  return {
    role: grants.find(({ role }) => rate(role).rights === rights)?.role.item,
    rights,
    mayWriteIn: unique(grants.filter(({ role }) => rate(role).mayWrite).map(({ namespace }) => namespace)),
  };
}

/** The custom API groups in which some grants let a subject write, and those in which it has a controller's rights. */
export function groupsWritten(grants: Grant[]): { any: string[]; asController: string[] } {
  const rules = grants.flatMap(({ role }) => (isStock(role.item) ? [] : role.rules.filter(writes)));
  const groupsOf = (some: V1PolicyRule[]) =>
    unique(some.flatMap(({ apiGroups = [] }) => apiGroups)).filter((group) => isCustom({ group }));
  const isControllers = ({ resources }: V1PolicyRule) => resources?.some((name) => /\/(status|finalizers)$/.test(name));
  return { any: groupsOf(rules), asController: groupsOf(rules.filter(isControllers)) };
}
