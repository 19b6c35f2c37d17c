import { spawnSync } from 'node:child_process';
import { lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { type Environment, LARGEST_FILE } from '../../environment.ts';
import { excerpt } from '../../text/redact.ts';
import { byteSize, Problem, t } from '../../text/text.ts';
import { type File, fileOf, type Tree, unusable } from './tree.ts';

/** Reads a Git repository on this machine. It changes nothing there. */
export function gitIn(cwd: string, env: Environment) {
  function bytes(...args: string[]): Buffer {
    const { error, status, stdout, stderr } = spawnSync('git', args, { cwd, env, maxBuffer: 4 * LARGEST_FILE });
    if (status === 0) return stdout;
    throw new Problem(t`${`git ${args[0]}`} failed: ${excerpt(error?.message ?? String(stderr).trim())}`);
  }
  const text = (...args: string[]) => String(bytes(...args)).trim();
  const names = (...args: string[]) =>
    String(bytes(...args))
      .split('\0')
      .filter(Boolean);
  /** The working files that are as committed, by id. Reading those starts no process. */
  const onDisk = new Map<string, string>();

  function treeAt(commit: string): Tree {
    return new Map(
      names('ls-tree', '-r', '-z', '--full-tree', commit).map((line): [string, File] => {
        const [, mode, id = '', path = ''] = /^(\d+) \w+ (\w+)\t(.*)$/s.exec(line) ?? [];
        if (mode === '160000') return [path, unusable(id, t`${path} is a submodule`)];
        function read(): Buffer {
          const copy = onDisk.get(id);
          return copy && lstatSync(copy, { throwIfNoEntry: false })?.isFile()
            ? readFileSync(copy)
            : bytes('cat-file', 'blob', id);
        }
        return [path, { id, read, isLink: mode === '120000' }];
      }),
    );
  }

  /** The last commit, with whatever has been edited, added or deleted since. `cwd` has to be the top directory. */
  function workingTree(): Tree {
    const tree = treeAt('HEAD');
    const dirty = new Set([
      ...names('diff', '--name-only', '-z', '--no-renames', '--ignore-submodules=dirty', 'HEAD', '--'),
      ...names('ls-files', '-z', '--others', '--exclude-standard').filter((path) => !path.endsWith('/')),
    ]);
    for (const [path, { id }] of tree) if (!dirty.has(path)) onDisk.set(id, join(cwd, path));
    for (const path of dirty) {
      const file = workingFile(join(cwd, path), path);
      if (file) tree.set(path, file);
      else tree.delete(path);
    }
    return tree;
  }
  return { text, treeAt, workingTree };
}

function workingFile(location: string, path: string): File | undefined {
  const stats = lstatSync(location, { throwIfNoEntry: false });
  const id = `edited ${path}`;
  if (stats?.isSymbolicLink()) return { ...fileOf(readlinkSync(location)), isLink: true };
  if (stats?.isFile() && stats.size <= LARGEST_FILE) return { id, read: () => readFileSync(location) };
  return stats && unusable(id, t`${path} is not a plain file of at most ${byteSize(LARGEST_FILE)}`);
}
