import { unique, uniqueBy } from '../../collections.ts';
import { logins } from '../../engine/approval/quorum.ts';
import { approvalWords } from '../../engine/approval/steps.ts';
import type { Person } from '../../engine/approval/types.ts';
import type { Cause, Plan, TargetStatus } from '../../engine/plan/types.ts';
import { type Leftover, reportable } from '../../leftovers/types.ts';
import type { Attempt, RunRecord } from '../../records/types.ts';
import { adviceItem, causeItem, firstFew, isStuck, withStates } from '../../render/advice.ts';
import {
  bullets,
  type Document,
  type Inline,
  inline,
  issue,
  joined,
  moment,
  paragraph,
  section,
  title,
} from '../../render/document.ts';
import { outcomeTitle, stepOutcomeList, targetOutcomeList } from '../../render/run.ts';
import { requestsFor } from '../../render/scan.ts';
import type { Scan } from '../../scan/types.ts';
import { targetsIn } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { count, list, t, words } from '../../text/text.ts';
import { abridged } from '../runs/view.ts';
import type { BoxTest } from './boxes.ts';
import {
  asIncidentTarget,
  hasStuck,
  type Incident,
  type IncidentState,
  isAbout,
  isLive,
  MOST_TARGETS,
} from './state.ts';

/** Something that happened. An incident takes each in once, and only ever adds to its text. */
export interface IncidentEvent {
  key: string;
  entry(before: IncidentState): Document;
  /** Those not yet listed go on the checklist. */
  leftovers?: Leftover[];
  /** The empty boxes that it ticks. */
  ticks?: BoxTest;
  change(state: IncidentState): Partial<IncidentState>;
}

const MOST_CAUSES = 20;

export const newState = ({ name, uid }: Plan['cluster']): IncidentState => ({
  cluster: { name, uid },
  stage: 'stuck',
  targets: [],
  partial: false,
  causes: [],
  threads: [],
  written: [],
});

/** A newer pin replaces an older one of the same name. */
function widened(state: IncidentState, statuses: TargetStatus[], causes: IncidentState['causes']) {
  const targets = uniqueBy([...statuses.map(({ target }) => asIncidentTarget(target)), ...state.targets], targetWords);
  return {
    targets: targets.slice(0, MOST_TARGETS),
    partial: state.partial || targets.length > MOST_TARGETS,
    causes: uniqueBy([...state.causes, ...causes], ({ key }) => key)
      .slice(0, MOST_CAUSES)
      .map(({ kind, key }) => ({ kind, key, stuck: hasStuck(state.causes, key) || hasStuck(causes, key) })),
    resolvedAt: undefined,
  };
}

/** In a plan that begins a deletion, a cause has only been foreseen, unless it holds a target that is stuck already. */
function causesOf({ causes, targets }: Plan): IncidentState['causes'] {
  const holdsOne = (cause: Cause) => cause.targets.some((index) => targets[index] && isStuck(targets[index]));
  return causes.map((cause) => ({ ...cause, stuck: holdsOne(cause) || !causes.some(isLive) }));
}

export const notePlan = (plan: Plan, asked: PlanOrigin): IncidentEvent => ({
  key: asked.key,
  entry: (before) => planEntry(plan, asked, before),
  change: (state) => ({
    ...widened(state, plan.targets, causesOf(plan)),
    stage: asked.id ? 'planned' : 'stuck',
    threads: unique([...state.threads, asked.thread]),
  }),
});

export const noteFinding = (scan: Scan, finding: Scan['findings'][number]): IncidentEvent => ({
  key: JSON.stringify([finding.cause.key, targetsIn(finding)]),
  entry: () => findingEntry(scan, finding),
  change: (state) => ({
    ...widened(state, finding.targets, [finding.cause]),
    stage: state.stage === 'resolved' ? 'stuck' : state.stage,
  }),
});

export const noteStart = ({ id }: Attempt): IncidentEvent => ({
  key: `start ${id}`,
  entry: () => [],
  change: () => ({ stage: 'running' }),
});

export const runKey = ({ id }: Attempt): string => `run ${id}`;

export const noteRun = (record: RunRecord, attempt: Attempt, resolved: boolean): IncidentEvent => ({
  key: runKey(attempt),
  entry: () => runEntry(record, attempt),
  leftovers: reportable(attempt.leftovers),
  change({ stage }) {
    if (resolved) return { stage: 'resolved', resolvedAt: attempt.endedAt };
    // A report that comes late says nothing about where things stand now.
    if (stage === 'resolved' || attempt.id !== record.attempts.at(-1)?.id || record.cancelled?.supersededBy) return {};
    return { stage: record.cancelled ? 'cancelled' : 'unfinished' };
  },
});

export const noteCancellation = (id: string, by: string): IncidentEvent => ({
  key: `cancel ${id}`,
  entry: () => paragraph(t`${by} cancelled plan ${id} at ${moment(new Date().toISOString())}.`),
  change: ({ stage }) => (stage === 'resolved' ? {} : { stage: 'cancelled' }),
});

export const noteGone = ({ at, targets, leftovers }: Plan): IncidentEvent => ({
  key: JSON.stringify(['gone', targets.map(({ target }) => target)]),
  entry: () => paragraph(t`Verified gone at ${moment(at)}.`),
  leftovers,
  change: () => ({ stage: 'resolved', resolvedAt: at }),
});

export const introduction =
  'unstick adds to this record and never rewrites it, so your edits stay. It closes when the target is verified gone and every box is ticked.';

/** A title has no code spans and can still mention or link, so it keeps only what a plain name is made of. */
export function incidentTitle(targets: string[], cluster: string): string {
  const [first = 'a deletion', ...more] = targets;
  const name = first.replace(/[^\w .:-]/g, '_').slice(0, 120);
  return `unstick ${name}${more.length ? ` and ${more.length} more` : ''} on ${cluster}`;
}

/** `id` is absent when the plan cannot be approved. */
type PlanOrigin = { key: string; id?: string; thread: number; requesters: Person[] };

/** Leaves out the causes that the incident has already. */
function planEntry(plan: Plan, asked: PlanOrigin, before: IncidentState): Document {
  const fresh = plan.causes.filter(({ key }) => !before.causes.some((cause) => cause.key === key));
  const causes = fresh.slice(0, 20).map((cause) => causeItem(cause, true));
  const about = t`${list(withStates(plan.targets, plan.at), 5)} on ${plan.cluster.name}`;
  return [
    ...title(t`${moment(plan.at)} · ${asked.id ? t`Plan ${asked.id}` : t`Diagnosis`}`),
    ...paragraph(inline`${list(logins(asked.requesters))} asked in ${issue(asked.thread)} about ${about}.`),
    ...section('Cause', firstFew(causes, 3, 'causes')),
  ];
}

function findingEntry({ at, cluster }: Scan, { cause, targets }: Scan['findings'][number]): Document {
  const requests = requestsFor(targets).slice(0, 10);
  return [
    ...title(t`${moment(at)} · Found by a scan`),
    ...paragraph(t`${list(withStates(targets, at), 5)} on ${cluster.name}.`),
    ...section('Cause', bullets([causeItem(cause, true)])),
    ...section('Next', bullets(requests.map((command) => t`Comment ${command} for a plan.`))),
  ];
}

function runEntry(record: RunRecord, attempt: Attempt): Document {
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
