import { flatMapAsync } from '../collections.ts';
import { sameName } from '../syntax/names.ts';
import { isForbidden, statusOf, unlessMissing } from './client.ts';
import type { IssueJson, Repository } from './repository.ts';

// GitHub's listings lag behind its writes, by no stated time. A read by number does not.

const MOST_UNLISTED = 50;
const MOST_TOUCHED = 5;
const LATELY = 15 * 60_000;

const getIssue = async ({ github, where }: Repository, issue_number: number) =>
  (await github.rest.issues.get({ ...where, issue_number })).data;

/** GitHub redirects to where an issue was transferred, and there it has the number of some other issue of ours. */
const isIn = ({ url }: Repository, { html_url }: IssueJson) => html_url.startsWith(`${url}/`);

/** An issue or pull request as it is now. Undefined once it was deleted or transferred. */
export async function readIssue(repository: Repository, number: number) {
  const issue = await getIssue(repository, number).catch(unlessMissing);
  return issue && isIn(repository, issue) ? issue : undefined;
}

/**
 * The newest issues, whether they are listed yet or not. Numbers are given out in order, so it reads on from the last
 * listed one until there is none. Discussions take numbers too, so `known`, which exists, carries it over such gaps.
 */
export async function newestIssues(repository: Repository, known = 0): Promise<IssueJson[]> {
  const { github, where } = repository;
  const { data: issues } = await github.rest.issues.listForRepo({ ...where, state: 'all', per_page: 10 });
  const listed = Math.max(0, known - MOST_UNLISTED, ...issues.map(({ number }) => number));
  for (let number = listed + 1; number <= listed + MOST_UNLISTED; number++) {
    try {
      issues.push(await getIssue(repository, number));
    } catch (error) {
      // A token for issues alone may not read a pull request.
      if (!isForbidden(error)) unlessMissing(error);
      if (statusOf(error) !== 410 && number >= known) break;
    }
  }
  return issues.filter((issue) => isIn(repository, issue));
}

/** The issues that somebody is working in, as they are now. One of them may just have got a label or been closed. */
export async function touchedIssues(repository: Repository): Promise<IssueJson[]> {
  const { github, where } = repository;
  const since = new Date(Date.now() - LATELY).toISOString();
  const { data } = await github.rest.issues.listForRepo({ ...where, state: 'all', sort: 'updated', since });
  const touched = data.filter(({ pull_request }) => !pull_request).slice(0, MOST_TOUCHED);
  return flatMapAsync(touched, async ({ number }) => {
    const issue = await readIssue(repository, number);
    return issue ? [issue] : [];
  });
}

/** GitHub has been known to drop, without a word, the labels of a new issue that the repository does not have yet. */
export async function createLabels({ github, where }: Repository, names: string[]): Promise<void> {
  const present = await github.paginate(github.rest.issues.listLabelsForRepo, { ...where, per_page: 100 }).catch(goOn);
  const missing = names.filter((name) => !present?.some((label) => sameName(label.name, name)));
  await Promise.all(missing.map((name) => github.rest.issues.createLabel({ ...where, name }).catch(goOn)));
}

/** Somebody else may have been first. The new issue shows whether its labels are there. */
function goOn(error: unknown): undefined {
  if (statusOf(error) === undefined) throw error;
}
