import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { until } from './processes.ts';

/**
 * Applies a shipped RBAC file, and returns the `user` entry of a kubeconfig for its ServiceAccount. The read-only
 * objects are renamed, so that both identities can live in one cluster.
 */
export async function grantUnstick(admin, { readOnly = false } = {}) {
  const shipped = readFileSync(
    new URL(`../../deploy/rbac${readOnly ? '-read-only' : ''}.yaml`, import.meta.url),
    'utf8',
  );
  const yaml = readOnly ? shipped.replace(/name: unstick$/gm, 'name: unstick-read-only') : shipped;
  const objects = parseAllDocuments(yaml).map((document) => document.toJS());
  for (const object of objects) {
    await admin.create(object).catch((error) => {
      if (error.status !== 409) throw error;
    });
  }
  const account = objects.find(({ kind }) => kind === 'ServiceAccount');
  const { status } = await admin.send('POST', `${await admin.path(account)}/token`, {
    apiVersion: 'authentication.k8s.io/v1',
    kind: 'TokenRequest',
    spec: { expirationSeconds: 86_400 },
  });
  // The authorizer learns of a binding a moment after it is written.
  await until(async () => {
    const review = await admin.send('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', {
      spec: {
        user: `system:serviceaccount:${account.metadata.namespace}:${account.metadata.name}`,
        resourceAttributes: { verb: 'list', resource: 'namespaces' },
      },
    });
    return review.status.allowed;
  });
  return { token: status.token };
}
