import { excerpt } from '../text/redact.ts';
import { Problem, t } from '../text/text.ts';
import { unlessMissing } from './client.ts';
import type { Repository } from './repository.ts';

// Who edited or deleted what. Only GitHub's GraphQL API tells, and nobody can erase it there.

/** `databaseId` is the account's id in the REST API. */
type Account = { __typename: string; login: string; databaseId?: number } | null;
type Page<T> = { pageInfo: { hasNextPage: boolean }; nodes: T[] };

export interface Edits {
  lastEditedAt: string | null;
  /** Once there is an edit, the first version is among them too. */
  userContentEdits: Page<{ editor: Account }> | null;
}

const ACCOUNT = 'fragment account on Actor { __typename login ... on User { databaseId } ... on Bot { databaseId } }';

const EDITS = `query edits($ids: [ID!]!) {
  nodes(ids: $ids) {
    ... on Comment {
      lastEditedAt
      userContentEdits(first: 100) { pageInfo { hasNextPage } nodes { editor { ...account } } }
    }
  }
} ${ACCOUNT}`;

const DELETED = `timelineItems(itemTypes: [COMMENT_DELETED_EVENT], since: $since, first: 100) {
  pageInfo { hasNextPage }
  nodes { ... on CommentDeletedEvent { actor { ...account } deletedCommentAuthor { ...account } } }
}`;

const DELETIONS = `query deletions($id: ID!, $since: DateTime!) {
  node(id: $id) { ... on Issue { ${DELETED} } ... on PullRequest { ${DELETED} } }
} ${ACCOUNT}`;

/** Undefined where `GITHUB_API_URL` is a gateway that serves the REST API alone. */
async function ask<T>({ github }: Repository, query: string, variables: Record<string, unknown>) {
  return github.graphql<T>(query, variables).catch((error: Error) => {
    if (error.name !== 'GraphqlResponseError') return unlessMissing(error);
    throw new Problem(t`GitHub did not say who has edited this thread: ${excerpt(error.message)}. Try again.`);
  });
}

/** The edits of each of some issues or comments, which are given by their GraphQL ids. */
export async function editsOf(repository: Repository, ids: string[]): Promise<(Edits | undefined)[]> {
  const reply = ids.length ? await ask<{ nodes: Edits[] }>(repository, EDITS, { ids }) : undefined;
  return reply?.nodes ?? [];
}

export const editorsIn = (edits?: Edits): Account[] => edits?.userContentEdits?.nodes.map(({ editor }) => editor) ?? [];

type Deletions = { node: { timelineItems: Page<{ actor: Account; deletedCommentAuthor: Account }> } };

/** Whether somebody else has deleted a comment by the account `author` from a thread since some time. */
export async function hasLostComments(repository: Repository, id: string, author: number, since: string) {
  const events = (await ask<Deletions>(repository, DELETIONS, { id, since }))?.node.timelineItems;
  if (!events) return false;
  return (
    events.pageInfo.hasNextPage ||
    events.nodes.some(
      ({ actor, deletedCommentAuthor: by }) => by?.databaseId === author && actor?.databaseId !== author,
    )
  );
}
