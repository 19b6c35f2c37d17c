import { operators } from './operator-rows.ts';

/** What is known about the controller behind a finalizer. */
export interface Operator {
  name: string;
  finalizers: RegExp;
  /** Only for these API groups. */
  groups?: RegExp;
  /** Lower-case substrings of its workloads' and Leases' names. */
  workloads: string[];
  /** It may run outside the cluster, so it is never judged gone. */
  outside?: boolean;
  /** What stays or goes on when the cleanup is skipped. */
  leak: string;
  /** Values needed for cleaning up by hand, never secret ones. In a path, `*` stands for every array element. */
  identifiers: { label: string; path: string[] }[];
  /**
   * How to finish by hand. In a command, `{label}` is an identifier's value, and `{name}` and `{namespace}` are the
   * object's. Identifiers under the same `*` are paired by element. The planner quotes the values.
   */
  byHand?: { text: string; commands: string[] };
  /** Where the row was checked: pages, or `owner/repository path` on GitHub. */
  source: string;
}

export function knownOperator(finalizer: string, group: string): Operator | undefined {
  return operators.find(({ finalizers, groups }) => finalizers.test(finalizer) && (groups?.test(group) ?? true));
}
