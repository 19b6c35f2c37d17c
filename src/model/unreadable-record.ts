import type { Text } from '../text/text.ts';

/** A record that could not be parsed. Its run, and what that left behind, are unknown. */
export interface UnreadableRecord {
  /** Of its ConfigMap. */
  name: string;
  /** When that was created, in epoch milliseconds. */
  createdAt: number;
  reason: Text;
}
