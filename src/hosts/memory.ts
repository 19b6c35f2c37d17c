import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const MIB = 2 ** 20;
/** A process that is smaller than this is left alone, and most commands never reach it. */
const LARGE = 120 * MIB;
const LEAST_GARBAGE = 8 * MIB;
const LOOK_EVERY = 10;

function allocated(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

/** Node offers the collector only in a context that is made while this flag is set. */
function collector(): () => void {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  setFlagsFromString('--no-expose-gc');
  return collect;
}

/**
 * Each large text that is parsed or written leaves copies of itself behind, and on a machine with memory to spare V8
 * lets 100 MB of them pile up. This collects them sooner. It affects the whole process, so only a host may call it.
 */
export function keepMemoryLow(): void {
  let collect: (() => void) | undefined;
  let next = 0;
  setInterval(() => {
    if (allocated() < next || process.memoryUsage.rss() < LARGE) return;
    collect ??= collector();
    collect();
    // A collection takes as long as the heap is large, so a large heap gets fewer.
    next = allocated() + Math.max(LEAST_GARBAGE, getHeapStatistics().used_heap_size / 4);
  }, LOOK_EVERY).unref();
}
