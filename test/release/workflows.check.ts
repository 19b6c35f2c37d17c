import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { binaries } from '../support/binaries.ts';
import { root, scratch, shipped } from '../support/hosts.ts';
import { exec } from '../support/processes.ts';

test('the workflows, action.yml and the shell scripts are clean under actionlint and shellcheck', async () => {
  const env = { PATH: `${await binaries('actionlint')}:${process.env.PATH}` };
  const clean = { code: 0, stdout: '', stderr: '' };
  const workflows = [
    '.github/workflows/ci.yml',
    'deploy/repository/workflow.yml',
    '.github/workflows/nightly.yml',
    '.github/workflows/release.yml',
  ];
  expect(await exec('actionlint', workflows, { env, cwd: root })).toEqual(clean);
  expect(await exec('shellcheck', ['--shell=bash', '.ci/run', 'deploy/kubeconfig.sh'], { env, cwd: root })).toEqual(
    clean,
  );

  // actionlint reads an action's metadata, and checks the inputs given to it, only when the action is local.
  const dir = scratch();
  for (const path of ['.git', '.github/workflows']) mkdirSync(join(dir, path), { recursive: true });
  copyFileSync(join(root, 'action.yml'), join(dir, 'action.yml'));
  writeFileSync(join(dir, workflows[0]), shipped(workflows[1]).replace('YOUR_ORG/unstick@COMMIT', './'));
  expect(await exec('actionlint', [], { env, cwd: dir })).toEqual(clean);
});
