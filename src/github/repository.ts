import { Problem, t } from '../text/text.ts';
import { type GitHub, unlessMissing } from './client.ts';

export interface Repository {
  github: GitHub;
  /** Survives a rename, and is never reused. */
  id: number;
  where: { owner: string; repo: string };
  fullName: string;
  isPrivate: boolean;
  defaultBranch: string;
  url: string;
}

interface RepositoryJson {
  id: number;
  name: string;
  full_name: string;
  owner: { login: string };
  private: boolean;
  default_branch: string;
  html_url: string;
}

/** The fields that the REST API and the webhooks agree on. */
export interface IssueJson {
  number: number;
  /** Its id in the GraphQL API. */
  node_id: string;
  locked?: boolean;
  html_url: string;
  body?: string | null;
  state?: string;
  labels?: (string | { name?: string })[];
  user?: { id: number; login: string; type?: string } | null;
  created_at: string;
  updated_at: string;

  pull_request?: unknown;
}

export const repositoryOf = (github: GitHub, json: RepositoryJson): Repository => ({
  github,
  id: json.id,
  where: { owner: json.owner.login, repo: json.name },
  fullName: json.full_name,
  isPrivate: json.private,
  defaultBranch: json.default_branch,
  url: json.html_url,
});

/** A file's text at a commit, or on the default branch. Undefined when there is no such file. */
export async function readFile({ github, where }: Repository, path: string, ref?: string): Promise<string | undefined> {
  const reply = await github.rest.repos.getContent({ ...where, path, ref }).catch(unlessMissing);
  if (!reply) return undefined;
  // GitHub sends a large file without its content, and that must not pass for an empty one.
  if (!('encoding' in reply.data) || reply.data.encoding !== 'base64') {
    throw new Problem(t`${path} is not a plain file of at most 1 MB.`);
  }
  return new TextDecoder().decode(Buffer.from(reply.data.content, 'base64'));
}

/** People put this label on an issue to ask for a plan. */
export const REQUEST_LABEL = 'unstick';

/** Every label that unstick manages starts with this. */
export const LABEL_PREFIX = 'unstick:';

export const INCIDENT_LABEL = `${LABEL_PREFIX}incident`;

export const DASHBOARD_LABEL = `${LABEL_PREFIX}dashboard`;

/** unstick puts this on a pull request whose check found objects that merging deletes. */
export const REMOVAL_LABEL = `${LABEL_PREFIX}removal`;

export function ownerAndRepo(fullName: string): { owner: string; repo: string } {
  const [owner = '', repo = ''] = fullName.split('/');
  return { owner, repo };
}
