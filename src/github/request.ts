import type { Logger } from 'probot';
import type { CommentCommand } from '../commands/comment-table.ts';
import type { Person } from '../model/approval.ts';
import type { ClusterPolicy } from './policy.ts';
import type { IssueJson, Repository } from './repository.ts';
import type { Settings } from './settings.ts';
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
