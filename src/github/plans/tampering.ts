import { excerpt } from '../../text/redact.ts';
import { Problem, type Text, t } from '../../text/text.ts';
import { unlessMissing } from '../client.ts';
import type { Comment } from '../comments.ts';
import type { Repository } from '../repository.ts';
import type { Request } from '../request.ts';
import type { Settings } from '../settings.ts';
import type { PostedPlan } from './store.ts';

/** Between unstick's signing of a run's comment and GitHub's storing it, with retries and a clock that is a little off. */
const WRITE_DELAY = 30_000;

/** Only a run's comment is ever edited by unstick. On Actions every workflow has its account, so the time counts too. */
function isForeign({ host }: Settings, { note, author, updatedAt }: Comment, edits?: Edits): boolean {
  const editedAt = edits?.lastEditedAt;
  if (editedAt === null) return false;
  if (note?.kind !== 'run' || editorsIn(edits).some((editor) => editor?.databaseId !== author)) return true;
  // Nobody else has an App's account, however long a rate limit has held its edit up.
  if (host === 'app' && edits?.userContentEdits && !mayLackEdits(edits)) return false;
  return !(Date.parse(editedAt ?? updatedAt) <= Date.parse(note.at ?? '') + WRITE_DELAY);
}

/**
 * A signature shows what a comment says now, and not whether it has said something else in between. Its `updated_at`
 * moves with every edit, but can also be a second late on a comment that nobody has touched.
 */
async function editedAmong({ settings, repository }: Request, comments: Comment[]): Promise<Comment[]> {
  const suspects = comments.filter(({ createdAt, updatedAt }) => updatedAt !== createdAt);
  const edits = await editsOf(
    repository,
    suspects.map(({ node }) => node),
  );
  return suspects.filter((comment, at) => isForeign(settings, comment, edits[at]));
}

/** Refuses unless the plan is all that the author of the comment `approval` can have read under its id. */
export async function requireUntampered(request: Request, { id, thread, head }: PostedPlan, approval: number) {
  const comments = (await thread.comments()).filter(({ author }) => author === head.author);
  const parts = comments.filter(({ note }) => note?.kind === 'plan' && note.id === id);
  const isLater = ({ updatedAt }: Comment) => Date.parse(updatedAt) >= Date.parse(head.createdAt);
  const edited = await editedAmong(
    request,
    comments.filter((comment) => comment.note && isLater(comment)),
  );
  if (parts.some((part) => edited.includes(part))) throw touched(t`Plan ${id}`);
  // Ids rise with time, and tell apart what one second's timestamp cannot.
  if (parts.some((part) => part.id > approval)) {
    throw new Problem(t`Plan ${id} was posted, in whole or part, after this approval. Ask for a new plan.`);
  }

  // The approver may have read a doctored twin, made by editing another of unstick's comments. A twin can disguise the
  // id, so any later change counts; but on Actions an unsigned comment may be any other workflow's.
  const isTwin = (comment: Comment) =>
    comment.body.includes(id) || (request.settings.host === 'app' && isLater(comment));
  if (comments.some((comment) => !comment.note && isTwin(comment))) throw tampered(id);
  if (edited.length) throw touched(t`Another of unstick's comments beside plan ${id}`);
}

/** What was deleted may have been a doctored twin of the plan, or a cancellation that the cluster did not take. */
export async function requireNothingDeleted({ repository, issue }: Request, { id, head }: PostedPlan) {
  if (!(await hasLostComments(repository, issue.node_id, head.author, head.createdAt))) return;
  throw new Problem(
    t`One of unstick's comments has been deleted here since plan ${id} was posted. GitHub does not say which, and it may have been about this plan. Ask for a new plan.`,
  );
}

const touched = (what: Text) =>
  new Problem(
    t`${what} has been changed since it was posted, says GitHub, so it may have read differently for a while. Ask for a new plan.`,
  );

export const tampered = (id: string) =>
  new Problem(
    t`A comment about plan ${id} fails its signature: it was edited, forged, or copied from another thread or repository. Ask for a new plan.`,
  );

// Who edited or deleted what. Only GitHub's GraphQL API tells, and nobody can erase it there.

/** `databaseId` is the account's id in the REST API. */
type Account = { __typename: string; login: string; databaseId?: number } | null;
type Page<T> = { pageInfo: { hasNextPage: boolean }; nodes: T[] };

interface Edits {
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

/** GitHub keeps the first version and the last 99 edits, so a full page may have a hole. */
export const mayLackEdits = (edits?: Edits): boolean =>
  !!edits?.userContentEdits?.pageInfo.hasNextPage || editorsIn(edits).length >= 100;

export const editorsIn = (edits?: Edits): Account[] => edits?.userContentEdits?.nodes.map(({ editor }) => editor) ?? [];

type Deletions = { node: { timelineItems: Page<{ actor: Account; deletedCommentAuthor: Account }> } };

/** Whether somebody else has deleted a comment by the account `author` from a thread since some time. */
async function hasLostComments(repository: Repository, id: string, author: number, since: string) {
  const events = (await ask<Deletions>(repository, DELETIONS, { id, since }))?.node.timelineItems;
  if (!events) return false;
  return (
    events.pageInfo.hasNextPage ||
    events.nodes.some(
      ({ actor, deletedCommentAuthor: by }) => by?.databaseId === author && actor?.databaseId !== author,
    )
  );
}
