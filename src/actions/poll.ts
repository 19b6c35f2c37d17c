import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for a change to reach the API server's own caches, which no watch shows. Says whether it did in time. */
export async function poll(milliseconds: number, signal: AbortSignal, ready: () => Promise<boolean>): Promise<boolean> {
  const deadline = Date.now() + milliseconds;
  for (let pause = 25; !(await ready()); pause = Math.min(pause * 2, 400)) {
    if (Date.now() > deadline) return false;
    await sleep(pause, undefined, { signal });
  }
  return true;
}
