import { logins } from '../../engine/approval/quorum.ts';
import type { Ran } from '../../records/types.ts';
import { bullets, type Document, fold, inline, issue, joined } from '../../render/document.ts';
import { markdownParts } from '../../render/markdown.ts';
import { resultView } from '../../render/run.ts';
import { targetsIn } from '../../syntax/target.ts';
import { list, t } from '../../text/text.ts';
import type { ClusterRequest } from '../cluster.ts';
import { notePlan } from '../incident/events.ts';
import { noteRuns } from '../incident/runs.ts';
import { incidentFor, listIncidents, notRecorded, openAbout } from '../incident/store.ts';
import type { Draft } from '../plans/publish.ts';
import { abridged } from '../runs/view.ts';
import { TEXT_LIMIT } from '../state.ts';

/** Reports unattended runs in their thread. An incident gets them too, unless they were clean and the thread has them. */
export async function reportRuns(request: ClusterRequest, draft: Omit<Draft, 'incidents'>, runs: Ran[]): Promise<void> {
  const { policy, repository } = request;
  const { plan, thread, key, requesters } = draft;
  const targets = targetsIn(plan);
  const open = await listIncidents(repository, 'open');
  const related = await openAbout(request, open, targets);

  async function record(): Promise<{ number?: number; remarks?: Document }> {
    const event = notePlan(plan, { key, id: runs[0]?.record.id, thread: thread.number, requesters });
    const adopt = draft.adopt ? thread.number : undefined;
    const { number, remarks, update } = await incidentFor(request, { targets, event }, related, adopt);
    try {
      await update();
      await noteRuns(request, number, targets, runs);
      return { number, remarks };
    } catch (error) {
      return { number, remarks: notRecorded(error) };
    }
  }
  const isDone = runs.at(-1)?.attempt.outcome === 'done';
  const leaks = runs.some(({ attempt }) => attempt.leftovers.some(({ followUp }) => followUp));
  const incident = !isDone || leaks || related.length > 0 ? await record() : undefined;

  const view = [...unattendedView(draft, runs, incident?.number), ...(incident?.remarks ?? [])];
  const [text = ''] = markdownParts(view, TEXT_LIMIT, policy.printing);
  try {
    await thread.post(text, { kind: 'reply', key });
  } catch (error) {
    // The thread may have been locked during the run, and nothing else on GitHub would tell of it.
    if (!incident) await record();
    throw error;
  }
}

/** The report of the last run, then the earlier ones and what the plan said that they would cost. */
function unattendedView(
  { plan, requesters, closedAt, remarks = [] }: Pick<Draft, 'plan' | 'requesters' | 'closedAt' | 'remarks'>,
  runs: Ran[],
  incident?: number,
): Document {
  const byline = joined([
    t`${closedAt ? t`closed` : t`asked for`} by ${list(logins(requesters))}`,
    t`on ${plan.cluster.name}`,
    incident !== undefined && inline`incident ${issue(incident)}`,
  ]);
  const reports = runs.map((ran) => resultView({ ...ran, attempt: abridged(ran.attempt).shown }, { byline }));
  return [
    ...(reports.pop() ?? []),
    ...fold('Earlier runs', reports.flat()),
    ...fold('What the plan warned of', bullets(plan.cautions)),
    ...remarks,
  ];
}
