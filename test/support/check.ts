import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { inWorkspace } from '../../src/check/build/programs.ts';
import { fileOf } from '../../src/check/files/tree.ts';
import { forecast } from '../../src/check/forecast.ts';
import { removalsBy } from '../../src/check/removals.ts';
import { createReader } from '../../src/kube/reader/reader.ts';
import { checkReport } from '../../src/render/check.ts';
import { markdown } from '../../src/render/markdown.ts';
import { flatten } from '../../src/text/text.ts';
import { manifest } from './manifests.ts';

export const REPOSITORY = 'https://git.example.test/acme/platform';

export const yaml = (...objects) =>
  objects.map((one) => stringify(one, { aliasDuplicateObjects: false })).join('---\n');

export const claim = (namespace, name, metadata = {}, spec = {}) =>
  manifest(
    'v1',
    'PersistentVolumeClaim',
    { namespace, name, ...metadata },
    { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '5Gi' } }, ...spec } },
  );

const treeOf = (files) =>
  new Map(Object.entries(files).flatMap(([path, text]) => (text === null ? [] : [[path, fileOf(text)]])));

/**
 * Checks a change to some files, where `null` removes one. `removed` has a name for each removal, with its fate unless it
 * is pruned.
 */
export function checked(plane, files, changes, { env = process.env, tags = {}, ...options } = {}) {
  const change = {
    before: treeOf(files),
    after: treeOf({ ...files, ...changes }),
    urls: [REPOSITORY],
    branch: 'main',
    treeAt: async (revision) => treeOf(tags[revision]),
  };
  return plane.unstick.using(async (cluster) => {
    const reader = await createReader(cluster);
    const found = await forecast(reader, await inWorkspace(env, (space) => removalsBy(reader, change, options, space)));
    const { isClear, title, summary, details } = checkReport(found);
    const fateOf = ({ fate, isLeft }) => (fate.is === 'pruned' ? '' : ` (${isLeft ? 'left' : fate.is})`);
    return {
      found,
      isClear,
      title: flatten(title),
      text: markdown([...summary, ...details]).replace(/[`\\]/g, ''),
      removed: found.removals.map((one) => one.item.name + fateOf(one)).sort(),
      doubts: found.doubts.map(({ text }) => flatten(text)).join('\n'),
    };
  });
}

/** A Git repository on disk. */
export function checkout(directory) {
  const env = { ...process.env, GIT_CONFIG_GLOBAL: devNull };
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.test'];
  const git = (...args) =>
    execFileSync('git', [...identity, ...args], { cwd: directory, env, encoding: 'utf8' }).trim();
  mkdirSync(directory, { recursive: true });
  git('init', '-q', '-b', 'main');
  function write(files) {
    for (const [name, text] of Object.entries(files)) {
      const path = join(directory, name);
      mkdirSync(dirname(path), { recursive: true });
      if (text === null) rmSync(path, { recursive: true });
      else writeFileSync(path, text);
    }
  }
  function commit(files) {
    write(files);
    git('add', '-A');
    git('commit', '-q', '--allow-empty', '-m', 'Change');
  }
  return { directory, git, write, commit };
}
