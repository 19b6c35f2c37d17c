import type { Text } from '../text/text.ts';
import type { RunRecord } from './record.ts';
import type { UnreadableRecord } from './unreadable-record.ts';

/** What one cluster answered. */
export interface Answer {
  cluster: { name: string; uid: string };
}

/** The answers of several clusters to one question. Each name that was asked is in exactly one of the lists. */
export interface Fleet<T extends Answer> {
  clusters: T[];
  /** Nothing is known about these. */
  unreachable: { name: string; reason: Text }[];
  /** Second names for a cluster that is among `clusters`. */
  duplicates: { name: string; sameAs: string }[];
}

/** One cluster's runs, newest first. */
export interface ClusterHistory extends Answer {
  records: RunRecord[];
  /** Any of these may be a run that was asked for. */
  unreadable: UnreadableRecord[];
}

export const fleetOfOne = <T extends Answer>(answer: T): Fleet<T> => ({
  clusters: [answer],
  unreachable: [],
  duplicates: [],
});
