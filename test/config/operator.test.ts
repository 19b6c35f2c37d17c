import { createPrivateKey } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { appCredentials, signingKey } from '../../src/config/app.ts';
import { clusterAccess, clusterRules, loadOperatorConfig } from '../../src/config/operator.ts';
import { defaultRules } from '../../src/config/rules.ts';
import { parseDuration } from '../../src/syntax/values.ts';
import { Problem } from '../../src/text/text.ts';
import { startAws } from '../support/aws.ts';
import { appKeys } from '../support/github/auth.ts';

const dir = mkdtempSync(join(tmpdir(), 'unstick-'));
afterAll(() => rmSync(dir, { recursive: true }));
function write(name, content) {
  writeFileSync(join(dir, name), content);
  return join(dir, name);
}

const minimal =
  'clusters:\n  staging:\n    kubeconfig: { file: staging.kubeconfig }\n    repositories: [acme/platform]\n';
const load = (UNSTICK_CONFIG) => loadOperatorConfig({ UNSTICK_CONFIG });
const withLine = (line) => `${minimal}    ${line}\n`;

describe('the operator configuration', () => {
  test('has safe defaults', async () => {
    const config = await load(minimal);
    expect(config.clusters.staging).toMatchObject({
      approvals: 1,
      allow: ['delete', 'repair', 'force'],
      quoteLogs: false,
      readOnly: false,
      allowPublicRepositories: false,
    });
    expect(clusterRules(config, 'staging')).toEqual({ ...defaultRules, readOnly: false });
  });

  test('sets the rules', async () => {
    const lines = 'stuckAfter: 1h30m\n    protected: [" Prod-*"]\n    allowKubeSystem: true\n    backupLimit: 2 MiB';
    expect(clusterRules(await load(withLine(lines)), 'staging')).toEqual({
      stuckAfter: 5_400_000,
      protected: ['prod-*'],
      allowKubeSystem: true,
      quoteLogs: false,
      backupLimit: 2_097_152,
      cautiousBackupLimit: 2_097_152,
      objectLimit: 50_000,
      readOnly: false,
    });
  });

  test.each([
    ['CRLF and a BOM', `\uFEFF${minimal.replaceAll('\n', '\r\n')}`],
    ['no-break spaces', minimal.replaceAll(' ', '\u00a0')],
    ['CR', minimal.replaceAll('\n', '\r')],
    ['indented as a whole', minimal.replace(/^/gm, '    ')],
    ['document markers', `---\n${minimal}---\n`],
    ['JSON', '{"clusters":{"staging":{"kubeconfig":{"file":"staging.kubeconfig"},"repositories":["acme/platform"]}}}'],
  ])('reads the same with %s', async (_, text) => {
    expect(await load(text)).toEqual(await load(minimal));
  });

  test.each([
    [withLine('aprovals: 2'), /line 5, clusters\.staging\.aprovals: unknown setting .*approvals/],
    [withLine('approvals: -1'), /line 5, clusters\.staging\.approvals: expected 0 or more/],
    [withLine('context:'), /line 5, .*context: this has no value/],
    [withLine('readOnly: yes'), /line 5, .*readOnly: expected true or false/],
    [withLine('stuckAfter: 300'), /stuckAfter: expected a duration with its unit/],
    [withLine('allow: [everything]'), /allow\[0\]: expected delete or repair or force or etcd/],
    [withLine('protected: ["a, b"]'), /protected\[0\]: expected the name of one namespace/],
    [withLine('protected: [*-prod]'), /put quotes around a value that starts with \*/],
    [withLine('repositories: [acme/other]'), /line 5: this key appears twice/],
    [minimal.replace('acme/platform', '"acme/*"'), /line 4, .*repositories\[0\]: expected one repository/],
    [minimal.replace(/ +repositories.*\n/, ''), /line 2, .*repositories: this is required/],
    [minimal.replace('  staging', '\tstaging'), /line 2: indent with spaces/],
    [`${minimal}---\n${minimal}`, /line 5: a second YAML document/],
    ['clusters: {}', /list at least one cluster/],
    ['absent.yml', /Cannot read UNSTICK_CONFIG at absent\.yml: there is no such file/],
    [' ', /UNSTICK_CONFIG is not set/],
  ])('names the line and field of mistake %#', async (text, message) => {
    await expect(load(text)).rejects.toThrow(message);
  });

  test.each(['hunter2', '{ env: "token: hunter2" }', '{ awsSecret: "token: hunter2" }', '{ file: "a\\nhunter2" }'])(
    'does not repeat a secret pasted as %s',
    async (value) => {
      const error = await load(minimal.replace('{ file: staging.kubeconfig }', value))
        .then((config) => clusterAccess(config, 'staging', {}))
        .catch((thrown) => thrown);
      expect(error).toBeInstanceOf(Problem);
      expect(error.message).not.toContain('hunter2');
    },
  );

  test('is read or refused with a reason, however it is damaged', async () => {
    const damage = [fc.nat(minimal.length), fc.nat(20), fc.string({ maxLength: 5 })];
    const property = fc.asyncProperty(...damage, async (at, cut, inserted) => {
      await load(minimal.slice(0, at) + inserted + minimal.slice(at + cut)).catch((error) => {
        expect(error).toBeInstanceOf(Problem);
      });
    });
    await fc.assert(property, { seed: 7, numRuns: 500 });
  });
});

test('secrets come from files beside the configuration, from variables and from Secrets Manager', async () => {
  const aws = await startAws({ 'unstick/key': 'from AWS' });
  write('staging.kubeconfig', 'from a file');
  const etcd = 'etcd: { endpoints: ["https://127.0.0.1:2379"], cert: { env: CERT }, key: { awsSecret: unstick/key } }';
  const config = await load(write('config.yml', withLine(etcd)));
  const env = { ...aws.env, CERT: 'from a variable' };
  expect(await clusterAccess(config, 'staging', env)).toEqual({
    name: 'staging',
    kubeconfig: {
      kind: 'stored',
      yaml: 'from a file',
      file: join(dir, 'staging.kubeconfig'),
      directory: dir,
      secretVariables: ['CERT'],
    },
    etcd: { endpoints: ['https://127.0.0.1:2379'], cert: 'from a variable', key: 'from AWS' },
  });
  await expect(clusterAccess(config, 'staging', aws.env)).rejects.toThrow('the variable CERT is not set');
  await expect(clusterAccess(config, 'constructor', env)).rejects.toThrow('No cluster named constructor');
  delete aws.secrets['unstick/key'];
  await expect(clusterAccess(config, 'staging', env)).rejects.toThrow('unstick/key: ResourceNotFoundException');
  await aws.stop();
});

test.each([
  ['0', 0],
  ['90s', 90_000],
  [' 1H 30m ', 5_400_000],
  ['1.5d', 129_600_000],
  ['250ms', 250],
  ['5', undefined],
  ['-5m', undefined],
  ['5min', undefined],
  ['', undefined],
])('the duration %j is %s', (text, milliseconds) => {
  expect(parseDuration(text)).toBe(milliseconds);
});

describe("the App's key", () => {
  const pem = appKeys.privateKey;
  const derived = async (env) => signingKey(env, await appCredentials({ APP_ID: '1', ...env }));

  test('gives one signing key, however it is stored', async () => {
    const pkcs8 = createPrivateKey(pem).export({ type: 'pkcs8', format: 'pem' });
    const crlf = pem.replaceAll('\n', '\r\n');
    const forms = [pem, pkcs8, crlf, btoa(pem), pem.replaceAll('\n', '\\n')].map((PRIVATE_KEY) => ({ PRIVATE_KEY }));
    const keys = await Promise.all([...forms, { PRIVATE_KEY_PATH: write('app.pem', pem) }].map(derived));
    expect([...new Set(keys)]).toEqual([expect.stringMatching(/^[0-9a-f]{64}$/)]);
  });

  test('yields to UNSTICK_SIGNING_KEY, which must be long', async () => {
    expect(await derived({ PRIVATE_KEY: pem, UNSTICK_SIGNING_KEY: `${'k'.repeat(32)}\n` })).toBe('k'.repeat(32));
    await expect(derived({ PRIVATE_KEY: pem, UNSTICK_SIGNING_KEY: 'short' })).rejects.toThrow('at least 32');
  });

  test('is not repeated when it is damaged or in the wrong variable', async () => {
    await expect(derived({ PRIVATE_KEY: pem.slice(0, 500) })).rejects.toThrow(
      /^PRIVATE_KEY does not hold a private key/,
    );
    await expect(derived({ PRIVATE_KEY_PATH: pem })).rejects.toThrow(
      /it should be a path, and looks like a file's content\.$/,
    );
  });
});
