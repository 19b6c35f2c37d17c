import { randomUUID } from 'node:crypto';
import { uniqueBy } from '../../collections.ts';
import { approveAutomatically, coversNamespace } from '../../engine/approval/automatic.ts';
import { runUnattended } from '../../engine/run/unattended.ts';
import { isNamespaceTarget } from '../../engine/scope.ts';
import { outcomeTitle } from '../../render/run.ts';
import type { Scan } from '../../scan/types.ts';
import { type Target, targetsIn } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { proposeAgain } from '../../targets/propose.ts';
import { expected, type Text, t } from '../../text/text.ts';
import type { RepositoryCluster } from '../cluster.ts';
import { gitHubProblem } from '../failure.ts';
import { noteRuns } from '../incident/runs.ts';
import { listIncidents, openAbout, requireEditable } from '../incident/store.ts';
import { timeLeft } from '../runs/comment.ts';
import type { Settings } from '../settings.ts';

const MOST_RUNS = 10;
const MOST_LOOKED_AT = 50;

/**
 * For a scheduled scan: finishes the stuck deletions that need only routine steps, where `autoApprove` covers them.
 * Each has an incident by now, which gets the report. Returns what there is to say about them.
 */
export async function finishRoutine(
  opened: RepositoryCluster,
  found: Scan,
  limits: Pick<Settings, 'deadline' | 'signal'>,
): Promise<Text[]> {
  const { repository, cluster, policy } = opened;
  const rules = { ...policy, allow: [] };
  const isCovered = (target: Target) => {
    const namespace = isNamespaceTarget(target) ? target.name : target.namespace;
    return !!namespace && rules.autoApprove.some((rule) => coversNamespace(rule, namespace));
  };
  const stuck = uniqueBy(found.findings.flatMap(targetsIn), targetWords).filter(isCovered);
  const incidents = stuck.length ? await listIncidents(repository, 'open') : [];

  async function finish(target: Target): Promise<Text | undefined> {
    const related = await openAbout(opened, incidents, [target]);
    const [incident] = related;
    // A person has taken it in hand.
    if (!incident || related.some(({ state }) => ['running', 'cancelled'].includes(state.stage))) return undefined;
    const plan = await proposeAgain(cluster, [target]);
    if (plan.steps.every(({ optional }) => optional)) return undefined;
    if (approveAutomatically(plan, rules).kind === 'waits') return undefined;
    await requireEditable(repository, incident);
    const options = () => ({ timeout: timeLeft(limits), signal: limits.signal });
    const occasion = { key: randomUUID(), requestedBy: ['a scheduled scan'], source: incident.url, options };
    const runs = await runUnattended(cluster, plan, rules, occasion);
    for (const { number } of related) await noteRuns(opened, number, [target], runs);
    const last = runs.at(-1);
    return last && t`${targetWords(target)}: ${outcomeTitle(last.attempt)}, by plan ${last.record.id}.`;
  }

  const lines: Text[] = [];
  // One at a time, since targets share incidents and GitHub has no conditional update.
  for (const target of stuck.slice(0, MOST_LOOKED_AT)) {
    if (lines.length === MOST_RUNS || timeLeft(limits) <= 0 || limits.signal?.aborted) break;
    const line = await finish(target).catch(
      (error) => t`${targetWords(target)}: ${(gitHubProblem(error) ?? expected(error)).text}`,
    );
    if (line) lines.push(line);
  }
  return lines;
}
