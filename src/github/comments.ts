import { setTimeout as sleep } from 'node:timers/promises';
import { Problem, t } from '../text/text.ts';
import { unlessMissing } from './client.ts';
import { readIssue } from './issues.ts';
import type { Repository } from './repository.ts';
import { type Note, type SigningScope, unseal } from './state.ts';

/** A comment by a bot. It reads as unstick wrote it exactly when it has a `note`. */
export interface Comment {
  id: number;
  /** Its id in the GraphQL API. */
  node: string;
  author: number;
  body: string;
  /** GitHub's times, in whole seconds. */
  createdAt: string;
  updatedAt: string;
  note?: Note;
  data?: string;
}

interface CommentJson {
  id: number;
  node_id: string;
  user: { id: number; type: string } | null;
  body?: string;
  created_at: string;
  updated_at: string;
}

/** A person's copy of a signed comment is not ours, however faithful. */
export function fromBots(place: SigningScope, comments: CommentJson[]): Comment[] {
  return comments.flatMap(({ id, node_id: node, user, body = '', created_at: createdAt, updated_at: updatedAt }) =>
    user?.type === 'Bot' ? [{ id, node, author: user.id, body, createdAt, updatedAt, ...unseal(place, body) }] : [],
  );
}

interface Listing {
  comments: Comment[];
  /** The id of the last comment that is listed, whoever wrote it. Ids rise with time. */
  last: number;
  /** Whether it has as many comments as the issue counts, which is read by number and does not lag. */
  addsUp: boolean;
}

/** Lists a thread's comments, and again after each of the pauses for as long as the listing `isBehind`. */
async function listComments(
  repository: Repository,
  place: SigningScope,
  isBehind: (listing: Listing) => boolean,
  pauses: number[],
): Promise<Listing> {
  let listing = await listOnce(repository, place);
  for (const pause of pauses) {
    if (!isBehind(listing)) break;
    await sleep(pause);
    listing = await listOnce(repository, place);
  }
  return { ...listing, comments: await Promise.all(listing.comments.map((each) => current(repository, place, each))) };
}

async function listOnce(repository: Repository, place: SigningScope): Promise<Listing> {
  const { github, where } = repository;
  const [all, issue] = await Promise.all([
    github.paginate(github.rest.issues.listComments, { ...where, issue_number: place.thread, per_page: 100 }),
    readIssue(repository, place.thread),
  ]);
  // Its comments went with it to another repository, where they count for nothing.
  if (!issue) return { comments: [], last: 0, addsUp: true };
  return { comments: fromBots(place, all), last: all.at(-1)?.id ?? 0, addsUp: all.length === issue.comments };
}

/** A run's comment is the one that unstick edits, and nothing in a listing shows that it lacks an edit. */
async function current({ github, where }: Repository, place: SigningScope, comment: Comment): Promise<Comment> {
  if (comment.note?.kind !== 'run' || comment.note.stage !== 'unsettled') return comment;
  const reply = await github.rest.issues.getComment({ ...where, comment_id: comment.id }).catch(unlessMissing);
  return fromBots(place, reply ? [reply.data] : [])[0] ?? comment;
}

/** While a listing is behind: six seconds in all, or a minute when nothing can be done without it. */
const PAUSES = [400, 800, 1600, 3200];
const LONG_PAUSES = Array.from({ length: 12 }, () => 5000);

export const withKey = (comments: Comment[], key: string) => comments.find(({ note }) => note?.key === key);

/**
 * What one delivery knows of a thread's comments: GitHub's listing, and its own posts that this lacks so far. A listing
 * that has reached some comment, such as the one that the delivery is `answering`, has all that came before it.
 */
export function createTranscript(repository: Repository, place: SigningScope, answering: number) {
  let known: Comment[] | undefined;
  let reading: Promise<Comment[]> | undefined;
  let posted: Comment[] = [];
  let lastListed = 0;
  /** Saves each part of a long plan from waiting in vain. */
  let isStalled = false;

  function take({ comments, last }: Listing): Comment[] {
    lastListed = last;
    known = [...comments, ...posted.filter(({ id }) => id > last)];
    return known;
  }

  /** It may never add up: a comment can be deleted, and GitHub hides those of accounts that it has flagged. */
  async function reread(): Promise<Comment[]> {
    const isBehind = ({ last, addsUp }: Listing) => last < answering || !addsUp;
    return take(await listComments(repository, place, isBehind, isStalled ? [] : PAUSES));
  }

  async function comments(): Promise<Comment[]> {
    if (known) return known;
    reading ??= reread().finally(() => {
      reading = undefined;
    });
    return reading;
  }

  async function requireCaughtUp(): Promise<void> {
    await comments();
    const newest = Math.max(answering, ...posted.map(({ id }) => id));
    if (lastListed < newest) take(await listComments(repository, place, ({ last }) => last < newest, LONG_PAUSES));
    if (lastListed >= newest) return;
    throw new Problem(
      t`GitHub still does not list this thread's latest comments, so unstick cannot tell where things stand. Nothing was run or cancelled. If you still mean it, comment it again.`,
    );
  }

  /** The comments that share the key of the new comment `id`, once it is known which came first. */
  async function rivalsOf(id: number, key: string): Promise<Comment[]> {
    const isBehind = (listing: Listing) => listing.last < id && !withKey(listing.comments, key);
    const listing = await listComments(repository, place, isBehind, isStalled ? [] : PAUSES);
    isStalled = isBehind(listing);
    return take(listing).filter(({ note }) => note?.key === key);
  }

  function remember(replies: Comment[]): void {
    posted.push(...replies);
  }

  function forget(id: number): void {
    posted = posted.filter((comment) => comment.id !== id);
    known = known?.filter((comment) => comment.id !== id);
  }

  return { comments, reread, requireCaughtUp, rivalsOf, remember, forget };
}
