import { crd, deployment, freeForm, manifest, namespace } from '../../support/manifests.ts';

export const HOME = 'argocd';
export const CONTROLLER = 'argocd-application-controller';
export const IN_CLUSTER = 'https://kubernetes.default.svc';
export const PRUNE = 'resources-finalizer.argocd.argoproj.io';
export const PORTS = { redis: 6379, repositories: 8081, controller: 8082 };
export const IMAGE = 'none.invalid/argoproj/argocd:v3.4.3';

const ARGO = 'argoproj.io/v1alpha1';
const RBAC = 'rbac.authorization.k8s.io';

export const definitions = ['Application', 'AppProject'].map((kind) =>
  crd('argoproj.io', kind, { versions: [{ name: 'v1alpha1', served: true, storage: true, schema: freeForm }] }),
);

/** Permits everything that `spec` does not override. */
export const project = (name, spec = {}) =>
  manifest(
    ARGO,
    'AppProject',
    { namespace: HOME, name },
    {
      spec: {
        sourceRepos: ['*'],
        destinations: [{ server: '*', namespace: '*' }],
        clusterResourceWhitelist: [{ group: '*', kind: '*' }],
        ...spec,
      },
    },
  );

/** Syncs by itself into a namespace of its own name, which it creates, and prunes when it is deleted. */
export const application = (
  name,
  source,
  { into = name, project = 'default', selfHeal = false, syncOptions = [], finalizers = [PRUNE] } = {},
) =>
  manifest(
    ARGO,
    'Application',
    { namespace: HOME, name, finalizers },
    {
      spec: {
        project,
        source,
        destination: { server: IN_CLUSTER, namespace: into },
        syncPolicy: { automated: { selfHeal }, syncOptions: ['CreateNamespace=true', ...syncOptions] },
      },
    },
  );

/** One program is all of Argo CD, and a variable says which part it is to be. */
function part(name, args, spec = {}) {
  const variables = {
    ARGOCD_BINARY_NAME: name,
    ARGOCD_FAKE_IN_CLUSTER: 'true',
    ARGOCD_GPG_ENABLED: 'false',
    ARGOCD_PLUGINSOCKFILEPATH: '.',
  };
  const container = {
    name,
    image: IMAGE,
    command: ['argocd', `--redis=127.0.0.1:${PORTS.redis}`, ...args],
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
  };
  return deployment(HOME, name, 1, { containers: [container], ...spec });
}

export const controller = part(
  CONTROLLER,
  [
    `--namespace=${HOME}`,
    `--repo-server=127.0.0.1:${PORTS.repositories}`,
    '--repo-server-plaintext',
    // By default it looks again after two minutes or more, which a test cannot wait for if an event is missed.
    '--app-resync=20',
    '--app-resync-jitter=0',
    '--commit-server=127.0.0.1:1',
    `--metrics-port=${PORTS.controller}`,
  ],
  { serviceAccountName: CONTROLLER },
);

const settings = (name) => ({ namespace: HOME, name, labels: { 'app.kubernetes.io/part-of': 'argocd' } });

/** The least with which Argo CD syncs and prunes. */
export const installation = [
  namespace(HOME),
  manifest('v1', 'ConfigMap', settings('argocd-cm')),
  manifest('v1', 'Secret', settings('argocd-secret'), { stringData: { 'server.secretkey': 'made-up-value' } }),
  manifest('v1', 'ServiceAccount', { namespace: HOME, name: CONTROLLER }),
  manifest(
    `${RBAC}/v1`,
    'ClusterRole',
    { name: CONTROLLER },
    {
      rules: [
        { apiGroups: ['*'], resources: ['*'], verbs: ['*'] },
        { nonResourceURLs: ['*'], verbs: ['get'] },
      ],
    },
  ),
  manifest(
    `${RBAC}/v1`,
    'ClusterRoleBinding',
    { name: CONTROLLER },
    {
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: CONTROLLER },
      subjects: [{ kind: 'ServiceAccount', namespace: HOME, name: CONTROLLER }],
    },
  ),
  project('default'),
  deployment(HOME, 'redis', 1, {
    containers: [
      {
        name: 'redis',
        image: 'none.invalid/redis',
        command: ['redis-server', '--bind', '127.0.0.1', '--port', String(PORTS.redis), '--save', ''],
      },
    ],
  }),
  part('argocd-repo-server', [
    '--address=127.0.0.1',
    `--port=${PORTS.repositories}`,
    '--metrics-address=127.0.0.1',
    '--disable-tls',
  ]),
  controller,
];
