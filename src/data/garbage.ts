import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { memoize } from './collections.ts';

// Each large text that is parsed or written leaves several copies of itself behind, and V8 lets those pile up to over
// 100 MB before it collects any. On Lambda, or under a pod's limit, that is the difference between finishing and not.

const LEAST = 3 * 2 ** 20;
let room = LEAST;
/** Pages of a list that were let go at once are still in the young generation, where collecting costs next to nothing. */
const YOUNG = 5 * 2 ** 20;
let youngRoom = YOUNG;

/** Node offers it only in a context that is made while this flag is set. */
const collector = memoize((): ((options?: { type: 'minor' }) => void) => {
  setFlagsFromString('--expose-gc');
  const gc = runInNewContext('gc');
  setFlagsFromString('--no-expose-gc');
  return gc;
});

/** Says that a text of this length has been dealt with. Only bulk, such as megabytes of Secrets, sets off a collection. */
export function discarded(length: number): void {
  room -= length;
  if (room > 0) return;
  collector()();
  // A collection takes as long as the heap is large, so a large heap gets fewer.
  room = Math.max(LEAST, getHeapStatistics().used_heap_size / 8);
}

/** Says that a request has ended. Its stream outlives the young generation, so thousands of them pile up as text does. */
export const requestEnded = (): void => discarded(2048);

/** Says that a page of this length has been parsed. */
export function pageRead(length: number): void {
  youngRoom -= length;
  if (youngRoom > 0) return;
  collector()({ type: 'minor' });
  youngRoom = YOUNG;
}
