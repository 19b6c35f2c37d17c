import type { Repository } from './repository.ts';
import { createOnce, unlessMissing } from './retry.ts';
import type { Note, RunNote } from './state/note.ts';
import { type SigningScope, seal, unseal } from './state/seal.ts';

/** A comment by a bot. It reads as unstick wrote it exactly when it has a `note`. */
export interface Comment {
  id: number;
  author: number;
  body: string;
  /** GitHub's times, in whole seconds. */
  createdAt: string;
  updatedAt: string;
  note?: Note;
  data?: string;
}

/** An issue's or pull request's conversation, as seen during one delivery. */
export interface Thread {
  number: number;
  url: string;
  place: SigningScope;
  /** Oldest first. Read once, and again after each post. */
  comments(): Promise<Comment[]>;
  reread(): Promise<Comment[]>;
  find(key: string): Promise<Comment | undefined>;
  /** Posts unless the note's key is taken. False when something else stands under that key. */
  post(text: string, note: Note, data?: string): Promise<boolean>;
  /** Posts, or replaces the comment that has the note's key. */
  put(text: string, note: RunNote): Promise<void>;
}

export function openThread(repository: Repository, number: number, signingKey: string): Thread {
  const { github, where } = repository;
  const issue = { ...where, issue_number: number };
  const place = { signingKey, repository: repository.id, thread: number };
  let known: Comment[] | undefined;
  let reading: Promise<Comment[]> | undefined;

  async function reread(): Promise<Comment[]> {
    const all = await github.paginate(github.rest.issues.listComments, { ...issue, per_page: 100 });
    // A person's copy of a signed comment is not ours, however faithful.
    known = all.flatMap(({ id, user, body = '', created_at: createdAt, updated_at: updatedAt }) =>
      user?.type === 'Bot' ? [{ id, author: user.id, body, createdAt, updatedAt, ...unseal(place, body) }] : [],
    );
    return known;
  }
  async function comments(): Promise<Comment[]> {
    if (known) return known;
    reading ??= reread().finally(() => {
      reading = undefined;
    });
    return reading;
  }
  const withKey = (list: Comment[], key: string) => list.find(({ note }) => note?.key === key);
  const find = async (key: string) => withKey(await comments(), key);

  /** GitHub has no atomic create. When two processes post together, the later comment is taken back. */
  async function create(body: string, key: string): Promise<Comment | undefined> {
    const { id } = await createOnce<{ id: number }>(
      async () => (await github.rest.issues.createComment({ ...issue, body })).data,
      async () => withKey(await reread(), key),
    );
    const [first, ...later] = (await reread()).filter(({ note }) => note?.key === key);
    for (const comment of later.filter((each) => each.id === id || each.body === first?.body)) {
      await github.rest.issues.deleteComment({ ...where, comment_id: comment.id }).catch(unlessMissing);
    }
    return first;
  }

  async function post(text: string, note: Note, data?: string): Promise<boolean> {
    const body = seal(place, text, note, data);
    return ((await find(note.key)) ?? (await create(body, note.key)))?.body === body;
  }

  async function put(text: string, unstamped: RunNote): Promise<void> {
    const note = { ...unstamped, at: new Date().toISOString() };
    const body = seal(place, text, note);
    const comment = (await find(note.key)) ?? (await create(body, note.key));
    if (comment?.note?.kind !== 'run' || comment.body === seal(place, text, { ...note, at: comment.note.at })) return;
    const edited = await github.rest.issues
      .updateComment({ ...where, comment_id: comment.id, body })
      .catch(unlessMissing);
    if (edited) Object.assign(comment, { body, note });
    else await create(body, note.key);
  }

  // GitHub redirects this address when the number is a pull request's.
  return { number, url: `${repository.url}/issues/${number}`, place, comments, reread, find, post, put };
}

export const notesOf = <Kind extends Note['kind']>(comments: Comment[], kind: Kind) =>
  comments.flatMap(({ note }) => (note?.kind === kind ? [note as Extract<Note, { kind: Kind }>] : []));
