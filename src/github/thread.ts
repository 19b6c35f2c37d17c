import { createOnce, unlessMissing } from './client.ts';
import { type Comment, createTranscript, fromBots, withKey } from './comments.ts';
import type { Repository } from './repository.ts';
import type { Note, RunNote } from './state.ts';
import { type SigningScope, seal } from './state.ts';

/** An issue's or pull request's conversation, as seen during one delivery. */
export interface Thread {
  number: number;
  url: string;
  place: SigningScope;
  /** Oldest first. Read once, and again after each post. */
  comments(): Promise<Comment[]>;
  reread(): Promise<Comment[]>;
  /** Refuses unless `comments` has all that came before the comment being answered, and before our own posts. */
  requireCaughtUp(): Promise<void>;
  find(key: string): Promise<Comment | undefined>;
  /** Posts unless the note's key is taken. False when something else stands under that key. */
  post(text: string, note: Note, data?: string): Promise<boolean>;
  /** Posts, or replaces the comment that has the note's key. */
  put(text: string, note: RunNote): Promise<void>;
}

/** `answering` is the id of the comment that the delivery is about. */
export function openThread(repository: Repository, number: number, signingKey: string, answering = 0): Thread {
  const { github, where } = repository;
  const issue = { ...where, issue_number: number };
  const place = { signingKey, repository: repository.id, thread: number };
  const { comments, reread, requireCaughtUp, rivalsOf, remember, forget } = createTranscript(
    repository,
    place,
    answering,
  );
  const find = async (key: string) => withKey(await comments(), key);

  /** GitHub has no atomic create. When two processes post together, the later comment is taken back. */
  async function create(body: string, key: string): Promise<Comment | undefined> {
    async function send() {
      const { data } = await github.rest.issues.createComment({ ...issue, body });
      remember(fromBots(place, [data]));
      return data;
    }
    const { id } = await createOnce<{ id: number }>(send, async () => withKey(await reread(), key));
    const [first, ...later] = await rivalsOf(id, key);
    for (const comment of later.filter((each) => each.id === id || each.body === first?.body)) {
      await github.rest.issues.deleteComment({ ...where, comment_id: comment.id }).catch(unlessMissing);
      forget(comment.id);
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
    if (edited) return void Object.assign(comment, { body, note });
    forget(comment.id);
    await create(body, note.key);
  }

  // GitHub redirects this address when the number is a pull request's.
  return {
    number,
    url: `${repository.url}/issues/${number}`,
    place,
    comments,
    reread,
    requireCaughtUp,
    find,
    post,
    put,
  };
}

export const notesOf = <Kind extends Note['kind']>(comments: Comment[], kind: Kind) =>
  comments.flatMap(({ note }) => (note?.kind === kind ? [note as Extract<Note, { kind: Kind }>] : []));
