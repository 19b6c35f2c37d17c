import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { startControlPlane } from '../support/control-plane.ts';
import { root, scratch, shipped } from '../support/hosts.ts';
import { exec } from '../support/processes.ts';
import { keysOf, operatorGone } from '../support/states.ts';

const source = scratch();
let plane;

/** `npm run` puts this checkout's programs on PATH, where they would hide one that an installation lacks. */
const PATH = process.env.PATH.split(':')
  .filter((directory) => !directory.includes('node_modules'))
  .join(':');

async function sh(script, cwd, env = {}) {
  const { code, stdout, stderr } = await exec('bash', ['-ec', script], { cwd, env: { PATH, ...env } });
  expect(code, `${script}\n${stdout}\n${stderr}`).toBe(0);
  return stdout;
}

beforeAll(async () => {
  plane = await startControlPlane();
  // A repository of the working tree as it is, without anything built or installed.
  await sh(
    `git init -q . && git --work-tree "$ROOT" add -A
     git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm source && git reset -q --hard`,
    source,
    { ROOT: root },
  );
});
afterAll(() => plane.stop());

test('the bundle holds every library, so an installation fetches none', () => {
  expect(JSON.parse(shipped('package.json')).dependencies).toBeUndefined();
});

const installations = {
  'npm pack': `git clone -q ${source} clone && (cd clone && npm ci && npm pack --pack-destination ..) && rm -rf clone
    npm install --global --prefix . ./unstick-*.tgz`,
  'a git URL': `npm install --prefix . git+file://${source} && ln -s node_modules/.bin bin`,
  'a git URL, globally': `npm install --global --prefix . git+file://${source}`,
};

test.for(Object.keys(installations))('installed from %s, it does the main job under both names', async (way) => {
  const dir = scratch();
  const [first, second] = await Promise.all([operatorGone(plane), operatorGone(plane), sh(installations[way], dir)]);
  const env = { PATH: `${dir}/bin:${plane.bin}:${PATH}`, KUBECONFIG: plane.kubeconfig, ...plane.etcdEnv };
  const elsewhere = scratch();
  await Promise.all([
    sh(`unstick apply ns ${first.name} --yes --stuck-after 0s`, elsewhere, env),
    sh(`kubectl unstick apply ns ${second.name} --yes --stuck-after 0s`, elsewhere, env),
  ]);
  expect([await keysOf(plane, first.name), await keysOf(plane, second.name)]).toEqual([[], []]);
  // These two need the files that are shipped beside the code.
  expect(await sh('unstick doctor', elsewhere, env)).toMatch(/ok .*etcd/);
  expect(await sh('unstick init', elsewhere, env)).toContain('Wrote .github/workflows/unstick.yml');
});

test("the Action's own steps build it from a bare checkout", async () => {
  const dir = scratch();
  await sh(`git -C ${source} archive HEAD | tar x`, dir);
  expect(existsSync(join(dir, 'dist'))).toBe(false);
  const [build, run] = parse(shipped('action.yml')).runs.steps.filter((step) => step.run);
  await sh(build.run, dir, { NODE_ENV: 'production' });
  const env = {
    GITHUB_ACTION_PATH: dir,
    GITHUB_EVENT_NAME: 'issues',
    GITHUB_EVENT_PATH: join(dir, 'event.json'),
    UNSTICK_CONFIG: 'clusters: { a: { kubeconfig: { env: A }, repositories: [acme/platform] } }',
  };
  expect(await sh(`echo '{"action":"closed"}' > event.json; ${run.run}`, dir, env)).toContain('Ignored');
});
