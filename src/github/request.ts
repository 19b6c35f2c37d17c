import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'probot';
import type { CommentCommand } from '../commands/parse.ts';
import { type Document, paragraph } from '../render/document.ts';
import { markdown } from '../render/markdown.ts';
import { inComment, type MarkdownOptions } from '../render/markdown-inline.ts';
import { markdownParts } from '../render/markdown-parts.ts';
import { t } from '../text/text.ts';
import type { Person } from './people.ts';
import type { IssueJson, Repository } from './repository.ts';
import type { Settings } from './settings.ts';
import { TEXT_LIMIT } from './state/pack.ts';
import type { Terms } from './terms.ts';
import type { Comment, Thread } from './thread.ts';

/** Something that a person did in a thread, before it is known whether they may. */
export interface Delivery {
  settings: Settings;
  log: Logger;
  repository: Repository;
  issue: IssueJson;
  thread: Thread;
  person: Person;
  /** The same for every delivery of one act. */
  key: string;
  /** When it happened, by GitHub's clock. */
  at: string;
  /** Absent when the act was to put on the label. */
  comment?: { id: number; body: string };
}

/** A delivery from someone with write access, in a repository that may use a cluster. */
export interface Request extends Delivery {
  terms: Terms[];
  /** Whether an earlier delivery had acknowledged this act. */
  repeated: Promise<boolean>;
}

const MOST_PARTS = 3;
const HEAD_START = 5000;

export const problemKey = ({ key }: Delivery): string => `problem:${key}`;

/** A command that is offered has to work as it stands, so it names the cluster when there is a choice. */
export const printing = (all: Terms[], cluster: string): MarkdownOptions =>
  all.length > 1 ? { request: (target) => inComment([...target, '--cluster', cluster]) } : {};

export async function reply({ thread, key }: Delivery, document: Document, options?: MarkdownOptions): Promise<void> {
  const parts = markdownParts(document, TEXT_LIMIT, options);
  const cut = paragraph(t`The rest is too long for GitHub. The same command in a terminal shows all of it.`);
  for (const [at, part] of parts.slice(0, MOST_PARTS).entries()) {
    const text = at === MOST_PARTS - 1 && parts.length > MOST_PARTS ? `${part}\n\n${markdown(cut)}` : part;
    if (!(await thread.post(text, { kind: 'reply', key: `reply:${key}:${at}` }))) return;
  }
}

/**
 * Whether the work that `isDone` recognises has been done. A repeated delivery gives the first a head start, so that
 * the two do not both open an issue; if the first has died, it takes over.
 */
export async function doneElsewhere(request: Request, thread: Thread, isDone: (comment: Comment) => boolean) {
  if ((await thread.comments()).some(isDone)) return true;
  if (!(await request.repeated)) return false;
  for (let waited = 0; waited < HEAD_START; waited += 1000) {
    await sleep(1000);
    if ((await thread.reread()).some(isDone)) return true;
  }
  return false;
}

export type Command<Kind> = Extract<CommentCommand, { kind: Kind }>;
