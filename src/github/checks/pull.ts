import { readArchive } from '../../check/files/archive.ts';
import { merged, type Tree, withoutLinks } from '../../check/files/tree.ts';
import type { Change, Workspace } from '../../check/types.ts';
import { memoize } from '../../collections.ts';
import { Problem, t } from '../../text/text.ts';
import { unlessMissing } from '../client.ts';
import type { Repository } from '../repository.ts';

export async function readPull({ github, where }: Repository, pull_number: number) {
  const { data, headers } = await github.rest.pulls.get({ ...where, pull_number });
  return { ...data, requestsLeft: Number(headers['x-ratelimit-remaining'] ?? Infinity) };
}
export type Pull = Awaited<ReturnType<typeof readPull>>;

/** GitHub lists no more files in a comparison. */
const MOST_COMPARED = 300;
/** Of other revisions that deployers are pinned to. Each is a request. */
const MOST_REVISIONS = 4;

/** The repository before a pull request is merged, and after. Each side is one archive. */
export async function changeOf(repository: Repository, pull: Pull, workspace: Workspace): Promise<Change> {
  const { github, where } = repository;
  const archive = memoize(async (ref: string): Promise<Tree> => {
    const request = { parseSuccessResponseBody: false };
    const reply = await github.rest.repos.downloadTarballArchive({ ...where, ref, request }).catch(unlessMissing);
    if (!reply) throw new Problem(t`the repository has no ${ref}`);
    return readArchive(reply.data as AsyncIterable<Uint8Array>, workspace.directory);
  });
  // While it is open, its own record of the base can be many commits old.
  const basehead = `${pull.state === 'open' ? pull.base.ref : pull.base.sha}...${pull.head.sha}`;
  const [{ data: comparison }, head] = await Promise.all([
    github.rest.repos.compareCommitsWithBasehead({ ...where, basehead, per_page: 1 }),
    archive(pull.head.sha),
  ]);
  const [ancestor, base] = await Promise.all([
    archive(comparison.merge_base_commit.sha),
    archive(comparison.base_commit.sha),
  ]);
  // An archive has no submodules, and `.gitattributes` can leave files out.
  const { files = [] } = comparison;
  const isHidden = (path: string, status: string) =>
    (status !== 'removed' && !head.has(path)) || (/^(removed|modified)$/.test(status) && !ancestor.has(path));
  const unseen = files.filter(({ filename, status }) => isHidden(filename, status)).map(({ filename }) => filename);
  const attributes = [...head].filter(
    ([path, file]) => path.endsWith('.gitattributes') && file.read().includes('export-'),
  );
  if (files.length >= MOST_COMPARED) unseen.push(...attributes.map(([path]) => `what ${path} leaves out`));

  const revisions = new Set<string>();
  return {
    before: withoutLinks(base),
    after: withoutLinks(merged(ancestor, base, head)),
    urls: [repository.url],
    branch: pull.base.ref,
    unseen,
    async treeAt(revision) {
      if (revisions.add(revision).size <= MOST_REVISIONS) return archive(revision);
      throw new Problem(t`it needs more than ${MOST_REVISIONS} other revisions of this repository`);
    },
  };
}
