import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { shipped } from '../support/hosts.ts';

test.for(['action.yml', '.github/workflows/ci.yml', '.github/workflows/release.yml', 'deploy/repository/workflow.yml'])(
  "%s pins other people's actions to full SHAs",
  (path) => {
    const used = [...shipped(path).matchAll(/\buses: (\S+)/g)].map(([, action]) => action);
    expect(used).not.toEqual([]);
    expect(used.filter((action) => !/^YOUR_ORG\/|^\.\/|@[0-9a-f]{40}$/.test(action))).toEqual([]);
  },
);

test('the workflow keeps its secrets in an environment, and records no deployment', () => {
  const { environment } = parse(shipped('deploy/repository/workflow.yml')).jobs.unstick;
  expect(environment).toEqual({ name: 'unstick', deployment: false });
});

test("the Action's build gets the registry's settings and none of the step's secrets", ({ onTestFinished }) => {
  const dir = mkdtempSync(join(tmpdir(), 'unstick-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const program of ['npm', 'node']) writeFileSync(join(dir, program), '#!/bin/sh\nenv\n', { mode: 0o700 });
  const build = parse(shipped('action.yml')).runs.steps.find((step) => step.run);
  const env = { PATH: `${dir}:${process.env.PATH}`, STAGING: 'token: hunter2\nPATH=x', npm_config_registry: 'mirror' };
  const seen = execFileSync('bash', ['--noprofile', '--norc', '-ec', build.run], { env, encoding: 'utf8' });
  expect(seen.match(/^npm_config_registry=mirror$/gm)).toHaveLength(2);
  expect(seen).not.toContain('hunter2');
});
