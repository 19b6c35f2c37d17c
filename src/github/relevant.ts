import { parseComment } from '../syntax/comment.ts';
import { sameName } from '../syntax/names.ts';
import { INCIDENT_LABEL, REQUEST_LABEL } from './repository.ts';

interface Event {
  action?: string;
  sender?: { type?: string };
  label?: { name?: string };
  comment?: { body?: string; user?: { type?: string } | null };
  issue?: { state?: string; labels?: { name?: string }[] };
  changes?: { body?: unknown; base?: unknown };
}

export const pullActions = ['opened', 'synchronize', 'reopened', 'edited', 'closed'] as const;

/** Whether an event needs any work. It loads little and calls nothing, so a host can ask before it starts a worker. */
export function isRelevant(name: string, payload: unknown): boolean {
  const { action, sender, label, comment, issue, changes } = (payload ?? {}) as Event;
  // Bots open, update and close pull requests too.
  if (name === 'pull_request')
    return action === 'edited' ? !!changes?.base : pullActions.some((each) => each === action);
  if (sender?.type !== 'User') return false;
  switch (`${name}.${action}`) {
    case 'issue_comment.created':
      return comment?.user?.type === 'User' && isAddressedToUs(comment.body ?? '');
    case 'check_run.rerequested':
    case 'check_suite.rerequested':
      return true;
    case 'issues.labeled':
      return sameName(label?.name ?? '', REQUEST_LABEL);
    case 'issues.edited':
      return !!changes?.body && issue?.state === 'open' && !!issue.labels?.some(({ name }) => name === INCIDENT_LABEL);
    default:
      return false;
  }
}

function isAddressedToUs(body: string): boolean {
  try {
    return parseComment(body) !== undefined;
  } catch {
    // A mistyped command deserves its reply.
    return true;
  }
}
