import { targetsIn } from '../../commands/target.ts';
import { targetWords } from '../../commands/words.ts';
import { unique, uniqueBy } from '../../data/collections.ts';
import { type Leftover, reportable } from '../../model/leftover.ts';
import type { Cause, Plan, TargetStatus } from '../../model/plan.ts';
import type { Attempt, RunRecord } from '../../model/record.ts';
import type { Scan } from '../../model/scan.ts';
import { isStuck } from '../../render/diagnosis.ts';
import { type Document, paragraph } from '../../render/document.ts';
import { moment } from '../../render/time.ts';
import { t } from '../../text/text.ts';
import type { BoxTest } from './boxes.ts';
import { asIncidentTarget, hasStuck, type IncidentState, isLive, MOST_TARGETS } from './state.ts';
import { findingEntry, type PlanOrigin, planEntry, runEntry } from './views.ts';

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
