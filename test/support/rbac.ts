const rbac = 'rbac.authorization.k8s.io';

/** Gives unstick its ServiceAccount and rights, and returns the `user` entry of its kubeconfig. */
export async function grantUnstick(admin) {
  const metadata = { name: 'unstick', namespace: 'unstick-system' };
  await admin.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: metadata.namespace } });
  const account = await admin.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
  await admin.create({
    apiVersion: `${rbac}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name: 'unstick' },
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', ...metadata }],
  });
  const { status } = await admin.send('POST', `${await admin.path(account)}/token`, {
    apiVersion: 'authentication.k8s.io/v1',
    kind: 'TokenRequest',
    spec: { expirationSeconds: 86_400 },
  });
  return { token: status.token };
}
