import type { Person } from '../../engine/approval/types.ts';
import type { Item } from '../../kube/objects.ts';
import { Problem, type Text, t } from '../../text/text.ts';
import { gitHubProblem } from '../failure.ts';
import { readIssue } from '../issues.ts';
import type { IssueJson, Repository } from '../repository.ts';

/** A pull request that GitHub says is closed. */
export interface Closing {
  issue: IssueJson;
  at: string;
  by: Person;
}

/** What GitHub calls an account that has been deleted. */
const ghost = { id: 0, login: 'ghost' };

/** Undefined when the pull request is open, or the number is not a pull request's. Only the issue says who closed it. */
export async function readClosing(repository: Repository, number: number): Promise<Closing | undefined> {
  const issue = await readIssue(repository, number);
  if (!issue?.pull_request || issue.state !== 'closed' || !issue.closed_at) return undefined;
  const { id, login } = issue.closed_by ?? ghost;
  return { issue, at: issue.closed_at, by: { id, login } };
}

export const wasReopened = async (repository: Repository, number: number, closedAt?: string): Promise<boolean> =>
  closedAt !== undefined && (await readClosing(repository, number))?.at !== closedAt;

export async function requireStillClosed(repository: Repository, number: number, closedAt?: string): Promise<void> {
  const reopened = await wasReopened(repository, number, closedAt).catch((error: unknown) => {
    throw gitHubProblem(error) ?? error;
  });
  if (reopened) throw new Problem(t`This pull request was reopened since the plan was made, so its preview stays.`);
}

/** How far a cluster's clock may be behind GitHub's. */
const SKEW = 10 * 60_000;

/** Why a namespace with the right name is not this pull request's preview. */
export function whyNotItsPreview({ createdAt }: Item, { issue, at }: Closing): Text | undefined {
  if (!(createdAt <= Date.parse(at))) return t`it was created after the pull request closed`;
  if (!(createdAt >= Date.parse(issue.created_at) - SKEW)) return t`it is older than the pull request`;
  return undefined;
}
