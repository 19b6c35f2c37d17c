import { logins } from '../../approval/quorum.ts';
import { approvalWords } from '../../approval/steps.ts';
import { targetsIn } from '../../commands/target.ts';
import type { Person } from '../../model/approval.ts';
import type { Leftover } from '../../model/leftover.ts';
import type { Plan } from '../../model/plan.ts';
import type { Attempt, RunRecord } from '../../model/record.ts';
import type { Scan } from '../../model/scan.ts';
import { adviceItem, firstFew } from '../../render/advice.ts';
import { causeItem, withStates } from '../../render/diagnosis.ts';
import {
  bullets,
  type Document,
  type Inline,
  inline,
  issue,
  joined,
  paragraph,
  section,
  title,
} from '../../render/document.ts';
import { requestsFor } from '../../render/requests.ts';
import { outcomeTitle, stepOutcomeList, targetOutcomeList } from '../../render/run.ts';
import { moment } from '../../render/time.ts';
import { count, list, t, words } from '../../text/text.ts';
import { abridged } from '../runs/view.ts';
import { hasStuck, type Incident, type IncidentState, isAbout, isLive } from './state.ts';

export const introduction =
  'unstick adds to this record and never rewrites it, so your edits stay. It closes when the target is verified gone and every box is ticked.';

/** A title has no code spans and can still mention or link, so it keeps only what a plain name is made of. */
export function incidentTitle(targets: string[], cluster: string): string {
  const [first = 'a deletion', ...more] = targets;
  const name = first.replace(/[^\w .:-]/g, '_').slice(0, 120);
  return `unstick ${name}${more.length ? ` and ${more.length} more` : ''} on ${cluster}`;
}

/** `id` is absent when the plan cannot be approved. */
export type PlanOrigin = { key: string; id?: string; thread: number; requesters: Person[] };

/** Leaves out the causes that the incident has already. */
export function planEntry(plan: Plan, asked: PlanOrigin, before: IncidentState): Document {
  const fresh = plan.causes.filter(({ key }) => !before.causes.some((cause) => cause.key === key));
  const causes = fresh.slice(0, 20).map((cause) => causeItem(cause, true));
  const about = t`${list(withStates(plan.targets, plan.at), 5)} on ${plan.cluster.name}`;
  return [
    ...title(t`${moment(plan.at)} · ${asked.id ? t`Plan ${asked.id}` : t`Diagnosis`}`),
    ...paragraph(inline`${list(logins(asked.requesters))} asked in ${issue(asked.thread)} about ${about}.`),
    ...section('Cause', firstFew(causes, 3, 'causes')),
  ];
}

export function findingEntry({ at, cluster }: Scan, { cause, targets }: Scan['findings'][number]): Document {
  const requests = requestsFor(targets).slice(0, 10);
  return [
    ...title(t`${moment(at)} · Found by a scan`),
    ...paragraph(t`${list(withStates(targets, at), 5)} on ${cluster.name}.`),
    ...section('Cause', bullets([causeItem(cause, true)])),
    ...section('Next', bullets(requests.map((command) => t`Comment ${command} for a plan.`))),
  ];
}

export function runEntry(record: RunRecord, attempt: Attempt): Document {
  const { startedAt, approvedBy } = attempt;
  const flags = approvalWords(attempt);
  const backup = t` ${count(record.backedUp, 'manifest')} saved: ${`unstick backup ${record.id}`}.`;
  return [
    ...title(t`${moment(startedAt)} · ${outcomeTitle(attempt)}`),
    ...paragraph(
      t`${list(approvedBy, 10)} approved plan ${record.id}${flags.length ? t` with ${flags.join(' ')}` : []}.${record.backedUp ? backup : []}`,
    ),
    ...stepOutcomeList(attempt),
    ...paragraph(attempt.error),
    ...targetOutcomeList(abridged(attempt).shown),
  ];
}

/** A box for whatever someone has to act on. */
export const checklist = (leftovers: Leftover[]): Document =>
  section(
    'Left behind',
    bullets(leftovers.map((leftover) => ({ ...adviceItem(leftover), checked: leftover.followUp ? false : undefined }))),
  );

/** Two incidents that share one of these have nothing in common. */
const noCause = ['in-progress', 'unknown'];
const ordinals = ['Second', 'Third', 'Fourth', 'Fifth'];

/** Such as "Third time for `finalizer example.com/drain`: #30, #12." */
export function seenBefore(plan: Plan, earlier: Incident[]): Document {
  const line = (what: Inline, isSame: (incident: Incident) => boolean): Inline[] => {
    const same = earlier.filter(isSame).map(({ number }) => number);
    const ordinal = ordinals[same.length - 1];
    const times = ordinal ? t`${words(ordinal)} time` : t`${same.length} earlier incidents`;
    return same.length ? [inline`${times} for ${what}: ${issues(same.slice(0, 5))}.`] : [];
  };
  const targets = targetsIn(plan);
  const causes = plan.causes.filter(({ kind }) => !noCause.includes(kind)).filter((cause) => !isLive(cause));
  const lines = [
    ...line(t`this target`, (incident) => isAbout(incident, plan.cluster.uid, targets)),
    ...causes.flatMap(({ key }) => line(t`${key}`, ({ state }) => hasStuck(state.causes, key))),
  ];
  return paragraph(joined(lines.slice(0, 3), ' '));
}

const issues = (numbers: number[]): Inline => joined(numbers.map(issue), ', ');

export const incidentList = (lead: string, numbers: number[]): Document =>
  paragraph(numbers.length ? inline`${words(lead)}: ${issues(numbers)}.` : []);
