import type { UnreadableRecord } from '../records/types.ts';
import type { Answer, Fleet } from '../scan/fleet.ts';
import { isPartial, type Scan } from '../scan/types.ts';
import { count, list, t } from '../text/text.ts';
import { exitCode, warn } from './output.ts';

/** Names the clusters that did not answer on standard error, which a person sees even when a script takes the rest. */
export function fleetExit({ unreachable }: Fleet<Answer>): number {
  if (!unreachable.length) return exitCode.ok;
  const names = unreachable.map(({ name }) => name);
  warn(t`unstick: ${list(names, 20)} could not be read.`);
  return exitCode.error;
}

/** The same for run records. The JSON of one cluster's history is a plain array, which has no place for them. */
export function recordsExit(unreadable: UnreadableRecord[]): number {
  if (!unreadable.length) return exitCode.ok;
  const names = unreadable.map(({ name }) => name);
  warn(t`unstick: ${count(names.length, 'run record')} could not be read: ${list(names, 20)}.`);
  return exitCode.error;
}

/** With `--exit-code`, 0 means that everything was read and nothing is stuck. */
export function scanExit(fleet: Fleet<Scan>, command: { exitCode: boolean }): number {
  const code = fleetExit(fleet);
  if (!command.exitCode) return code;
  if (fleet.clusters.some(({ findings }) => findings.length)) return exitCode.unfinished;
  return fleet.clusters.some(isPartial) ? exitCode.error : code;
}
