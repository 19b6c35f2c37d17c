import type { Target } from '../../commands/target.ts';
import { targetWords } from '../../commands/words.ts';
import { listRecords } from '../../store/records.ts';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import type { ClusterRequest } from '../cluster.ts';

const PROMPT = 60_000;
const STALE = 3_600_000;

/**
 * Anyone with write access can delete a plan and re-run the workflow that posted it. That would give them a new plan
 * in the requester's name, which they could approve alone. So a request is good for an hour, and for one plan.
 */
export async function refuseStaleRequest({ at, repeated, thread, person, cluster }: ClusterRequest, targets: Target[]) {
  const age = Date.now() - Date.parse(at);
  const again = t`If you still mean it, ask again in a new comment.`;
  if (!(age < STALE)) throw new Problem(t`This request is more than an hour old. ${again}`);
  if (age < PROMPT && !(await repeated)) return;
  const words = new Set(targets.map(targetWords));
  const { records, unreadable } = await listRecords(cluster);
  const used = records.find(
    (record) =>
      record.source === thread.url &&
      record.requestedBy.includes(person.login) &&
      Date.parse(record.createdAt) >= Date.parse(at) &&
      record.targets.some((target) => words.has(target)),
  );
  if (used) throw new Problem(t`Since this request, plan ${used.id} for its target was run or withdrawn. ${again}`);
  const unknown = unreadable.find(({ createdAt }) => createdAt >= Date.parse(at));
  if (unknown) throw new Problem(t`A plan may have been run since this request. ${unknown.reason} ${again}`);
}
