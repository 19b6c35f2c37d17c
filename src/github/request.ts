import type { Logger } from 'probot';
import type { Person } from '../engine/approval/types.ts';
import { type Document, type Inline, type Printing, paragraph } from '../render/document.ts';
import { markdown, markdownParts } from '../render/markdown.ts';
import type { CommentCommand } from '../syntax/comment-table.ts';
import { t } from '../text/text.ts';
import type { ClusterPolicy } from './policy.ts';
import type { IssueJson, Repository } from './repository.ts';
import type { Settings } from './settings.ts';
import { TEXT_LIMIT } from './state.ts';
import type { Thread } from './thread.ts';

/** Something that happened to a pull request. Its sender may be a bot or a stranger, and it may be long out of date. */
export interface PullEvent {
  settings: Settings;
  log: Logger;
  repository: Repository;
  number: number;
  sender: Person;
}

/** Something that a person did in a thread, before it is known whether they may. */
export interface Trigger {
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

/** A trigger from someone with write access, in a repository that may use a cluster. */
export interface Request extends Trigger {
  policies: ClusterPolicy[];
  /** Whether an earlier delivery had acknowledged this act. */
  repeated: Promise<boolean>;
}

export type Command<Kind extends CommentCommand['kind']> = Extract<CommentCommand, { kind: Kind }>;

const MOST_PARTS = 3;

export const problemKey = ({ key }: Trigger): string => `problem:${key}`;

export async function reply({ thread, key }: Trigger, document: Document, options?: Printing): Promise<void> {
  const parts = markdownParts(document, TEXT_LIMIT, options);
  const cut = paragraph(t`The rest is too long for GitHub. The same command in a terminal shows all of it.`);
  for (const [at, part] of parts.slice(0, MOST_PARTS).entries()) {
    const text = at === MOST_PARTS - 1 && parts.length > MOST_PARTS ? `${part}\n\n${markdown(cut)}` : part;
    if (!(await thread.post(text, { kind: 'reply', key: `reply:${key}:${at}` }))) return;
  }
}

export const say = (trigger: Trigger, text: Inline): Promise<void> => reply(trigger, paragraph(text));
