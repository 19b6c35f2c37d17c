import { withBackupSize } from '../backup/size.ts';
import { flatMapAsync, uniqueBy } from '../collections.ts';
import type { Plan } from '../engine/plan/types.ts';
import { type Gap, isTooLarge, leavesUnknown } from '../engine/scope.ts';
import type { Snapshot } from '../engine/snapshot.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { TooLarge } from '../kube/reader/listing.ts';
import { createReader, type Reader } from '../kube/reader/reader.ts';
import { isConditional, type Target, type TargetRequest } from '../syntax/target.ts';
import { targetWords } from '../syntax/words.ts';
import { inspect } from './inspect.ts';
import type { ResolveOptions } from './kind.ts';
import { kindOf, plan } from './kinds.ts';

export async function inspectRequests(
  reader: Reader,
  requests: TargetRequest[],
  options: ResolveOptions,
  unordered = false,
) {
  const resolved = await flatMapAsync(requests, (asked) => kindOf(asked).resolve(reader, asked, options));
  const conditional = new Map(options.earlier?.filter(isConditional).map((target) => [targetWords(target), target]));
  const targets = resolved.map((target) => conditional.get(targetWords(target)) ?? target);
  const snapshot = await inspect(reader, uniqueBy(targets, targetWords), undefined, unordered);
  if (snapshot.scopes.length && snapshot.scopes.every(isTooLarge)) throw new TooLarge(reader.cluster.rules);
  for (const scope of snapshot.scopes) await kindOf(scope.target).checkRequest?.(reader, scope);
  return snapshot;
}

const isForbidden = (gap: Gap) => gap.reason === 'forbidden' && leavesUnknown(gap);

/** Whether no target can be run with these credentials, for want of the right to read. */
const lacksRights = ({ cluster, scopes }: Snapshot): boolean =>
  !cluster.uid || (scopes.length > 0 && scopes.every(({ unreadable }) => unreadable.some(isForbidden)));

/** For a plan that nobody will run, which may then go past the reads that were forbidden. */
export const onlyToShow = (snapshot: Snapshot): Snapshot =>
  lacksRights(snapshot) ? { ...snapshot, provisional: true } : snapshot;

interface ExamineOptions extends ResolveOptions {
  /** A person's own credentials may have few rights. Those get a provisional plan instead of a bare refusal. */
  personal?: boolean;
}

/** Plans what was asked for, and keeps the inspection for a run that follows at once. It changes nothing. */
export async function examine(cluster: Cluster, requests: TargetRequest[], options: ExamineOptions = {}) {
  const reader = await createReader(cluster);
  const snapshot = await inspectRequests(reader, requests, options);
  const planned = plan(snapshot, cluster.rules);
  const shown = options.personal || cluster.rules.readOnly ? onlyToShow(snapshot) : snapshot;
  return { snapshot, planned, plan: (shown === snapshot ? planned : plan(shown, cluster.rules)).plan };
}

/** The plan for someone to approve. */
export const propose = async (cluster: Cluster, requests: TargetRequest[], options?: ExamineOptions): Promise<Plan> =>
  withBackupSize(cluster, await examine(cluster, requests, options));

/** A fresh plan for the targets of an earlier one. It tells whether they have gone since. */
export async function proposeAgain(cluster: Cluster, targets: Target[]): Promise<Plan> {
  const snapshot = await inspect(await createReader(cluster), targets);
  return plan(cluster.rules.readOnly ? onlyToShow(snapshot) : snapshot, cluster.rules).plan;
}
