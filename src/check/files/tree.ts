import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { diff3Merge } from 'node-diff3';
import { unique } from '../../collections.ts';
import { matchesGlob } from '../../text/glob.ts';
import { Problem, type Text, t, unlessProblem } from '../../text/text.ts';

/** Files with the same `id` have the same content. `read` throws a Problem for one that cannot be used. */
export interface File {
  id: string;
  read(): Buffer;
  isLink?: boolean;
}

/** A repository, a chart or a program's input, by path. The root is `.`. */
export type Tree = Map<string, File>;

/** All the ways to look at a tree, so that it can be told what a render depends on. */
export interface Files {
  get(path: string): File | undefined;
  /** The paths of all files below a directory. A caller that uses less says so with `pick`. */
  list(directory: string, pick?: (paths: string[]) => string[]): string[];
}

export function fileOf(content: string | Buffer): File {
  return { id: hash('sha256', content), read: () => Buffer.from(content) };
}

export const unusable = (id: string, why: Text): File => ({
  id,
  read() {
    throw new Problem(why);
  },
});

export const textOf = (file?: File): string => new TextDecoder().decode(file?.read());

/** Undefined for a file that cannot be used. */
export const textIfAny = (file?: File): string | undefined => unlessProblem(() => textOf(file));

/** A path from the root. It begins with `..` if it leads out. */
export const pathOf = (...parts: string[]): string => posix.join('.', ...parts).replace(/\/$/, '');

export const leadsOut = (path: string): boolean => /^(\/|\.\.(\/|$))/.test(path);

/** The directories that a path is in, the nearest first. */
export function directoriesAbove(path: string): string[] {
  const names = path.split('/').slice(0, -1);
  return [...names.map((_, at) => names.slice(0, names.length - at).join('/')), '.'];
}

export function filesOf(tree: Tree): Files {
  const below = new Map<string, string[]>();
  for (const path of [...tree.keys()].sort()) {
    for (const directory of directoriesAbove(path)) below.get(directory)?.push(path) ?? below.set(directory, [path]);
  }
  return { get: (path) => tree.get(path), list: (directory, pick = (all) => all) => pick(below.get(directory) ?? []) };
}

export const NO_FILES = filesOf(new Map());

export const isDirectory = (files: Files, path: string): boolean =>
  files.list(path, (all) => (all.length ? [path] : [])).length > 0;

/** A directory as a tree of its own, under `root`. */
export const subtree = (files: Files, directory: string, root = '.'): Tree =>
  new Map(
    files.list(directory).flatMap((path) => {
      const file = files.get(path);
      return file ? [[pathOf(root, posix.relative(`/${directory}`, `/${path}`)), file]] : [];
    }),
  );

export const MOST_FILES = 200_000;

/** Replaces each symbolic link with what it points at in the tree, so that no link ever reaches the disk. */
export function withoutLinks(tree: Tree): Tree {
  const links = [...tree].filter(([, { isLink }]) => isLink);
  if (!links.length) return tree;
  const plain: Tree = new Map([...tree].filter(([, { isLink }]) => !isLink));
  const files = filesOf(new Map(plain));
  for (const [path, link] of links) {
    const written = textOf(link);
    const target = written.startsWith('/') ? '..' : pathOf(posix.dirname(path), written);
    const file = files.get(target);
    const copies = file ? new Map([[path, file]]) : subtree(files, target, path);
    if (!copies.size || plain.size + copies.size > MOST_FILES) {
      plain.set(path, unusable(link.id, t`${path} is a link to something that is not a file of the repository`));
    } else for (const [name, copy] of copies) plain.set(name, copy);
  }
  return plain;
}

export const changedPaths = (before: Tree, after: Tree): string[] =>
  unique([...before.keys(), ...after.keys()]).filter((path) => before.get(path)?.id !== after.get(path)?.id);

/** Merging lines takes quadratic time at worst. */
const MOST_LINES = 5000;

/** What the base branch holds once the head has been merged into it. A file that cannot be merged is unusable. */
export function merged(ancestor: Tree, base: Tree, head: Tree): Tree {
  const result = new Map(base);
  for (const path of changedPaths(ancestor, head)) {
    const [old, ours, theirs] = [ancestor, base, head].map((tree) => tree.get(path));
    const file = ours?.id === old?.id || ours?.id === theirs?.id ? theirs : mergedFile(path, old, ours, theirs);
    if (file) result.set(path, file);
    else result.delete(path);
  }
  return result;
}

function mergedFile(path: string, old?: File, ours?: File, theirs?: File): File {
  const id = `merge of ${ours?.id} and ${theirs?.id}`;
  const conflict = unusable(id, t`${path} has changed on the base branch too. Update the branch`);
  if (!old || !ours || !theirs) return conflict;
  return {
    id,
    read() {
      const [a = [], o = [], b = []] = [ours, old, theirs].map((file) => textOf(file).split('\n'));
      if (Math.max(a.length, o.length, b.length) > MOST_LINES) return conflict.read();
      const regions = diff3Merge(a, o, b);
      const lines = regions.flatMap(({ ok = [] }) => ok);
      return regions.some((region) => region.conflict) ? conflict.read() : Buffer.from(lines.join('\n'));
    },
  };
}

/** Whether a pattern matches a file or a directory above it. `*` stays within one name, and `**` spans directories. */
export function isUnder(pattern: string, path: string): boolean {
  const names = path.split('/');
  // Each number of names that the pattern so far can stand for, the least first.
  let taken = [0];
  for (const part of pattern.split('/').filter((part) => part && part !== '.')) {
    const [least = Infinity] = taken;
    taken =
      part === '**'
        ? unique([...taken, ...names.keys()])
            .filter((at) => at >= least)
            .sort((a, b) => a - b)
        : taken.filter((at) => at < names.length && matchesGlob(part, names[at] ?? '')).map((at) => at + 1);
  }
  return taken.length > 0;
}
