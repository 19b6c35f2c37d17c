import { access, appendFile, constants, open, readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js';
import * as oidc from 'openid-client';
import { parseDocument, visit } from 'yaml';
import { type Environment, fileFailure, readNamedFile } from '../../../environment.ts';
import { outboundFetch } from '../../../net/outbound.ts';
import { dig, digText } from '../../../text/json.ts';
import { Problem, type Text, t } from '../../../text/text.ts';
import { type KubeContext, type OidcConfig, readKubeconfig } from '../kubeconfig.ts';
import { bearer, type Credential } from './credential.ts';

/**
 * The newest tokens, by what their kubeconfig holds. An issuer may honour a refresh token only once,
 * so commands take turns, and a kubeconfig that cannot be rewritten is continued from here.
 */
const newest = new Map<string, Promise<OidcConfig>>();

/** The `auth-provider` of kubeconfigs from before exec plugins. Only `oidc` is left in Kubernetes. */
export async function providerCredential(context: KubeContext, env: Environment): Promise<Credential> {
  const provider = context.user['auth-provider'];
  if (provider?.name !== 'oidc') {
    throw new Problem(
      t`Context ${context.name} uses an ${'auth-provider'} that Kubernetes has removed. Fetch the kubeconfig again with your cloud's current command-line tool.`,
    );
  }
  const config = isFresh(provider.config ?? {}) ? provider.config : await refreshInTurn(context, env);
  const token = config?.['id-token'];
  if (!token) {
    throw new Problem(
      t`The OIDC issuer of context ${context.name} sent no ${'id_token'} on refreshing. Log in to the cluster again, with the ${'openid'} scope.`,
    );
  }
  return { authorization: bearer(token), renewAt: renewAt(token) };
}

async function refreshInTurn(context: KubeContext, env: Environment): Promise<OidcConfig> {
  const written = await writtenNow(context);
  const key = JSON.stringify(written);
  const before = newest.get(key) ?? Promise.resolve(written);
  const after = before.then(async (config) => {
    if (isFresh(config)) return config;
    const save = await tokenSaver(context, config);
    const refreshed = await refreshTokens(context, config, env);
    await save(refreshed);
    return refreshed;
  });
  newest.set(
    key,
    after.catch(() => before),
  );
  return after;
}

/** kubectl may have refreshed the tokens since a long run began. */
async function writtenNow({ user }: KubeContext): Promise<OidcConfig> {
  const entry = user.file && (await readKubeconfig(user.file)).users?.find(({ name }) => name === user.name)?.user;
  return (entry || user)['auth-provider']?.config ?? {};
}

const isFresh = (config: OidcConfig): boolean => renewAt(config['id-token'] ?? '') > Date.now();

/** Early enough that a token does not expire on its way. */
function renewAt(token: string): number {
  try {
    return OpenIDConnectAuth.expirationFromToken(token) * 1000 - 10_000;
  } catch {
    // The parser's error would quote the token.
    return 0;
  }
}

/** Spends the refresh token, and returns the settings with the new tokens in them. */
async function refreshTokens(context: KubeContext, config: OidcConfig, env: Environment): Promise<OidcConfig> {
  const expired = t`The OIDC token of context ${context.name} is missing or has expired`;
  const logIn = context.personal
    ? t`Log in to the cluster again.`
    : t`Store a kubeconfig with new tokens, or better with a ServiceAccount token.`;
  const { 'idp-issuer-url': issuer, 'client-id': clientId, 'refresh-token': refreshToken } = config;
  if (!issuer || !clientId || !refreshToken) {
    throw new Problem(
      t`${expired}, and refreshing it needs ${'refresh-token'}, ${'client-id'} and ${'idp-issuer-url'}. ${logIn}`,
    );
  }
  if (!/^https:/i.test(issuer) || !URL.canParse(issuer)) {
    throw new Problem(t`${expired}, and its ${'idp-issuer-url'} is not an https URL. ${logIn}`);
  }
  const url = new URL(issuer);
  const fetch = outboundFetch(env, await issuerCa(context, config));
  // The library's own client fails before it connects, and would know no client secret, CA or proxy.
  const client = { refresh: (token: string) => grant(url, clientId, config['client-secret'], token, fetch) };
  // The library refreshes only a token that is present and that it finds expired.
  const tokens = { ...config, 'id-token': 'expired' };
  const user = { name: context.name, authProvider: { name: 'oidc', config: tokens } };
  await new OpenIDConnectAuth().applyAuthentication(user, { headers: {} }, client).catch((error) => {
    throw new Problem(t`${expired}, and ${url.host} ${failure(error, logIn)}`);
  });
  return { ...config, 'id-token': tokens['id-token'], 'refresh-token': tokens['refresh-token'] ?? refreshToken };
}

async function grant(issuer: URL, id: string, secret: string | null | undefined, token: string, fetch: unknown) {
  const options = { [oidc.customFetch]: fetch as oidc.CustomFetch, timeout: 10 };
  async function attempt(authentication: oidc.ClientAuth) {
    return oidc.refreshTokenGrant(await oidc.discovery(issuer, id, undefined, authentication, options), token);
  }
  if (!secret) return attempt(oidc.None());
  // An issuer takes a client's secret in a header or in the form. kubectl also tries one after the other.
  return attempt(oidc.ClientSecretBasic(secret)).catch((error) => {
    if (!isRefusal(error)) throw error;
    return attempt(oidc.ClientSecretPost(secret));
  });
}

const isRefusal = (error: unknown) =>
  error instanceof oidc.ResponseBodyError || error instanceof oidc.WWWAuthenticateChallengeError;

/** Only codes are shown: an issuer's description of an error can quote the token. */
function failure(error: unknown, logIn: Text): Text {
  if (error instanceof Problem) return t`was not asked. ${error.text}`;
  if (isRefusal(error)) return t`refused to refresh it (${digText(error, 'error') ?? 'invalid_client'}). ${logIn}`;
  const cause = dig(error, 'cause');
  if (cause instanceof Problem) return failure(cause, logIn);
  const code = digText(cause, 'code') ?? digText(error, 'code') ?? 'no reply';
  return t`gave no usable answer (${code}). Check ${'idp-issuer-url'}, ${'idp-certificate-authority'} and ${'HTTPS_PROXY'}.`;
}

async function issuerCa({ name, user }: KubeContext, config: OidcConfig): Promise<string | undefined> {
  const { 'idp-certificate-authority-data': data, 'idp-certificate-authority': path } = config;
  if (data) return Buffer.from(data, 'base64').toString();
  if (!path) return undefined;
  return readNamedFile(resolve(user.directory, path), t`the ${'idp-certificate-authority'} of context ${name}`);
}

type Save = (refreshed: OidcConfig) => Promise<void>;

/**
 * How to put new tokens in the kubeconfig, as kubectl does. Ask before refreshing: an issuer may replace the refresh
 * token, and losing the new one would log its owner out of kubectl.
 */
async function tokenSaver({ name, user: { file }, personal }: KubeContext, old: OidcConfig): Promise<Save> {
  const nowhere: Save = async () => {};
  if (!file || !old['refresh-token']) return nowhere;
  const unsaved = t`The OIDC token of context ${name} has expired, and a new one cannot be saved in ${file}`;
  if (!(await isWritableFile(file))) {
    // A stored kubeconfig is often a read-only Secret, and is unstick's alone.
    if (!personal) return nowhere;
    throw new Problem(t`${unsaved}. Give a file that you can write to, or log in to the cluster again.`);
  }
  return (refreshed) =>
    rewrite(file, (text) => withTokens(text, old, refreshed)).catch((error) => {
      throw new Problem(t`${unsaved}: ${fileFailure(error)}. Mend that, and log in to the cluster again.`);
    });
}

/** A shell's `<(command)` is a pipe, and no file. */
const isWritableFile = (file: string): Promise<boolean> =>
  access(file, constants.W_OK).then(
    async () => (await stat(file)).isFile(),
    () => false,
  );

/** Every user who shares the spent refresh token gets the new one. */
export function withTokens(text: string, old: OidcConfig, refreshed: OidcConfig): string {
  const document = parseDocument(text, { uniqueKeys: false });
  visit(document, {
    Map(_, map) {
      if (map.get('refresh-token') !== old['refresh-token']) return;
      for (const key of ['id-token', 'refresh-token'] as const) map.set(key, refreshed[key] ?? '');
    },
  });
  const isJson = text.trimStart().startsWith('{');
  const written = isJson
    ? `${JSON.stringify(document, null, 2)}\n`
    : document.toString({ lineWidth: 0, indentSeq: false });
  return text.includes('\r\n') ? written.replace(/\r?\n/g, '\r\n') : written;
}

/** In place, which keeps links, mounts and the owner. The room is taken first, so that a full disk cuts nothing off. */
async function rewrite(file: string, change: (text: string) => string): Promise<void> {
  const before = await readFile(file);
  const after = Buffer.from(change(new TextDecoder().decode(before)));
  await appendFile(file, '\n'.repeat(Math.max(0, after.length - before.length)));
  const handle = await open(file, 'r+');
  try {
    await handle.writeFile(after);
    await handle.truncate(after.length);
  } finally {
    await handle.close();
  }
}
