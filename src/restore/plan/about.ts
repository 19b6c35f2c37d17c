import type { Ref } from '../../kubernetes/objects.ts';
import { named } from '../../plan/phrases.ts';
import type { Text } from '../../text/text.ts';

/** One sentence about some objects, or none if there are none. */
export const about = (some: { ref: Ref }[], say: (names: Text) => Text): Text[] =>
  some.length ? [say(named(some.map(({ ref }) => ref)))] : [];
