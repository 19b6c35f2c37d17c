import { setTimeout as sleep } from 'node:timers/promises';
import type { Comment } from './comments.ts';
import type { Request } from './request.ts';
import type { Thread } from './thread.ts';

const HEAD_START = 5000;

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
