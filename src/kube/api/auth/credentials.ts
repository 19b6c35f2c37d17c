import { resolve } from 'node:path';
import type { KubeconfigSource } from '../../../config/rules.ts';
import type { Environment } from '../../../environment.ts';
import { readNamedFile } from '../../../environment.ts';
import { t } from '../../../text/text.ts';
import type { KubeContext } from '../kubeconfig.ts';
import { bearer, type Credential } from './credential.ts';
import { jobCredential } from './github.ts';

/** The context's current credential. However many requests ask at once, it is fetched once until it expires. */
export function credentials(
  context: KubeContext,
  pem: { ca?: string; cert?: string; key?: string },
  env: Environment,
): () => Promise<Credential> {
  const next = context.jobAudience ? jobCredential(context.jobAudience, env) : () => fetchCredential(context, pem, env);
  let current: Promise<Credential> | undefined;
  let renewAt = 0;
  async function renew(): Promise<Credential> {
    renewAt = Number.POSITIVE_INFINITY;
    const fetched = next();
    const outcome = await fetched.catch(() => ({ renewAt: 0 }));
    // A plugin that fails, or hands out nearly expired tokens, must still not run for every request.
    renewAt = Math.max(outcome.renewAt ?? renewAt, Date.now() + 5000);
    return fetched;
  }
  return () => {
    if (!current || Date.now() >= renewAt) current = renew();
    return current;
  };
}

const ownSecret =
  /^(PRIVATE_KEY(_PATH)?|WEBHOOK_SECRET|(GITHUB|GH|ACTIONS_RUNTIME)_TOKEN|(UNSTICK|INPUT|ETCDCTL)_.*)$/i;

/** Whoever wrote one stored kubeconfig chooses its plugin, and has no claim to unstick's secrets or another cluster's. */
export function pluginEnvironment(source: KubeconfigSource, env: Environment): Environment {
  if (source.kind !== 'stored') return env;
  const isSecret = (name: string) => ownSecret.test(name) || source.secretVariables?.includes(name);
  return Object.fromEntries(Object.entries(env).filter(([name]) => !isSecret(name)));
}

/** In kubectl's order of precedence. */
async function fetchCredential(
  context: KubeContext,
  pem: { ca?: string; cert?: string },
  env: Environment,
): Promise<Credential> {
  const { name, user } = context;
  if (user.tokenFile) {
    const token = await readNamedFile(resolve(user.directory, user.tokenFile), t`the token of context ${name}`);
    // The kubelet replaces a pod's token well before it expires.
    return { authorization: bearer(token), renewAt: Date.now() + 60_000 };
  }
  if (user.token) return { authorization: bearer(user.token) };
  if (user.username) {
    return { authorization: `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}` };
  }
  if (user['auth-provider']) return (await import('./oidc.ts')).providerCredential(context, env);
  if (user.exec && !pem.cert) return (await import('./exec.ts')).execCredential(context, user.exec, pem.ca, env);
  return {};
}

/** Node sends one byte for each character of a header, and Kubernetes reads UTF-8. */
const inUtf8 = (value: string) => Buffer.from(value).toString('latin1');

/** A kubeconfig that acts as someone else must not be used with its own, usually greater, rights. */
export function impersonation(user: KubeContext['user']): Record<string, string | string[]> {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  return {
    ...(user.as && { 'impersonate-user': inUtf8(user.as) }),
    ...(user['as-uid'] && { 'impersonate-uid': inUtf8(user['as-uid']) }),
    ...(user['as-groups']?.length && { 'impersonate-group': user['as-groups'].map(inUtf8) }),
    ...Object.fromEntries(
      extras.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values.map(inUtf8)]),
    ),
  };
}
