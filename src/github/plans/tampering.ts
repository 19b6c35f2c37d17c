import { Problem, type Text, t } from '../../text/text.ts';
import type { Comment } from '../comments.ts';
import { type Edits, editorsIn, editsOf, hasLostComments } from '../edits.ts';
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
  if (host === 'app' && edits?.userContentEdits?.pageInfo.hasNextPage === false) return false;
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
