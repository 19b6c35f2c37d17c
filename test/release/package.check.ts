import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { binaries, sets } from '../support/binaries.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { startGitHub } from '../support/github/index.ts';
import { root, runAction, scratch, shipped } from '../support/hosts.ts';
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

/** The scenarios' bystanders have no controller. They are hazards, for which `doctor` exits with 1. */
async function expectHealthy(program, cwd, env) {
  const stdout = await sh(`${program} doctor || test $? = 1`, cwd, env);
  expect(stdout).toMatch(/ok .*permissions.*\n +ok .*etcd/);
  expect(stdout).not.toMatch(/FIX(?! +Kettle)/);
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
  await expectHealthy('unstick', elsewhere, env);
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

test('a release of the Action is the same commit from any clone, and does the main job with no build', async (context) => {
  const [first, second, released] = [scratch(), scratch(), scratch()];
  const release = `git clone -q ${source} . && ln -s ${root}node_modules . && npm run -s release:action`;
  const [printed, again] = await Promise.all([
    sh(release, first),
    sh(`umask 077; ${release}`, second, { TZ: 'Asia/Tokyo', GIT_AUTHOR_NAME: 'other' }),
  ]);
  const [pin, commit] = /uses: YOUR_ORG\/unstick@([0-9a-f]{40})$/m.exec(printed);
  expect(again).toContain(pin);
  expect(await sh('git status --porcelain', first)).toBe('');
  const [, tag] = /^git push \S+ (\S+)$/m.exec(printed);
  expect(await sh(`git rev-parse ${tag} ${tag}~`, first)).toBe(`${commit}\n${await sh('git rev-parse HEAD', source)}`);
  expect(await sh(`git -C ${first} archive ${commit} | tar x && ls -A`, released)).toBe('action.yml\ndist\nmain.mjs\n');
  expect(await sh('echo >> action.yml; npm run -s release:action 2>&1 || echo refused', first)).toMatch(
    /stash them.\nrefused/,
  );

  const [github, stuck, bin] = await Promise.all([startGitHub(), operatorGone(plane), binaries('node24')]);
  context.onTestFinished(() => github.stop());
  const repo = github.repository();
  const pull = repo.openPull('alice');
  const secrets = { STAGING_KUBECONFIG: readFileSync(plane.kubeconfig, 'utf8'), UNSTICK_SIGNING_KEY: 'k'.repeat(32) };
  const job = { github, repo, secrets, released, node: join(bin, 'node'), extraConfig: '    stuckAfter: 0s\n' };
  async function say(login, body) {
    const [delivery] = await github.withheld(() => repo.comment(login, pull, body));
    expect(await runAction(delivery, job).ended).toMatchObject({ code: 0, stderr: '' });
    return repo.replies(pull).at(-1).body;
  }
  const [approval] = /\/unstick approve [0-9a-f]{8}/.exec(await say('alice', `/unstick ns ${stuck.name}`));
  await say('bob', approval);
  expect(await keysOf(plane, stuck.name)).toEqual([]);
});

/** Notes its arguments. Docker's also writes the digest of the image that it has not built. Helm's packages for real. */
const standIn = `#!/bin/bash
[ "$1" = package ] && exec "$HELM" "$@"
echo "\${0##*/} $*" >> "$RUNNER_TEMP/calls"
[ "$2" != build ] || echo '{"containerimage.digest":"sha256:${'a'.repeat(64)}"}' > "\${@: -1}"`;

test("the release workflow's steps, with stand-ins for the registries, make a release that installs", async () => {
  const [checkout, remote, RUNNER_TEMP, standIns, user] = Array.from({ length: 5 }, scratch);
  const { version } = JSON.parse(shipped('package.json'));
  const HELM = join(await binaries('helm3'), 'helm');
  for (const name of ['docker', 'gh', 'helm']) writeFileSync(join(standIns, name), standIn, { mode: 0o700 });
  await sh(`git clone -q --bare ${source} ${remote} && git clone -q ${remote} .`, checkout);
  const runner = {
    PATH: `${standIns}:${PATH}`,
    HELM,
    KUBECONFIG: plane.kubeconfig,
    RUNNER_TEMP,
    GITHUB_ENV: join(RUNNER_TEMP, 'env'),
    GITHUB_ACTOR: 'alice',
    GITHUB_REF_NAME: `v${version}`,
    GITHUB_REPOSITORY: 'Acme/unstick',
    GITHUB_REPOSITORY_OWNER: 'Acme',
    GITHUB_SERVER_URL: 'https://github.com',
  };
  const steps = parse(shipped('.github/workflows/release.yml')).jobs.publish.steps.filter(({ run }) => run);
  const mistagged = await exec('bash', ['-ec', steps[0].run], {
    cwd: checkout,
    env: { ...runner, GITHUB_REF_NAME: 'v9' },
  });
  expect(mistagged).toMatchObject({ code: 1, stderr: expect.stringContaining(`package.json has ${version}`) });
  for (const { run } of steps) {
    const rehearsed = run.replace(/npm publish .*/, '$& --dry-run --offline');
    await sh(`set -a; touch "$GITHUB_ENV"; . "$GITHUB_ENV"; ${rehearsed}`, checkout, runner);
  }

  const assets = join(RUNNER_TEMP, 'release/assets');
  const read = (name) => readFileSync(join(assets, name), 'utf8');
  const files = ['pins.yaml', `unstick-${version}.cdx.json`, `unstick-${version}.tgz`, `unstick-chart-${version}.tgz`];
  expect(await sh('sha256sum --check SHA256SUMS', assets)).toBe(files.map((name) => `${name}: OK\n`).join(''));
  const calls = read('../../calls');
  for (const name of [...files, 'SHA256SUMS']) expect(/^gh release create .*/m.exec(calls)[0]).toContain(name);
  expect(calls).toContain(`helm push ${assets}/unstick-chart-${version}.tgz oci://ghcr.io/acme/charts`);
  expect(read('../notes.md')).toContain(`(/Acme/unstick/blob/v${version}/docs/`);

  const pins = parse(read('pins.yaml'));
  expect(pins.image).toBe(`ghcr.io/acme/unstick:${version}@sha256:${'a'.repeat(64)}`);
  expect(await sh(`git ls-tree --name-only ${pins.action.split('@')[1]}`, remote)).toBe('action.yml\ndist\nmain.mjs\n');
  const values = `-f ${root}deploy/chart/example-values.yaml --set image.repository=ghcr.io/acme/unstick`;
  const chart = `${assets}/unstick-chart-${version}.tgz`;
  expect(parse(await sh(`${HELM} show values ${chart}`, user, runner)).image.repository).toBe('ghcr.io/acme/unstick');
  expect(await sh(`${HELM} template unstick ${chart} -n unstick-system ${values}`, user, runner)).toContain(
    `image: "${pins.image}"`,
  );

  await sh(`npm install --global --offline --prefix . ${assets}/unstick-${version}.tgz && bin/unstick init`, user);
  const installed = (path) => readFileSync(join(user, path), 'utf8');
  expect(parse(installed('.github/workflows/unstick.yml')).jobs.unstick.steps[0].uses).toBe(pins.action);
  const { repository } = JSON.parse(installed('lib/node_modules/unstick/package.json'));
  expect(repository.url).toBe('git+https://github.com/Acme/unstick.git');
  await expectHealthy('bin/unstick', user, { KUBECONFIG: plane.kubeconfig, ...plane.etcdEnv });

  const bundled = installed('lib/node_modules/unstick/dist/THIRD-PARTY-NOTICES.txt').matchAll(
    /^={100}\n\n(\S+ \S+) \(/gm,
  );
  const listed = JSON.parse(read(files[1])).components.map(({ name, version }) => `${name} ${version}`);
  expect(listed.toSorted()).toEqual([...bundled].map(([, one]) => one).sort());
  expect(listed.join()).toMatch(/probot/);
});

test("the Dockerfile's steps, replayed in directories without a container engine, give a working command", async () => {
  const context = scratch();
  const [everything, ...allowed] = shipped('.dockerignore').match(/^[^#\n].*/gm);
  expect(everything).toBe('*');
  for (const path of allowed.map((line) => line.slice(1)))
    cpSync(join(source, path), join(context, path), { recursive: true });

  const [build, image] = [scratch(), scratch()];
  const [, renderers, ...stages] = shipped('Dockerfile').split(/^FROM .*/m);
  // What comes from a package manager is not replayed.
  const isInstalled = (line) => /^(apt-get|--from=renderers) /.test(line);
  for (const name of ['helm3', 'kustomize']) expect(renderers).toContain(sets[name].packages[0]);
  for (const [index, stage] of [build, image].entries()) {
    await sh('mkdir -p app usr/local/bin', stage);
    for (const [, instruction, line] of stages[index].matchAll(/^(COPY|RUN) (.*)/gm)) {
      if (isInstalled(line)) continue;
      const copy = line.startsWith('--from')
        ? line.replace('--from=build ', build)
        : line.replace(/(\S+) /g, `${context}/$1 `);
      await sh(instruction === 'COPY' ? `cp -R ${copy}` : line.replaceAll(' /', ` ${stage}/`), join(stage, 'app'));
    }
  }
  const [program] = JSON.parse(/^ENTRYPOINT (.*)/m.exec(stages[1])[1]);
  const env = { PATH: `${image}/usr/local/bin:${await binaries('node24')}:${PATH}`, KUBECONFIG: plane.kubeconfig };
  await expectHealthy(program, image, { ...env, ...plane.etcdEnv });
  expect(await sh(`${program} init`, scratch(), env)).toContain(shipped('deploy/rbac.yaml'));
  expect(existsSync(join(image, 'app/dist/THIRD-PARTY-NOTICES.txt'))).toBe(true);
  // The chart's runAsNonRoot refuses an image whose user is a name.
  expect(stages[1]).toMatch(/^USER [1-9]\d*(:\d+)?$/m);
});
