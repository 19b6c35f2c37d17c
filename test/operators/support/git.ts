import { mkdirSync, writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { daemon, exec, freePort } from '../../support/processes.ts';

async function git(...args) {
  const { code, stdout, stderr } = await exec('git', args, { env: { GIT_CONFIG_GLOBAL: devNull } });
  if (code) throw new Error(`git ${args.join(' ')}: ${stderr}`);
  return stdout.trim();
}

/** Serves repositories of manifests on loopback, from a directory. */
export async function startGit(dir) {
  mkdirSync(dir);
  const port = await freePort();
  // `git daemon` would run this as a child, which would outlive it.
  const program = join(await git('--exec-path'), 'git-daemon');
  const flags = ['--listen=127.0.0.1', `--port=${port}`, '--export-all', `--base-path=${dir}`];
  const { stop } = daemon(program, flags, join(dir, 'daemon.log'));
  const urlOf = (repository) => `git://127.0.0.1:${port}/${repository}`;
  return {
    stop,
    urlOf,
    /** Makes these objects all that a repository holds. Returns an Application's `source` for that very commit. */
    async commit(repository, objects) {
      const path = join(dir, repository);
      await git('init', '-q', '-b', 'main', path);
      const documents = objects.map((object) => stringify(object, { aliasDuplicateObjects: false }));
      writeFileSync(join(path, 'all.yaml'), documents.join('---\n'));
      await git('-C', path, 'add', '-A');
      await git('-C', path, '-c', 'user.name=test', '-c', 'user.email=test@example.test', 'commit', '-qm', 'Change');
      const targetRevision = await git('-C', path, 'rev-parse', 'HEAD');
      return { repoURL: urlOf(repository), path: '.', targetRevision };
    },
  };
}
