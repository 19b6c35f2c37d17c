import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';

// Builds the Action once, into a commit that a workflow can pin. Actions' cache cannot do this job, because any workflow
// that runs on the default branch can write to it, a pull request's code included if one checks that out.

export const run = (program, args, options) =>
  execFileSync(program, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], ...options }).trim();
const git = (args, options) => run('git', ['-c', 'core.autocrlf=false', ...args], options);

/** Turns the composite action into one that the runner's own Node starts, with the same inputs. */
function rewriteAction(directory) {
  const action = parse(readFileSync(join(directory, 'action.yml'), 'utf8'));
  const assignments = Object.entries(action.runs.steps.at(-1).env).map(([variable, expression]) => {
    const [, input] = /inputs\.([\w-]+)/.exec(expression);
    return `process.env.${variable} = process.env['INPUT_${input.toUpperCase()}'] ?? '';\n`;
  });
  writeFileSync(join(directory, 'main.mjs'), `${assignments.join('')}await import('./dist/action.js');\n`);
  writeFileSync(join(directory, 'action.yml'), stringify({ ...action, runs: { using: 'node24', main: 'main.mjs' } }));
}

/** Only what is committed is built, and no name or time of this machine's enters, so anyone gets the same commit. */
function commitBuild(source, scratch, directory) {
  const env = { ...process.env, GIT_INDEX_FILE: join(scratch, 'index') };
  const inTree = (...args) => git([`--work-tree=${directory}`, ...args], { env });
  inTree('read-tree', source);
  inTree('checkout-index', '--all');
  run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: directory });
  run(process.execPath, ['scripts/build.js'], { cwd: directory });
  rewriteAction(directory);

  inTree('read-tree', '--empty');
  inTree('add', '--force', 'action.yml', 'main.mjs', 'dist');
  const date = git(['log', '-1', '--no-show-signature', '--format=%cI', source]);
  for (const role of ['AUTHOR', 'COMMITTER']) {
    Object.assign(env, { [`GIT_${role}_NAME`]: 'unstick', [`GIT_${role}_EMAIL`]: '', [`GIT_${role}_DATE`]: date });
  }
  return inTree(
    'commit-tree',
    '--no-gpg-sign',
    '-p',
    source,
    '-m',
    `Build the Action from ${source}`,
    inTree('write-tree'),
  );
}

export function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Builds the last commit in a `directory` that lasts until the process ends, and tags the Action's commit. */
export function buildAction() {
  if (git(['status', '--porcelain', '--untracked-files=no']))
    fail('There are uncommitted changes, which the release would lack. Commit or stash them.');
  const scratch = mkdtempSync(join(tmpdir(), 'unstick-'));
  process.on('exit', () => rmSync(scratch, { recursive: true }));
  const directory = mkdtempSync(join(scratch, 'source-'));
  const source = git(['rev-parse', 'HEAD']);
  console.error('Installing the dependencies afresh, and building.');
  const commit = commitBuild(source, scratch, directory);
  const tag = `action-${commit.slice(0, 12)}`;
  git(['update-ref', `refs/tags/${tag}`, commit]);
  return { directory, source, commit, tag };
}
