import type { Target } from '../commands/target.ts';
import type { Text } from '../text/text.ts';
import type { Leftover } from './leftover.ts';
import type { Cause } from './plan.ts';

/** What happens when something other than unstick deletes some objects, all at once. */
export interface Forecast {
  /** How many objects go, with all that they take along. */
  objects: number;
  destroyed: Text[];
  losesData: boolean;
  /** Controllers that go while objects still need them. */
  abandoned: { headline: Text; details: Text[] }[];
  hangs: Omit<Cause, 'targets'>[];
  leaks: Leftover[];
  order: Text[];
  /** Why this may not be all, or why unstick could not finish the deletion afterwards. */
  warnings: Text[];
  /** What an incident may later be about: the likeliest targets first, and the keys of causes. */
  concerns: { targets: Target[]; causes: string[] };
}
