import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkout, claim, yaml } from '../support/check.ts';
import { runUnstick } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import { configMap, namespace, uniqueName } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';
import { boundVolume } from '../support/states.ts';

const plane = sharedPlane();

async function tenant() {
  const name = uniqueName();
  await createAll(plane, namespace(name), configMap(name, 'settings'), configMap(name, 'later'));
  await boundVolume(plane, name, 'Delete');
  const repository = checkout(join(plane.dir, name));
  repository.commit({
    '.github/unstick.yml': 'clusters: { production: { paths: [production] }, staging: { paths: [staging] } }',
    'production/data.yaml': yaml(claim(name, 'data')),
    'production/settings.yaml': yaml(configMap(name, 'settings')),
    'staging/other.yaml': yaml(configMap('elsewhere', 'other')),
  });
  const run = (words, { cwd = '.', ...env } = {}) =>
    runUnstick(
      ['check', ...words.split(' ').filter(Boolean)],
      { KUBECONFIG: plane.kubeconfig, ...env },
      join(repository.directory, cwd),
    );
  return { name, ...repository, run };
}

describe.concurrent('unstick check', () => {
  test('compares the working files with a base that has moved on', async () => {
    const { name, git, commit, write, run } = await tenant();
    git('branch', 'topic');
    commit({ 'production/later.yaml': yaml(configMap(name, 'later')) });
    git('checkout', '-q', 'topic');
    commit({ 'production/settings.yaml': null });
    expect(await run('--base main --cluster Production')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('deletes 1 object'),
    });

    write({ 'production/data.yaml': null, '.github/unstick.yml': 'clusters: { production: { paths: [nothing] } }' });
    const result = await run('. --base main -o json', { cwd: 'production' });
    expect(result.code).toBe(3);
    expect(published('check', result)).toMatchObject({
      clear: false,
      removals: [{ object: { name: 'data' } }, { object: { name: 'settings' } }],
      effects: { complete: true, data: [{ claim: { name: 'data' }, size: '1Mi' }] },
    });
    const { code, stdout } = await run('--base main --cluster production -o markdown');
    expect([code, stdout]).toEqual([3, expect.stringMatching(/^> \[!CAUTION\]\n> Merging destroys the data of/)]);
  });

  test('takes what another tool has rendered', async () => {
    const { name, write, run } = await tenant();
    const settings = configMap(undefined, 'settings');
    write({
      old: yaml(claim(undefined, 'data'), settings),
      new: `\uFEFF${yaml(settings)}`.replaceAll('\n', '\r\n'),
      error: 'Error: no chart',
    });
    expect(await run(`--before old --after new -n ${name}`)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining(`${name}/data (1Mi`),
    });
    expect(await run('--before old --after new')).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('-n NAMESPACE'),
    });
    expect(await run(`--before new --after old -n ${name}`)).toMatchObject({ code: 0 });
    expect(await run('--before error --after new')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('holds no Kubernetes objects'),
    });
  });

  test("gives a renderer nothing of its own environment, and uses kubectl's Kustomize if need be", async () => {
    const { name, directory, commit, write, run } = await tenant();
    commit({ 'production/kustomization.yaml': 'resources: [data.yaml, settings.yaml]' });
    write({ 'production/kustomization.yaml': 'resources: [data.yaml]', '.git/bin/.keep': '' });
    const [bin, seen] = [join(directory, '.git/bin'), join(plane.dir, `${name}.env`)];
    writeFileSync(join(bin, 'kubectl'), `#!/bin/sh\nenv >${seen}\nexec ${plane.bin}/kubectl "$@"`);
    chmodSync(join(bin, 'kubectl'), 0o755);
    const result = await run('production --base main', { PATH: `${bin}:/usr/bin:/bin`, GITHUB_TOKEN: 'made-up-value' });
    expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining(`ConfigMap ${name}/settings`) });
    expect(readFileSync(seen, 'utf8')).not.toMatch(/made-up-value|KUBECONFIG/);
  });

  test('says what to type', async () => {
    const { run } = await tenant();
    for (const [words, expected] of [
      ['', '--base origin/main'],
      ['--base main --before a --after b', '--before FILE --after FILE'],
      ['production --base mian', 'mian is not a branch'],
      ['--base main', '`--cluster production`, `--cluster staging`'],
      ['../other --base main', 'outside this checkout'],
    ]) {
      expect(await run(words)).toMatchObject({ code: 2, stderr: expect.stringContaining(expected) });
    }
    expect(await run('--base main', { cwd: '..' })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not a Git checkout'),
    });
  });
});
