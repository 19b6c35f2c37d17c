import { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import type { KubeContext } from '../kubeconfig.ts';
import { bearer, type Credential } from './credential.ts';

/**
 * The `auth-provider` of kubeconfigs from before exec plugins. An OIDC token is used and never refreshed: issuers
 * rotate the refresh token, and spending it here would log kubectl out.
 */
export function providerCredential({ name, user, personal }: KubeContext): Credential {
  const provider = user['auth-provider'];
  if (provider?.name !== 'oidc') {
    throw new Problem(
      t`Context ${name} uses an ${'auth-provider'} that Kubernetes has removed. Fetch the kubeconfig again with your cloud's current command-line tool.`,
    );
  }
  const token = provider.config?.['id-token'] ?? '';
  const renewAt = expiry(token);
  if (renewAt > Date.now()) return { authorization: bearer(token), renewAt };
  const remedy = personal
    ? t`Any kubectl command, such as ${'kubectl version'}, renews it.`
    : t`Store a kubeconfig with a ServiceAccount token or an exec plugin.`;
  throw new Problem(t`The OIDC token of context ${name} is missing or has expired. ${remedy}`);
}

function expiry(token: string): number {
  try {
    return OpenIDConnectAuth.expirationFromToken(token) * 1000;
  } catch {
    // The parser's error would quote the token.
    return 0;
  }
}
