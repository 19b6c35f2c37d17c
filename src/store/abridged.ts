import type { Leftover } from '../model/leftover.ts';
import { isWhollyGone, type RunRecord } from '../model/record.ts';
import { count, t } from '../text/text.ts';

/** Of the megabyte that a ConfigMap holds. It takes about 1,400 volumes. */
const LEFTOVER_BYTES = 600_000;

export const MOST_TARGETS = 2000;
const UNRECORDED = 'unrecorded';

const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** A record that fits a ConfigMap. The backup names every object, however many there are. */
export function abridged(record: RunRecord): RunRecord {
  const last = record.attempts.length - 1;
  const attempts = record.attempts.map((attempt, index) => ({
    ...attempt,
    targets: attempt.targets
      .toSorted((a, b) => +isWhollyGone(a) - +isWhollyGone(b))
      .slice(0, index === last ? 500 : 20),
    // Each attempt takes over the leftovers of the one before.
    leftovers: index === last ? fitted(attempt.leftovers) : [],
  }));
  return { ...record, targets: record.targets.slice(0, MOST_TARGETS), attempts };
}

/** The sentences that group leftovers go first, and then information. To-dos that find no room become one to-do. */
function fitted(leftovers: Leftover[]): Leftover[] {
  if (leftovers.length <= 100 && bytesOf(leftovers) <= LEFTOVER_BYTES) return leftovers;
  const ordered = leftovers.map(({ alike: _, ...rest }) => rest).sort((a, b) => +b.followUp - +a.followUp);
  let room = LEFTOVER_BYTES;
  const kept = ordered.filter((leftover) => {
    // A record is written again for each tick, and must not shrink each time.
    if (!leftover.key.startsWith(UNRECORDED)) room -= bytesOf(leftover);
    return room >= 0;
  });
  const lost = ordered.slice(kept.length).filter(({ followUp }) => followUp).length;
  const text = t`The run left ${count(lost, 'more to-do')} than its record can hold. Its report names them, and ${'kubectl get pv'} shows released volumes.`;
  return lost ? [{ key: `${UNRECORDED} ${lost}`, text, commands: [], followUp: true }, ...kept] : kept;
}
