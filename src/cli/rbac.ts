import { readFileSync } from 'node:fs';
import { HOME_NAMESPACE } from '../config/rules.ts';
import { marks } from '../kube/builtins.ts';
import type { Rights } from '../syntax/rights.ts';

/** Who gets the rights. */
export type Subject = { kind: 'ServiceAccount'; name: string; namespace: string } | { kind: 'User'; name: string };

const ACCOUNT: Subject = { kind: 'ServiceAccount', name: 'unstick', namespace: HOME_NAMESPACE };

/** The manual has an IAM role get the ClusterRole through this group, so the policy has to hold for it too. */
const GROUP = 'unstick';

export interface RbacOptions {
  /** The cluster's API groups that are not built in, for a level that has to name them. */
  groups?: string[];
  subject?: Subject;
}

/** What a level allows, as a sentence without its full stop. docs/rights.md has the whole table. */
export function describeRights({ readOnly, noSecrets, namespaces }: Rights): string {
  if (noSecrets) return 'These rights change nothing and read no Secret. They read all else, and the logs of pods';
  const secrets = 'read every Secret, and so any credential that is stored in one';
  if (readOnly) return `These rights change nothing. They ${secrets}`;
  if (!namespaces.length) return 'These rights amount to cluster-admin';
  return `These rights change only ${namespaces.join(', ')}, their volumes and unstick's records in ${HOME_NAMESPACE}. They ${secrets}`;
}

/** One of the chart's rules files, filled in and indented. The path holds for the bundle too. */
function rulesFile(name: string, values: Record<string, string> = {}): string {
  const text = readFileSync(new URL(`../../deploy/chart/rules/${name}.yaml`, import.meta.url), 'utf8');
  const filled = text.replace(/(?:, )?\$GROUPS|\$[A-Z_]+/g, (placeholder) => values[placeholder] ?? placeholder);
  return filled.replace(/^(?=.)/gm, '  ').trimEnd();
}

/** Text that means the same in YAML and in CEL. */
const quoted = (text: string) => JSON.stringify(text);

function policy(namespaces: string[], subject: Subject): string[] {
  const user = subject.kind === 'User' ? subject.name : `system:serviceaccount:${subject.namespace}:${subject.name}`;
  const spec = rulesFile('namespaces-policy', {
    $IS_UNSTICK: `request.userInfo.username == ${quoted(user)} || ${quoted(GROUP)} in request.userInfo.?groups.orValue([])`,
    $PATTERN: namespaces.join('|').replaceAll('*', '.*'),
    $NAMESPACES: namespaces.join(', '),
  });
  return [
    `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unstick
  annotations:
    ${marks.namespaces}: ${quoted(namespaces.join())}
spec:
${spec}`,
    `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unstick
spec:
  policyName: unstick
  validationActions: [Deny]`,
  ];
}

function role({ readOnly, noSecrets, namespaces }: Rights, groups: string[]): string {
  const write = namespaces.length ? 'write-namespaces' : 'write';
  const files = [noSecrets ? 'read-no-secrets' : 'read', 'common', ...(readOnly ? [] : [write])];
  const values = { ', $GROUPS': groups.map((group) => `,\n    ${quoted(group)}`).join('') };
  return `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstick
rules:
${files.map((name) => rulesFile(name, values)).join('\n')}`;
}

const account = ({ name, namespace }: { name: string; namespace: string }) => `apiVersion: v1
kind: ServiceAccount
metadata:
  name: ${name}
  namespace: ${namespace}`;

function binding(subject: Subject): string {
  const who =
    subject.kind === 'User'
      ? `name: ${quoted(subject.name)}\n    apiGroup: rbac.authorization.k8s.io`
      : `name: ${subject.name}\n    namespace: ${subject.namespace}`;
  return `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstick
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unstick
subjects:
  - kind: ${subject.kind}
    ${who}`;
}

/** unstick's identity and rights. Every level has the same role and binding, so applying one replaces another. */
export function rbacManifests(rights: Rights, { groups = [], subject = ACCOUNT }: RbacOptions = {}): string {
  const documents = [
    `apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${HOME_NAMESPACE}`,
    ...(subject.kind === 'ServiceAccount' ? [account(subject)] : []),
    // Before the rights that it narrows.
    ...(rights.namespaces.length ? policy(rights.namespaces, subject) : []),
    role(rights, groups),
    binding(subject),
  ];
  return `# ${describeRights(rights)}.\n# See docs/rights.md.\n${documents.join('\n---\n')}\n`;
}
