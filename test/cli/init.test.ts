import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { startControlPlane } from '../support/control-plane.ts';
import { root, runUnstick, scratch, shipped } from '../support/hosts.ts';
import { exec, until } from '../support/processes.ts';

const init = (dir, ...flags) => runUnstick(['init', ...flags], { PATH: process.env.PATH }, dir);
const step = (dir) => parse(readFileSync(join(dir, '.github/workflows/unstick.yml'), 'utf8')).jobs.unstick.steps[0];

test.concurrent('init writes at the top of the repository, and overwrites nothing', async () => {
  const dir = scratch();
  await exec('sh', ['-c', 'git init -q && git remote add origin git@github.com:acme/platform.git'], { cwd: dir });
  mkdirSync(join(dir, '.github'));
  mkdirSync(join(dir, 'charts'));
  writeFileSync(join(dir, '.github/unstick.yml'), 'approvals: 3\n');

  const { code, stdout } = await init(join(dir, 'charts'));
  expect(code).toBe(0);
  expect(stdout).toContain('Kept  ../.github/unstick.yml');
  expect(stdout).toContain(shipped('deploy/rbac.yaml'));
  expect(readFileSync(join(dir, '.github/unstick.yml'), 'utf8')).toBe('approvals: 3\n');
  expect(existsSync(join(dir, '.github/ISSUE_TEMPLATE/unstick.yml'))).toBe(true);
  const { stdout: commit } = await exec('git', ['rev-parse', 'HEAD'], { cwd: root });
  expect(step(dir).uses).toBe(`acme/unstick@${commit.trim()}`);

  expect((await init(dir, '--read-only')).stdout).not.toContain('Wrote');
  expect(step(dir).with.config).toContain('readOnly: false');
});

test.concurrent('--read-only sets up a trial, and --rbac writes nothing', async () => {
  const dir = scratch();
  expect((await init(dir, '--read-only', '--rbac')).stdout).toBe(shipped('deploy/rbac-read-only.yaml'));
  expect(existsSync(join(dir, '.github'))).toBe(false);
  await init(dir, '--read-only');
  expect(step(dir).with.config).toContain('readOnly: true');
});

test.concurrent.for([false, true])('the printed steps give a working kubeconfig (1.17: %s)', async (old, context) => {
  const plane = await startControlPlane({ old });
  context.onTestFinished(() => plane.stop());
  const home = scratch();
  const env = { HOME: home, KUBECONFIG: plane.adminKubeconfig, PATH: `${plane.bin}:${process.env.PATH}` };
  let stored;
  const can = async (verb) =>
    (await exec('kubectl', ['--kubeconfig', stored, 'auth', 'can-i', verb, 'secrets', '-A'], { env })).code === 0;
  const apply = async (...flags) => {
    const applied = await plane.kubectl(['apply', '-f', '-'], (await init(home, '--rbac', ...flags)).stdout);
    expect(applied.code, applied.stderr).toBe(0);
  };

  // kubectl would apply the rights without their policy.
  const limited = await runUnstick(['init', '--rbac', '--namespaces', 'shop-pr-*'], env);
  expect(limited).toMatchObject(old ? { code: 1, stdout: '', stderr: expect.stringContaining('1.30') } : { code: 0 });

  await apply('--read-only');
  const [, steps] = /^2\. .*?\n(.*?)^3\. /ms.exec((await init(home)).stdout);
  const make = async (KUBECONFIG) => {
    const made = await exec('sh', ['-ec', steps], { env: { ...env, KUBECONFIG } });
    expect(made.code, made.stderr).toBe(0);
    return /^The kubeconfig is (.*)$/m.exec(made.stdout)[1];
  };
  stored = await make(plane.adminKubeconfig);
  // Contexts of different clusters often have one name, and a name can hold anything.
  const { metadata } = await plane.admin.send('GET', '/api/v1/namespaces/kube-system');
  const id = metadata.uid.slice(0, 8);
  expect(stored).toBe(join(home, `unstick-staging-${id}.kubeconfig`));
  const renamed = join(home, 'renamed');
  const name = JSON.stringify('arn:aws:eks:eu-west-1:111122223333:cluster/me@prod eu');
  writeFileSync(renamed, readFileSync(plane.adminKubeconfig, 'utf8').replaceAll('"staging"', name));
  expect(await make(renamed)).toBe(join(home, `unstick-me_prod_eu-${id}.kubeconfig`));
  expect(statSync(stored).mode & 0o077).toBe(0);
  expect(parse(readFileSync(stored, 'utf8')).users).toEqual([{ name: 'unstick', user: { token: expect.any(String) } }]);
  expect([await can('list'), await can('delete')]).toEqual([true, false]);
  expect(await runUnstick(['doctor', '--read-only', '--kubeconfig', stored])).toMatchObject({ code: 0 });
  expect(await runUnstick(['doctor', '--kubeconfig', stored])).toMatchObject({ code: 1 });

  await apply();
  await until(() => can('delete'));
  expect(await runUnstick(['doctor', '--kubeconfig', stored])).toMatchObject({ code: 0 });
});
