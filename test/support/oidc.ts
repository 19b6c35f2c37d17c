import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createPlainServer } from 'node:http';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { certificateAuthority } from './certificates.ts';

/** Each client, and how it has to prove itself. */
const clients = {
  public: () => true,
  basic: ({ authorization }) => authorization === `Basic ${btoa('basic:secret')}`,
  post: ({ form }) => form.get('client_secret') === 'secret',
};

/** An OIDC issuer that, like Dex, honours each refresh token once. `plainUrl` serves the same to a test's proxy. */
export async function startIssuer() {
  const { ca, issue } = await certificateAuthority();
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const [sessions, jobs] = [new Map(), new Map()];
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  function idToken({ sub, client, more }, iss, seconds) {
    const iat = Math.floor(Date.now() / 1000);
    const claims = { iss, sub, aud: client, iat, exp: iat + seconds, jti: randomUUID(), ...more };
    const signed = `${encode({ alg: 'RS256' })}.${encode(claims)}`;
    return `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`;
  }
  function refreshToken(session) {
    const token = `hunter2-${randomUUID()}`;
    sessions.set(token, session);
    return token;
  }
  function refresh(issuer, { authorization }, form) {
    const token = form.get('refresh_token');
    const session = sessions.get(token);
    if (!session) return [400, { error: 'invalid_grant', error_description: `${token} is spent` }];
    if (!clients[session.client]({ authorization, form })) return [401, { error: 'invalid_client' }];
    session.refreshes++;
    if (session.rotates) sessions.delete(token);
    const id_token = session.seconds ? idToken(session, issuer, session.seconds) : undefined;
    return [
      200,
      {
        token_type: 'Bearer',
        access_token: 'a',
        id_token,
        refresh_token: session.rotates ? refreshToken(session) : undefined,
      },
    ];
  }
  /** As a runner's endpoint does, it gives a token for any audience to whoever has a job's request token. */
  function jobToken({ authorization = '' }, query) {
    const job = jobs.get(authorization.replace(/^bearer /i, ''));
    if (!job || !query.has('api-version')) return [401, {}];
    if (job.fault) return [job.fault, { message: `${authorization} ${job.tokens.at(-1)}` }];
    job.tokens.push(idToken({ sub: 'a job', client: query.get('audience'), more: job.claims }, url, job.seconds));
    return [200, { value: job.tokens.at(-1) }];
  }
  async function handle(request, response) {
    const issuer = `https://${request.headers.host}`;
    const form = new URLSearchParams(await text(request));
    const { pathname, searchParams } = new URL(request.url, issuer);
    const routes = {
      '/job': () => jobToken(request.headers, searchParams),
      '/.well-known/openid-configuration': () => [
        200,
        { issuer, token_endpoint: `${issuer}/token`, jwks_uri: `${issuer}/keys` },
      ],
      '/keys': () => [200, { keys: [publicKey.export({ format: 'jwk' })] }],
      '/token': () => refresh(issuer, request.headers, form),
    };
    const [status, body] = routes[pathname]?.() ?? [404, {}];
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  }
  const servers = [createServer(await issue('CN=issuer'), handle), createPlainServer(handle)];
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  const url = `https://127.0.0.1:${servers[0].address().port}`;
  const plainUrl = `http://127.0.0.1:${servers[1].address().port}`;
  return {
    url,
    ca,
    plainUrl,
    /** A GitHub Actions job, with the variables that its runner sets and the tokens that it has been given. */
    startJob(claims, seconds = 300) {
      const secret = `hunter2-${randomUUID()}`;
      const env = {
        ACTIONS_ID_TOKEN_REQUEST_URL: `${plainUrl}/job?api-version=2.0`,
        ACTIONS_ID_TOKEN_REQUEST_TOKEN: secret,
      };
      jobs.set(secret, { claims, seconds, tokens: [], env: { GITHUB_ACTIONS: 'true', ...env } });
      return jobs.get(secret);
    },
    /** The settings of a kubeconfig whose token has expired. New tokens last for `seconds`; with 0 there are none. */
    logIn(options = {}) {
      const session = { sub: 'alice', client: 'public', rotates: true, seconds: 3600, refreshes: 0, ...options };
      const config = {
        'idp-issuer-url': url,
        'idp-certificate-authority-data': btoa(ca),
        'client-id': session.client,
        ...(session.client !== 'public' && { 'client-secret': 'secret' }),
        'id-token': idToken(session, url, -60),
        'refresh-token': refreshToken(session),
      };
      return { session, config };
    },
    stop: () => servers.map((server) => server.close()),
  };
}
