import { setTimeout as sleep } from 'node:timers/promises';
import { groups } from '../../collections.ts';
import { SignedPlan } from '../../engine/approval/types.ts';
import { type Document, type Printing, paragraph } from '../../render/document.ts';
import { markdown, markdownParts } from '../../render/markdown.ts';
import { digest } from '../../text/json.ts';
import { Problem, t } from '../../text/text.ts';
import type { Comment } from '../comments.ts';
import type { Note } from '../state.ts';
import { pack, TEXT_LIMIT, unpack } from '../state.ts';
import type { Thread } from '../thread.ts';

export interface PostedPlan extends SignedPlan {
  id: string;
  thread: Thread;
  /** The comment that holds its first part. */
  head: Comment;
}

/** Half of what GitHub lets an App create in a minute. */
const MOST_PARTS = 40;
/** GitHub asks for this between writes in bulk. */
const PAUSE = 1000;

/** Splits a plan into comments. The state fills whatever room the text leaves. */
export function planParts(plan: SignedPlan, document: Document, options: Printing) {
  const texts = markdownParts(document, TEXT_LIMIT, options);
  const parts: { text: string; data: string }[] = [];
  for (let rest = pack(plan); rest || parts.length < texts.length; ) {
    const text = texts[parts.length] ?? markdown(paragraph(t`This part holds only the fingerprints of its steps.`));
    const data = rest.slice(0, Math.max(0, TEXT_LIMIT - text.length));
    parts.push({ text, data });
    rest = rest.slice(data.length);
  }
  if (parts.length > MOST_PARTS) {
    throw new Problem(
      t`This plan would fill ${parts.length} comments, and the limit is ${MOST_PARTS}. Ask for fewer targets, or use ${'unstick apply'} in a terminal.`,
    );
  }
  return parts.map(({ text, data }, at) => {
    const label = markdown(paragraph(t`Plan ${plan.ticket.id}, part ${at + 1} of ${parts.length}`));
    return { data, text: parts.length === 1 ? text : at ? `${label}\n\n${text}` : `${text}\n\n${label}` };
  });
}

/** False when another delivery's plan stands under this key. */
export async function postPlan(thread: Thread, key: string, id: string, parts: ReturnType<typeof planParts>) {
  const posting = digest(parts);
  for (const [part, { text, data }] of parts.entries()) {
    if (part) await sleep(PAUSE);
    const note: Note = { kind: 'plan', key: part ? `${posting}:${part}` : key, id, posting, part, parts: parts.length };
    if (!(await thread.post(text, note, data))) return false;
  }
  return true;
}

/** The thread's plans of which every part is there and correctly signed, oldest first. */
export async function plansIn(thread: Thread): Promise<PostedPlan[]> {
  const parts = (await thread.comments()).flatMap((comment) =>
    comment.note?.kind === 'plan' ? [{ ...comment.note, comment }] : [],
  );
  return groups(parts, ({ posting }) => posting).flatMap((posted) => {
    const [{ id, comment: head, parts: length }] = posted;
    const pieces = Array.from({ length }, (_, at) => posted.find(({ part }) => part === at)?.comment.data);
    const plan = pieces.includes(undefined) ? undefined : unpack(pieces.join(''), SignedPlan, 2 ** 26);
    return plan ? [{ ...plan, id, thread, head }] : [];
  });
}
