import type { Cluster } from '../../cluster/cluster.ts';
import type { Target } from '../../commands/target.ts';
import { inline, issue, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { cancelPlan } from '../../run/store/journal.ts';
import { readRecord } from '../../run/store/records.ts';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import { logFailure } from '../failure.ts';
import { overlap } from '../incident/state.ts';
import { logins } from '../people.ts';
import type { Request } from '../request.ts';
import type { Terms } from '../terms.ts';
import { expiry, withdrawal } from './standing.ts';
import type { PostedPlan } from './store.ts';

/** Those of the plans that a new one for these targets replaces. Asking for a plan never stops a run. */
export async function predecessors(cluster: Cluster, terms: Terms, plans: PostedPlan[], targets: Target[]) {
  const found: PostedPlan[] = [];
  for (const plan of plans) {
    const { barred, ticket, id } = plan;
    if (barred || ticket.clusterUid !== cluster.uid || !overlap(ticket.targets, targets)) continue;
    if (expiry(plan, terms) || (await withdrawal(plan))) continue;
    const record = await readRecord(cluster, id);
    const outcome = record?.attempts.at(-1)?.outcome;
    if (outcome === 'running') {
      throw new Problem(
        t`Plan ${id} for this target is running now. Wait for its report, or stop it with ${`/unstick cancel ${id}`}.`,
      );
    }
    if (!record?.cancelled && outcome !== 'done') found.push(plan);
  }
  return found;
}

/** Records it in the cluster, so that deleting a comment cannot revive the plan. */
export const recordWithdrawal = (cluster: Cluster, plan: PostedPlan, by: string, supersededBy?: string) =>
  cancelPlan(
    cluster,
    { ticket: plan.ticket, source: plan.thread.url, requestedBy: logins(plan.requesters) },
    by,
    supersededBy,
  );

/** The cluster hears of all of them first, so that trouble with GitHub leaves none standing. */
export async function supersede(
  { person, log }: Request,
  cluster: Cluster,
  older: PostedPlan[],
  successor: Pick<PostedPlan, 'id' | 'thread'>,
) {
  // A dead webhook can block the record. The signed comments still say it.
  const complain = (error: unknown) => logFailure(log, 'Could not record a superseded plan in the cluster', error);
  const records = await Promise.all(
    older.map((old) => recordWithdrawal(cluster, old, person.login, successor.id).catch(complain)),
  );
  for (const [at, { id, thread }] of older.entries()) {
    const record = records[at];
    if (record && !record.cancelled) {
      const sequel =
        record.attempts.at(-1)?.outcome === 'running'
          ? t`Its run goes on: wait for its report, or stop it with ${`/unstick cancel ${id}`}.`
          : t`It is done.`;
      const text = t`Plan ${id} began to run before plan ${successor.id} could supersede it. ${sequel}`;
      await successor.thread.post(markdown(paragraph(text)), { kind: 'reply', key: `overtaken:${id}:${successor.id}` });
    } else if (thread.number !== successor.thread.number) {
      const text = inline`Plan ${id} is superseded by plan ${successor.id} in ${issue(successor.thread.number)}.`;
      const note = { key: `withdrawal:${id}`, id, by: person.login, supersededBy: successor.id };
      await thread.post(markdown(paragraph(text)), { kind: 'withdrawal', ...note });
    }
  }
}
