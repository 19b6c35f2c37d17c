import { randomBytes } from 'node:crypto';

const given = new Set();

/** A name that no other scenario on the same control plane has. */
export function uniqueName(stem = 'case') {
  const name = `${stem}-${randomBytes(3).toString('hex')}`;
  if (given.has(name)) return uniqueName(stem);
  given.add(name);
  return name;
}

export const manifest = (apiVersion, kind, metadata, rest = {}) => ({ apiVersion, kind, metadata, ...rest });

export const namespace = (name, metadata = {}) => manifest('v1', 'Namespace', { name, ...metadata });

export const configMap = (namespace, name, metadata = {}) =>
  manifest('v1', 'ConfigMap', { namespace, name, ...metadata }, { data: { colour: 'red' } });

export const freeForm = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };

export function crd(group, kind = 'Kettle', spec = {}) {
  const plural = `${kind.toLowerCase().replace(/ory$/, 'orie')}s`;
  return manifest(
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    { name: `${plural}.${group}` },
    {
      spec: {
        group,
        scope: 'Namespaced',
        names: { plural, kind },
        versions: [{ name: 'v1', served: true, storage: true, schema: freeForm }],
        ...spec,
      },
    },
  );
}

export const kettle = (group, namespace, name, finalizers = [`${group}/drain`], spec = {}) =>
  manifest(`${group}/v1`, 'Kettle', { namespace, name, finalizers }, { spec });

export const podSpec = { containers: [{ name: 'main', image: 'none.invalid/idle' }] };

export const pod = (namespace, name, spec = {}, metadata = {}) =>
  manifest('v1', 'Pod', { namespace, name, ...metadata }, { spec: { ...podSpec, ...spec } });

/** A webhook that guards the given namespaces. Unless `clientConfig` says otherwise, its Service does not exist. */
export function webhook(name, { type = 'Validating', namespaces, rule, ...entry }) {
  const key = 'kubernetes.io/metadata.name';
  return manifest(
    'admissionregistration.k8s.io/v1',
    `${type}WebhookConfiguration`,
    { name },
    {
      webhooks: [
        {
          name: `${name}.example.test`,
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          failurePolicy: 'Fail',
          timeoutSeconds: 3,
          clientConfig: { service: { namespace: 'absent', name: 'gate' } },
          namespaceSelector: namespaces && { matchExpressions: [{ key, operator: 'In', values: namespaces }] },
          rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['UPDATE'], ...rule }],
          ...entry,
        },
      ],
    },
  );
}

export const secret = (namespace, name, metadata = {}) =>
  manifest('v1', 'Secret', { namespace, name, ...metadata }, { stringData: { password: 'made-up-value' } });

export const deployment = (namespace, name, replicas = 1, spec = {}) =>
  manifest(
    'apps/v1',
    'Deployment',
    { namespace, name },
    {
      spec: {
        replicas,
        selector: { matchLabels: { app: name } },
        template: { metadata: { labels: { app: name } }, spec: { ...podSpec, ...spec } },
      },
    },
  );

export const job = (namespace, name, metadata = {}, spec = {}) =>
  manifest(
    'batch/v1',
    'Job',
    { namespace, name, ...metadata },
    {
      spec: { backoffLimit: 0, template: { spec: { ...podSpec, restartPolicy: 'Never', ...spec } } },
    },
  );

export const apiService = (group, namespace = 'absent') =>
  manifest(
    'apiregistration.k8s.io/v1',
    'APIService',
    { name: `v1beta1.${group}` },
    {
      spec: {
        group,
        version: 'v1beta1',
        groupPriorityMinimum: 100,
        versionPriority: 100,
        insecureSkipTLSVerify: true,
        service: { namespace, name: 'gauges' },
      },
    },
  );

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
  { apiVersion, kind, name, uid, blockOwnerDeletion: true },
];

/** Its claims are `data-NAME-0` and so on. */
export function statefulSet(namespace, name, replicas = 1, spec = {}) {
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '50Gi' } } };
  const own = { podManagementPolicy: 'Parallel', volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }] };
  const common = deployment(namespace, name, replicas);
  return { ...common, kind: 'StatefulSet', spec: { ...common.spec, ...own, ...spec } };
}
