import { lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { clusterAccess, OperatorConfig } from '../../src/config/operator.ts';
import { withTokens } from '../../src/kube/api/auth/oidc.ts';
import { connect } from '../../src/kube/api/connection.ts';
import { Problem } from '../../src/text/text.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { root, runUnstick, scratch } from '../support/hosts.ts';
import { startIssuer } from '../support/oidc.ts';
import { exec, until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';

let issuer, plane;
beforeAll(async () => {
  issuer = await startIssuer();
  const ca = write(issuer.ca);
  const apiServerFlags = [`--oidc-issuer-url=${issuer.url}`, `--oidc-ca-file=${ca}`, '--oidc-client-id=public'];
  plane = await startControlPlane({ apiServerFlags: [...apiServerFlags, '--oidc-username-prefix=-'] });
  await plane.kubectl(['create', 'clusterrolebinding', 'alice', '--clusterrole=cluster-admin', '--user=alice']);
  // The API server fetches the issuer's keys in the background.
  await until(async () => (await whoami(write(kubeconfig(issuer.logIn().config)))) === 'alice');
});
afterAll(async () => {
  issuer.stop();
  await plane.stop();
});

function write(text) {
  const path = join(scratch(), 'file');
  writeFileSync(path, text, { mode: 0o600 });
  return path;
}
const kubeconfig = (config) =>
  stringify(parse(readFileSync(plane.kubeconfigFor({ 'auth-provider': { name: 'oidc', config } }), 'utf8')));
const configIn = (path) => parse(readFileSync(path, 'utf8')).users[0].user['auth-provider'].config;
const token = async (source, env = {}) => (await (await connect(source, env)).headers()).authorization;
const storedToken = (config, env) => token({ kind: 'stored', yaml: kubeconfig(config) }, env);
const whoami = async (path) =>
  (await plane.kubectl(['--kubeconfig', path, 'auth', 'whoami', '-o', 'jsonpath={.status.userInfo.username}'])).stdout;

describe.concurrent('an expired OIDC token', () => {
  test('is refreshed once and saved, and kubectl can refresh it after that', async () => {
    const { session, config } = issuer.logIn();
    const path = write(`# Mine\n${kubeconfig(config)}`);
    const link = `${path}.link`;
    symlinkSync(path, link);
    const env = { KUBECONFIG: `${write('current-context: staging')}:${link}` };
    for (const _ of [1, 2]) expect(await runUnstick(['scan'], env)).toMatchObject({ code: 0, stderr: '' });
    expect(session.refreshes).toBe(1);
    expect([lstatSync(link).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual([true, 0o600]);
    expect(readFileSync(path, 'utf8')).toMatch(/^# Mine\n/);

    expect(await whoami(write(kubeconfig({ ...configIn(path), 'id-token': config['id-token'] })))).toBe('alice');
    expect(session.refreshes).toBe(2);
  });

  test('is not refreshed where its owner would lose the new refresh token', async () => {
    const { session, config } = issuer.logIn();
    const line = `"${process.execPath}" dist/unstick.js scan --kubeconfig <(cat ${write(kubeconfig(config))})`;
    expect((await exec('bash', ['-c', line], { cwd: root })).stderr).toMatch(/cannot\s+be\s+saved/);
    expect(session.refreshes).toBe(0);
  });

  test('is saved in a stored file too, so that the next process can go on', async () => {
    const { config } = issuer.logIn();
    const file = write(kubeconfig(config));
    const settings = OperatorConfig.parse({
      clusters: { a: { kubeconfig: { file }, repositories: ['acme/platform'] } },
    });
    const sent = await token((await clusterAccess(settings, 'a', {})).kubeconfig);
    expect(sent).toBe(`Bearer ${configIn(file)['id-token']}`);
    expect(configIn(file)['refresh-token']).not.toBe(config['refresh-token']);
  });

  test('that is in no file is refreshed once for commands that run together', async () => {
    const { session, config } = issuer.logIn();
    const tokens = await Promise.all([1, 2, 3].map(() => storedToken(config)));
    expect([new Set(tokens).size, session.refreshes]).toEqual([1, 1]);
  });

  test.for([true, false])('is refreshed again and again (refresh token replaced: %s)', async (rotates) => {
    const { session, config } = issuer.logIn({ rotates, seconds: 9 });
    for (const _ of [1, 2, 3]) await storedToken(config);
    expect(session.refreshes).toBe(3);
  });

  test.for(['basic', 'post'])('is refreshed with a client secret sent as %s', async (client) => {
    const { session, config } = issuer.logIn({ client });
    const ca = { 'idp-certificate-authority-data': undefined, 'idp-certificate-authority': write(issuer.ca) };
    await storedToken({ ...config, ...ca, 'id-token': undefined });
    expect(session.refreshes).toBe(1);
  });

  test('is refreshed through HTTPS_PROXY', async ({ onTestFinished }) => {
    const proxy = await startProxy({ 'issuer.invalid': issuer.plainUrl });
    onTestFinished(() => proxy.stop());
    const { session, config } = issuer.logIn();
    const proxied = { 'idp-issuer-url': 'https://issuer.invalid', 'idp-certificate-authority-data': btoa(proxy.ca) };
    await storedToken({ ...config, ...proxied }, proxy.env);
    expect([session.refreshes, proxy.seen[0]]).toEqual([1, 'issuer.invalid:443']);
  });

  test.for([
    [{ 'refresh-token': 'hunter2' }, 'refused to refresh it (invalid_grant). Log in'],
    [{ 'refresh-token': undefined }, 'refreshing it needs refresh-token'],
    [{ 'idp-issuer-url': 'http://127.0.0.1:1' }, 'is not an https URL'],
    [{ 'idp-certificate-authority-data': undefined }, 'Check idp-issuer-url, idp-certificate-authority'],
  ])('with %j is explained, and nothing is written', async ([change, message]) => {
    const yaml = kubeconfig({ ...issuer.logIn().config, ...change });
    const path = write(yaml);
    const error = await token({ kind: 'caller', path }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Problem);
    expect(error.message).toContain(message);
    expect(error.message).not.toContain('hunter2');
    expect(readFileSync(path, 'utf8')).toBe(yaml);
  });

  test('for which the issuer sends no other is explained, and the new refresh token is kept', async () => {
    const { config } = issuer.logIn({ seconds: 0 });
    const path = write(kubeconfig(config));
    await expect(token({ kind: 'caller', path })).rejects.toThrow('sent no id_token');
    expect(configIn(path)['refresh-token']).not.toBe(config['refresh-token']);
  });
});

test('saving changes the two tokens and nothing else, in YAML and JSON, with either line end', () => {
  const tokens = fc.record({ 'id-token': fc.string(), 'refresh-token': fc.string({ minLength: 1 }) });
  const document = (config, rest) => ({ rest, users: [{ config }, { config: { 'refresh-token': '' } }] });
  const property = fc.property(
    tokens,
    tokens,
    fc.dictionary(fc.stringMatching(/^[a-z]+$/), fc.string()),
    fc.boolean(),
    fc.constantFrom('\n', '\r\n'),
    (old, refreshed, rest, json, end) => {
      const [render, read] = json ? [(value) => JSON.stringify(value, null, 4), JSON.parse] : [stringify, parse];
      const saved = withTokens(render(document(old, rest)).replaceAll('\n', end), old, refreshed);
      expect(read(saved)).toEqual(document(refreshed, rest));
      expect(new Set(saved.match(/\r?\n/g))).toEqual(new Set([end]));
    },
  );
  fc.assert(property, { seed: 7, numRuns: 200 });
});
