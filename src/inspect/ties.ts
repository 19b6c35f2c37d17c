import type { V1PolicyRule } from '@kubernetes/client-node';
import { isWorkloadOf } from '../catalogue/lookup.ts';
import { isCustom } from '../model/builtins.ts';
import type { Operator } from '../model/catalogue.ts';
import type { ResourceType } from '../model/objects.ts';
import { writes, writesResource } from './rbac.ts';

/** Words in a finalizer's domain that say nothing about whose it is. */
const commonWords =
  /^(.{0,3}|finalizers?|kubernetes|x-k8s|example|test|apps?|core|cluster|cloud|config|controller|operator|system|internal|networking|storage|service|resources?|cleanup|protection)$/;

/** Field managers that many programs share, or that only applied somebody's manifest. */
const commonManagers =
  /^(.{0,3}|kubectl.*|helm|manager|main|operator|controller|unknown|node|node-fetch|undici|curl|go-http-client|before-first-apply|(kustomize|helm|argocd|argocd-application)-controller)$/;

const runsControllers = /operator|controller|manager|provisioner/;

/** The tests by which a role, a workload or a Lease is tied to a finalizer. They err towards a tie. */
export function tiesTo(finalizer: string, type: ResourceType, managers: string[], operator?: Operator) {
  const domain = finalizer.split('/')[0]?.toLowerCase() ?? '';
  const words = domain.split('.').filter((word) => !commonWords.test(word));
  const own = [
    ...(operator?.workloads ?? []),
    ...managers.map((manager) => manager.toLowerCase()).filter((manager) => !commonManagers.test(manager)),
  ];
  const hints = isCustom(type) ? [...words, type.kind.toLowerCase()] : words;
  const within = (name: string, parent: string) => parent.includes('.') && `.${name}`.endsWith(`.${parent}`);
  // A whole company shares a domain, so a group merely under the finalizer's counts only with rights on the type.
  const inDomain = (group: string, mayWrite: boolean) =>
    isCustom({ group }) && (within(domain, group) || (mayWrite && within(group, domain)));
  const groupsOf = (rule: V1PolicyRule) => rule.apiGroups ?? [];
  const forType = (rule: V1PolicyRule) =>
    isCustom(type) && groupsOf(rule).includes(type.group) && writesResource(rule, type);

  return {
    rule: (rule: V1PolicyRule, mayWrite = false) =>
      forType(rule) || (writes(rule) && groupsOf(rule).some((group) => inDomain(group, mayWrite))),
    /** People are given types to edit. Only a controller is given their status or finalizers. */
    controllersRule: (rule: V1PolicyRule) =>
      forType(rule) && (rule.resources ?? []).some((resource) => /\/(finalizers|status)$/.test(resource)),
    /** A workload with this rule runs another vendor's type of the same name. */
    namesake: (rule: V1PolicyRule) =>
      isCustom(type) &&
      !!rule.resources?.includes(type.resource) &&
      !groupsOf(rule).some((g) => g === type.group || g === '*'),
    workload: (name: string, programs: string[], mayWrite: boolean) =>
      (!!operator && isWorkloadOf(operator, name)) ||
      own.some((part) => [name, ...programs].some((text) => text.includes(part))) ||
      (hints.some((hint) => name.includes(hint)) && (mayWrite || runsControllers.test(name))),
    lease: (name: string, holder: string) =>
      [...own, ...hints].some((part) => name.includes(part) || holder.includes(part)) ||
      // Kubebuilder names a Lease with a hash and the project's domain.
      (name.split('.').length > 2 && `.${domain}`.endsWith(name.slice(name.indexOf('.')))),
  };
}
