import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer, connect as dial } from 'node:net';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { clusterAccess, OperatorConfig } from '../../src/config/operator.ts';
import { connect } from '../../src/kube/api/connection.ts';
import { bypassesProxy } from '../../src/net/proxy.ts';
import { Problem } from '../../src/text/text.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { uniqueName } from '../support/manifests.ts';

const account = 'system:serviceaccount:unstick-system:unstick';
let plane;
const servers = [];
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(async () => {
  for (const server of servers) server.close();
  await plane.stop();
});

function write(name, content, mode = 0o600) {
  const path = join(plane.dir, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
  return path;
}
async function listen(server) {
  servers.push(server.listen(0, '127.0.0.1'));
  await once(server, 'listening');
  return `127.0.0.1:${server.address().port}`;
}
const document = (user, cluster = {}) => JSON.parse(readFileSync(plane.kubeconfigFor(user, cluster), 'utf8'));
const stored = (user, cluster) => ({ kind: 'stored', yaml: stringify(document(user, cluster)) });
const plugin = (script) => ({ exec: { command: write(uniqueName(), `#!/bin/sh\n${script}\n`, 0o700) } });
const prints = (status) => `cat <<'END'\n${JSON.stringify({ kind: 'ExecCredential', status })}\nEND`;
const open = (source, env = {}) => connect(source, { PATH: process.env.PATH, HOME: join(plane.dir, 'none'), ...env });

/** Who the real API server takes a connection for. */
async function identity(source, env, requests = 1) {
  const { transport, headers } = await open(source, env);
  const ask = async () => {
    const reply = await transport.request({
      timeout: 30_000,
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      headers: { 'content-type': 'application/json', ...(await headers()) },
      body: '{}',
    });
    return JSON.parse(await reply.bytes()).status.userInfo;
  };
  return (await Promise.all(Array.from({ length: requests }, ask)).finally(() => transport.close()))[0];
}
const username = async (...args) => (await identity(...args)).username;

describe.concurrent('credentials', () => {
  test('a client certificate, and a token', async () => {
    expect(await username(stored(await plane.certificateUser('CN=alice')))).toBe('alice');
    expect(await username(stored({ token: `${plane.user.token}\n` }))).toBe(account);
  });

  test("relative paths start from the kubeconfig's directory", async () => {
    const { cert, key } = await plane.authority.issue('CN=bob');
    const files = { 'ca.pem': plane.tls.ca, 'bob.pem': cert, 'bob.key': key, token: `${plane.user.token}\r\n` };
    for (const [name, content] of Object.entries(files)) write(`relative/pki/${name}`, content);
    write('relative/bin/login', `#!/bin/sh\n${prints(plane.user)}\n`, 0o700);
    const cluster = { 'certificate-authority-data': undefined, 'certificate-authority': 'pki/ca.pem' };
    for (const [user, expected] of [
      [{ 'client-certificate': 'pki/bob.pem', 'client-key': './pki/bob.key' }, 'bob'],
      [{ tokenFile: 'pki/token' }, account],
      [{ exec: { command: './bin/login' } }, account],
    ]) {
      const { yaml } = stored(user, cluster);
      expect(await username({ kind: 'caller', path: write('relative/config', yaml) })).toBe(expected);
      expect(await username({ kind: 'stored', yaml, directory: join(plane.dir, 'relative') })).toBe(expected);
    }
  });

  test('impersonation is kept, groups included', async () => {
    const root = await plane.certificateUser('CN=root, O=system:masters');
    const user = { ...root, as: 'alice', 'as-groups': ['a', 'b'], 'as-user-extra': { 'example.com/why': ['test'] } };
    expect(await identity(stored(user))).toEqual({
      username: 'alice',
      groups: ['a', 'b', 'system:authenticated'],
      extra: { 'example.com/why': ['test'] },
    });
  });

  test('impersonation keeps letters that are not ASCII', async () => {
    const root = await plane.certificateUser('CN=root, O=system:masters');
    const user = { ...root, as: 'Łucja', 'as-groups': ['équipe'], 'as-user-extra': { why: ['試験'] } };
    expect(await identity(stored(user))).toEqual({
      username: 'Łucja',
      groups: ['équipe', 'system:authenticated'],
      extra: { why: ['試験'] },
    });
  });

  test("a pod's ServiceAccount", async () => {
    write('pod/ca.crt', plane.tls.ca);
    const directory = dirname(write('pod/token', plane.user.token));
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: new URL(plane.server).port };
    expect(await username({ kind: 'in-cluster', directory }, env)).toBe(account);
    await expect(open({ kind: 'in-cluster', directory })).rejects.toThrow('KUBERNETES_SERVICE_HOST is not set');
  });

  test('an OIDC token is used until it expires', async () => {
    const oidc = (token) => stored({ 'auth-provider': { name: 'oidc', config: { 'id-token': token } } });
    expect(await username(oidc(plane.user.token))).toBe(account);
    await expect(open(oidc(`e30.${btoa('{"exp":1}')}.x`))).rejects.toThrow('has expired');
  });

  test('nothing is sent over plain HTTP', async () => {
    expect(await (await open(stored(plane.user, { server: 'http://127.0.0.1:1' }))).headers()).toEqual({});
  });
});

describe.concurrent('exec plugins', () => {
  test('run once for many requests, with their arguments, variables and cluster', async () => {
    const log = join(plane.dir, uniqueName());
    const { exec } = plugin(`echo "$1 $TEAM $KUBERNETES_EXEC_INFO" >> ${log}\n${prints(plane.user)}`);
    const entry = { ...exec, args: ['login'], env: [{ name: 'TEAM', value: 'ops' }], provideClusterInfo: true };
    expect(await username(stored({ exec: entry }), {}, 40)).toBe(account);
    const [line, ...rest] = readFileSync(log, 'utf8').trim().split('\n');
    expect(rest).toEqual([]);
    expect(JSON.parse(line.replace('login ops ', '')).spec).toMatchObject({ cluster: { server: plane.server } });
  });

  test("of a stored kubeconfig get neither unstick's secrets nor another cluster's", async () => {
    const log = join(plane.dir, uniqueName());
    const secrets = ['PRIVATE_KEY', 'WEBHOOK_SECRET', 'UNSTICK_SIGNING_KEY', 'GITHUB_TOKEN', 'PROD', 'PROD_ETCD'];
    const etcd = { endpoints: ['https://127.0.0.1:1'], key: { env: 'PROD_ETCD' } };
    const repositories = ['acme/platform'];
    const clusters = {
      staging: { kubeconfig: { env: 'STAGING' }, repositories },
      prod: { kubeconfig: { env: 'PROD' }, repositories, etcd },
    };
    const env = {
      ...Object.fromEntries(secrets.map((name) => [name, 'hunter2'])),
      STAGING: stored(plugin(`env > ${log}\n${prints(plane.user)}`)).yaml,
      CLOUD_LOGIN: 'kept',
    };
    const { kubeconfig } = await clusterAccess(OperatorConfig.parse({ clusters }), 'staging', env);
    expect(await username(kubeconfig, env)).toBe(account);
    expect(readFileSync(log, 'utf8')).toContain('CLOUD_LOGIN=kept');
    expect(readFileSync(log, 'utf8')).not.toMatch(/hunter2|STAGING=/);
  });

  test('run again once their token has expired', async () => {
    const count = write(uniqueName(), '');
    const status = `{"token":"'$(wc -l < ${count} | tr -d ' ')'","expirationTimestamp":"2001-01-01T00:00:00Z"}`;
    const { headers } = await open(stored(plugin(`echo >> ${count}; echo '{"status":${status}}'`)));
    expect(await headers()).toEqual({ authorization: 'Bearer 1' });
    await expect.poll(headers, { timeout: 30_000 }).toEqual({ authorization: 'Bearer 2' });
  });

  test('may give a certificate', async () => {
    const { cert, key } = await plane.authority.issue('CN=carol');
    expect(await username(stored(plugin(prints({ clientCertificateData: cert, clientKeyData: key }))))).toBe('carol');
  });

  test('a missing one is named', async () => {
    const failure = open(stored({ exec: { command: 'absent-auth-plugin' } }));
    await expect(failure).rejects.toThrow('plugin absent-auth-plugin of context staging is not installed');
  });

  test('a hanging one is given up, even when its child holds the output open', async () => {
    await expect(open(stored(plugin('sleep 25; :')))).rejects.toThrow('did not finish in 20 s');
  });
});

describe.concurrent('contexts and files', () => {
  test('KUBECONFIG merges as in kubectl: the first wins, and missing files are skipped', async () => {
    const first = document(await plane.certificateUser('CN=alice'));
    const second = document(await plane.certificateUser('CN=mallory'));
    second['current-context'] = 'other';
    second.contexts.push({ name: 'other', context: { cluster: 'staging', user: 'robot', namespace: 'payments' } });
    second.users.push({ name: 'robot', user: plane.user });
    const files = [
      write('m/empty', ''),
      '/absent',
      '',
      write('m/1', stringify(first)),
      write('m/2', stringify(second)),
    ];
    const env = { KUBECONFIG: files.join(':') };
    expect(await username({ kind: 'caller' }, env)).toBe('alice');
    expect(await username({ kind: 'caller', context: 'other' }, env)).toBe(account);
    expect(await open({ kind: 'caller', context: 'other' }, env)).toMatchObject({
      context: 'other',
      namespace: 'payments',
    });
    await expect(open({ kind: 'caller', context: 'typo' }, env)).rejects.toThrow('no context named typo');
  });

  test('~/.kube/config is the default, also as Windows saves it', async () => {
    write('home/.kube/config', `\uFEFF${stored(plane.user).yaml.replaceAll('\n', '\r\n')}`);
    expect(await username({ kind: 'caller' }, { HOME: join(plane.dir, 'home') })).toBe(account);
  });

  test('no kubeconfig is an error, not localhost:8080', async () => {
    await expect(open({ kind: 'caller' })).rejects.toThrow('There is no kubeconfig: ~/.kube/config does not exist');
    await expect(open({ kind: 'caller' }, { KUBECONFIG: '/absent' })).rejects.toThrow('names no file that exists');
    await expect(open({ kind: 'caller', path: '/absent' })).rejects.toThrow('at /absent: there is no such file');
    await expect(open({ kind: 'stored', yaml: '' })).rejects.toThrow('no current context');
  });

  test('no error quotes a kubeconfig or a plugin', async () => {
    const secret = 'hunter2';
    const { key } = await plane.authority.issue('CN=other');
    for (const source of [
      { kind: 'stored', yaml: `users:\n- user:\n    token: ${secret}: [` },
      { kind: 'stored', yaml: `users: *${secret}` },
      { kind: 'stored', yaml: secret },
      stored({ token: [secret] }),
      stored({ 'client-certificate-data': secret }),
      stored({ 'client-key': `-----BEGIN KEY-----\n${secret}` }),
      stored({ ...(await plane.certificateUser('CN=alice')), 'client-key-data': btoa(key) }),
      stored({ 'auth-provider': { name: 'oidc', config: { 'id-token': `${btoa(secret)}.a.b` } } }),
      stored(plugin(`echo ${secret}`)),
      stored(plugin(`echo ${secret} >&2; exit 1`)),
      stored(plane.user, { server: `ftp://${secret}` }),
      stored(plane.user, { 'proxy-url': `ftp://a:${secret}@127.0.0.1` }),
    ]) {
      const error = await open(source).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(Problem);
      expect(error.message).not.toContain(secret);
    }
  });

  test('a damaged kubeconfig connects or is refused with a reason', async () => {
    const { yaml } = stored({ token: 'hunter2' });
    const damage = [fc.nat(yaml.length), fc.nat(40), fc.string({ maxLength: 4 })];
    const property = fc.asyncProperty(...damage, async (at, cut, inserted) => {
      await open({ kind: 'stored', yaml: yaml.slice(0, at) + inserted + yaml.slice(at + cut) }).catch((error) => {
        expect(error).toBeInstanceOf(Problem);
        expect(error.message).not.toContain('hunter2');
      });
    });
    await fc.assert(property, { seed: 7, numRuns: 200 });
  });
});

describe.concurrent('ways to the server', () => {
  const splice = (socket) => {
    const upstream = dial(new URL(plane.server).port, '127.0.0.1');
    socket
      .on('error', () => upstream.destroy())
      .pipe(upstream.on('error', () => socket.destroy()))
      .pipe(socket);
  };
  async function httpProxy() {
    const seen = [];
    const proxy = createServer().on('connect', (request, socket) => {
      seen.push([request.url, request.headers['proxy-authorization']]);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      splice(socket);
    });
    return { seen, address: await listen(proxy) };
  }

  test('proxy-url, with a password and a client certificate', async () => {
    const { seen, address } = await httpProxy();
    const source = stored(await plane.certificateUser('CN=alice'), { 'proxy-url': `http://u:p@${address}` });
    expect(await username(source)).toBe('alice');
    expect(seen).toEqual([[new URL(plane.server).host, `Basic ${btoa('u:p')}`]]);
  });

  test('a SOCKS5 proxy-url, as for an SSH tunnel', async () => {
    const proxy = createTcpServer(async (socket) => {
      for (const reply of ['0500', '05000001000000000000']) {
        await once(socket, 'data');
        socket.write(Buffer.from(reply, 'hex'));
      }
      splice(socket);
    });
    const cluster = { server: 'https://localhost:1', 'proxy-url': `socks5://${await listen(proxy)}` };
    expect(await username(stored(plane.user, cluster))).toBe(account);
  });

  test('HTTPS_PROXY, with tls-server-name for a name that the certificate lacks', async () => {
    const { seen, address } = await httpProxy();
    const [server, env] = ['https://api.invalid', { HTTPS_PROXY: address }];
    expect(await username(stored(plane.user, { server, 'tls-server-name': 'localhost' }), env)).toBe(account);
    expect(seen[0][0]).toBe('api.invalid:443');
    await expect(username(stored(plane.user, { server }), env)).rejects.toThrow();
  });

  test.each([
    ['https://10.1.2.3:6443', 'a.example, 10.0.0.0/8', true],
    ['https://11.1.2.3:6443', '10.0.0.0/8,11.0.0.0/99', false],
    ['https://[fd00::1]', 'fd00::/8', true],
    ['https://api.corp.example', 'CORP.example', true],
    ['https://api.corp.example', '*.corp.example:443', true],
    ['https://notcorp.example', 'corp.example', false],
    ['https://127.0.0.1:6443', '', true],
  ])('%s with NO_PROXY=%s is direct: %s', (server, noProxy, direct) => {
    expect(bypassesProxy(new URL(server), noProxy)).toBe(direct);
  });

  test("the server's certificate is checked, against tls-server-name if given", async () => {
    await expect(username(stored(plane.user, { 'tls-server-name': 'other.invalid' }))).rejects.toThrow('altnames');
    const unknown = { 'certificate-authority-data': undefined };
    await expect(username(stored(plane.user, unknown))).rejects.toThrow('certificate');
    expect(await username(stored(plane.user, { ...unknown, 'insecure-skip-tls-verify': true }))).toBe(account);
  });

  test('a path in the server URL is kept', async () => {
    const { server } = await open(stored(plane.user, { server: `${plane.server}/k8s/clusters/c-1/` }));
    expect(server.pathname).toBe('/k8s/clusters/c-1');
  });

  test.each(['server', 'proxy-url'])('a %s that accepts and never answers is given up', async (field) => {
    const silent = await listen(createTcpServer((socket) => socket.resume()));
    const cluster = { [field]: `${field === 'server' ? 'https' : 'http'}://${silent}` };
    await expect(username(stored(plane.user, cluster))).rejects.toThrow(/Timeout|in time/);
  });
});
