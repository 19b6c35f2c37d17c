import type { RunRecord } from '../../model/record.ts';
import { alert, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { cancelPlan } from '../../run/store/journal.ts';
import { readRecord } from '../../store/records.ts';
import { expected, Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import { withCluster } from '../cluster.ts';
import { requireRole } from '../people.ts';
import type { ClusterPolicy } from '../policy.ts';
import { say } from '../reply.ts';
import type { Request } from '../request.ts';

/**
 * Cancels a plan whose comment was edited or deleted. It may be running, or come back later, and nothing signed says
 * on which cluster. So the id is cancelled on each one that the person has a role on.
 */
export async function cancelLost(request: Request, id: string, key: string, latest?: string): Promise<void> {
  const { person, thread } = request;
  const results = await Promise.all(
    request.policies.filter(({ readOnly }) => !readOnly).map((policy) => cancelOn(request, policy, id).catch(expected)),
  );
  const problems = results.filter((result) => result instanceof Problem);
  const records = results.flatMap((result) => (result instanceof Problem ? [] : [result]));
  if (!records.length)
    throw problems[0] ?? new Problem(t`No plan can run from this repository, so none needs cancelling.`);

  const outcome = records.flatMap(({ attempts }) => attempts).at(-1)?.outcome;
  if (outcome === 'done') return say(request, t`Plan ${id} is done already. Nothing is left to cancel.`);
  // The id may as well be mistyped, and then the plan that was meant still stands.
  const text = outcome
    ? t`Plan ${id} is cancelled by ${person.login}.${outcome === 'running' ? t` Its run stops, and puts back whatever it borrowed.` : []}`
    : t`This thread holds no intact plan ${id}, so check the id${latest ? t`: the latest here is ${latest}` : []}. In case its comment was edited or deleted, that id is now cancelled for good.`;
  const warnings = outcome ? [] : problems.map((problem) => t`Not on every cluster: ${problem.text}`);
  const note = { kind: 'withdrawal' as const, key, id, by: person.login };
  await thread.post(markdown([...paragraph(text), ...alert('warning', warnings)]), note);
}

async function cancelOn(request: Request, policy: ClusterPolicy, id: string): Promise<RunRecord> {
  const { repository, thread, person } = request;
  await requireRole(request, policy, 'requesters', 'approvers');
  return withCluster(request, policy, async ({ cluster }) => {
    const record = await readRecord(cluster, id);
    if (record && !record.source.startsWith(`${repository.url}/`)) {
      throw new Problem(t`Plan ${id} is not from this repository. Cancel it where it was asked for.`);
    }
    const ticket = { id, clusterUid: cluster.uid, targets: [], steps: [] };
    return cancelPlan(cluster, { ticket, source: thread.url, requestedBy: [] }, person.login);
  });
}
