import { logins } from '../../approval/quorum.ts';
import type { Ran } from '../../model/run.ts';
import { bullets, type Document, fold, inline, issue, joined } from '../../render/document.ts';
import { resultView } from '../../render/run.ts';
import { list, t } from '../../text/text.ts';
import type { Draft } from '../plans/publish.ts';
import { abridged } from '../runs/view.ts';

/** The report of the last run, then the earlier ones and what the plan said that they would cost. */
export function unattendedView(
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
