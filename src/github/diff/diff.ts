import pLimit from 'p-limit';
import { memoize, unique } from '../../collections.ts';
import { newAllowance } from '../../config/yaml.ts';
import { matchesGlob } from '../../text/glob.ts';
import { Problem, t } from '../../text/text.ts';
import { unlessMissing } from '../client.ts';
import { type Repository, readFile } from '../repository.ts';
import { type Change, isPlainManifest, revisionOf, tooMuchToRead } from './change.ts';
import { compare, type Diff } from './compare.ts';
import { isKustomization } from './manifests.ts';

/** Each file takes up to two requests, and an Action's token has a thousand an hour. */
const MOST_FILES = 200;
const MOST_READS = 700;
/** GitHub gives no more files in a comparison, and in a pull request's listing. */
const MOST_COMPARED = 300;
const MOST_LISTED = 3000;

export const readPull = async ({ github, where }: Repository, pull_number: number) =>
  (await github.rest.pulls.get({ ...where, pull_number })).data;
export type Pull = Awaited<ReturnType<typeof readPull>>;

const tooManyFiles = () =>
  new Problem(
    t`This pull request changes more than ${MOST_FILES} YAML or JSON files, or ${MOST_LISTED} in all. Name the targets, as in ${'/unstick ns payments'}.`,
  );

/** Gives a pull request's diff for the files under some `paths`, or for all. No file is read twice. */
export async function diffReader(repository: Repository, pull: Pull) {
  const { github, where } = repository;
  if (pull.changed_files > MOST_LISTED) throw tooManyFiles();
  const basehead = `${pull.base.sha}...${pull.head.sha}`;
  const comparison = await github.rest.repos.compareCommitsWithBasehead({ ...where, basehead, per_page: 1 });
  // A comparison of two commits cannot be out of date, while the pull request's listing can be that of an earlier push.
  const { files } = comparison.data;
  const changed =
    files && files.length < MOST_COMPARED
      ? files
      : await github.paginate(github.rest.pulls.listFiles, { ...where, pull_number: pull.number, per_page: 100 });
  const paths = changed.map(({ filename, previous_filename = filename, status }) => ({
    from: status === 'added' || status === 'copied' ? undefined : previous_filename,
    to: status === 'removed' ? undefined : filename,
  }));
  // Against the base branch's tip, whatever was added there since would look removed.
  const { change, isExhausted } = changeOf(repository, paths, comparison.data.merge_base_commit.sha, pull.head.sha);
  const manifests = paths.filter(({ from, to }) => isPlainManifest(from) || isPlainManifest(to));

  return async (patterns?: string[]): Promise<Diff> => {
    const within = (path?: string) => !!path && (!patterns || patterns.some((pattern) => isUnder(pattern, path)));
    if (manifests.length > MOST_FILES) {
      if (paths.some(({ from }) => within(from))) throw tooManyFiles();
      // However large, it only adds files or is about another cluster.
      return { before: [], after: [], opaque: [], isPartial: true };
    }
    const diff = await compare(change, within);
    if (isExhausted()) throw tooMuchToRead();
    return diff;
  };
}

function changeOf(repository: Repository, paths: Change['paths'], base: string, head: string) {
  const { github, where } = repository;
  const limit = pLimit(8);
  const allowance = newAllowance();
  let reads = 0;
  const isExhausted = () => allowance.tokens < 0 || reads > MOST_READS;
  const read = memoize(
    (path: string, ref: string) =>
      limit(() => {
        reads++;
        return isExhausted() ? undefined : readFile(repository, path, ref);
      }),
    (path, ref) => `${ref} ${path}`,
  );
  const listKustomizations = memoize(async () => {
    const reply = await github.rest.git.getTree({ ...where, tree_sha: base, recursive: 'true' }).catch(unlessMissing);
    const files = (reply?.data.tree ?? []).filter(({ type }) => type === 'blob').map(({ path }) => path);
    return { paths: files.filter(isKustomization), complete: !!reply && !reply.data.truncated };
  });
  const [old, written] = [new Set(paths.map(({ from }) => from)), new Set(paths.map(({ to }) => to))];

  async function readBefore(path: string) {
    if (isKustomization(path) && !old.has(path)) {
      const listing = await listKustomizations();
      if (listing.complete && !listing.paths.includes(path)) return undefined;
    }
    return read(path, base);
  }
  async function readAfter(path: string) {
    if (written.has(path)) return read(path, head);
    return old.has(path) ? undefined : readBefore(path);
  }
  const [before, after] = [revisionOf(readBefore, allowance), revisionOf(readAfter, allowance)];
  return { change: { paths, before, after, listKustomizations }, isExhausted };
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
