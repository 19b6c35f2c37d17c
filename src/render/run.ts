import { approvalWords, covers, flagWords } from '../engine/approval/steps.ts';
import { reportable } from '../leftovers/types.ts';
import type { Progress, RunResult } from '../records/types.ts';
import { type Attempt, isRestoreRun, isWhollyGone, type RunRecord, type StepOutcome } from '../records/types.ts';
import type { Consent } from '../syntax/consent.ts';
import { KEPT, LEFTOVERS } from '../syntax/leftovers.ts';
import { count, duration, list, request, type Text, t, words } from '../text/text.ts';
import { firstFew, leftoverItems } from './advice.ts';
import { type Offer, stepNumbers } from './choices.ts';
import {
  alert,
  between,
  bullets,
  capitalised,
  code,
  type Document,
  type Inline,
  inline,
  joined,
  moment,
  numbered,
  paragraph,
  section,
  strong,
  title,
  withSectionsFolded,
} from './document.ts';

export const outcomeWords: Record<Attempt['outcome'], string> = {
  running: 'Running',
  done: 'Done',
  blocked: 'Not finished',
  'timed-out': 'Timed out',
  interrupted: 'Stopped',
  failed: 'Failed',
};

/** Such as "Done in 7 s". */
export function outcomeTitle({ outcome, startedAt, endedAt }: Attempt): Text {
  const took = endedAt ? t` ${outcome === 'done' ? t`in` : t`after`} ${between(startedAt, endedAt)}` : [];
  return t`${words(outcomeWords[outcome])}${took}`;
}

/** `attempt` tells a step that was skipped from one that lacked consent. */
function stepStatus({ status, number, needs, milliseconds, error }: StepOutcome, attempt: Attempt): Inline {
  switch (status) {
    case 'done':
      return inline`${strong(t`done`)} in ${duration(milliseconds)}`;
    case 'unneeded':
      return t`no longer needed`;
    case 'pending':
      return attempt.outcome === 'running' ? t`waiting` : strong(t`not finished`);
    case 'failed':
      return joined([strong(t`failed`), error], ': ');
    case 'left-out': {
      if (attempt.skip.includes(number)) return strong(t`skipped`);
      if (error) return inline`${strong(t`left out`)}: ${error}`;
      const lacking = flagWords(needs.filter((flag) => !attempt.consent.includes(flag)));
      return inline`${strong(t`left out`)}: ${lacking.length ? t`needs ${lacking.join(' ')}` : t`needs a step that did not run`}`;
    }
  }
}

/** Each step with its outcome and time. */
export const stepOutcomeList = (attempt: Attempt): Document =>
  numbered(attempt.steps.map((step) => joined([capitalised(step.summary), stepStatus(step, attempt)])));

export const progressView = (id: string, { activity, attempt }: Progress): Document => [
  ...title(t`Running plan ${id}`),
  ...paragraph(t`${capitalised(activity)}…`),
  ...stepOutcomeList(attempt),
];

interface ResultOptions {
  /** Added to the line under the title, such as the incident that lists the follow-ups. */
  byline?: Inline;
  /** How to run the plan again. Leave it out when a follow-up plan takes over. */
  again?: Pick<Offer, 'command' | 'allow'>;
  /** The command that prints the backup. The default is `unstick backup ID`. */
  backup?: string;
  /** The command that undoes the run. The default is a request for `restore ID`. */
  restore?: string;
  /** For a terminal, which cannot fold and shows its last screen. */
  unfolded?: boolean;
  /** Says how it goes on, if `again` does not. */
  next?: Inline;
}

const EXPIRED = `${LEFTOVERS} ${KEPT}`;

/** A restore or an unlock deleted nothing, and what is still going cannot be created again. */
const isUndoable = (record: RunRecord, { targets }: Attempt) =>
  record.backedUp > 0 &&
  !isRestoreRun(record) &&
  targets.some(({ outcome, words }) => outcome === 'gone' && words !== EXPIRED);

export function resultView(result: RunResult, options: ResultOptions = {}): Document {
  const { record } = result;
  if (result.kind === 'cancelled') return paragraph(t`${cancellation(record)} Nothing was changed.`);
  const { attempt } = result;
  const approved = attempt.approvedBy.length > 0 && t`approved by ${list(attempt.approvedBy, 5)}`;
  const backup = options.backup ?? `unstick backup ${record.id}`;
  const leftovers = reportable(attempt.leftovers);
  const todo = leftovers.filter(({ followUp }) => followUp).length;
  const left = todo
    ? t`It leaves you ${count(todo, 'thing')} to deal with.`
    : t`It leaves ${count(leftovers.length, 'thing')} behind.`;
  const [recommended = [], ...others] = options.again && !record.cancelled ? resume(attempt, options.again) : [];
  const undo = paragraph(
    isUndoable(record, attempt) ? t`To undo the deletion: ${options.restore ?? request(['restore', record.id])}` : [],
  );
  const goesOn = recommended.length > 0 || options.next !== undefined;
  const firstScreen = [
    ...title(outcomeTitle(attempt)),
    ...paragraph(joined([t`Plan ${record.id}`, approved, options.byline])),
    ...alert('note', result.kind === 'repeat' ? [t`This is the earlier run. Nothing was done twice.`] : []),
    ...alert(
      'caution',
      attempt.unreturned.length ? [t`Not put back; ${'unstick doctor --fix'} restores:`, ...attempt.unreturned] : [],
    ),
    ...paragraph(attempt.error),
    ...targetOutcomeList(attempt),
    ...paragraph(leftovers.length ? left : []),
    ...(goesOn ? [...recommended, ...paragraph(options.next)] : undo),
  ];
  const sections = [
    ...section('Steps', stepOutcomeList(attempt)),
    ...section('Left behind', bullets(leftoverItems(leftovers))),
    ...section('Backup', [
      ...paragraph(record.backedUp ? t`${count(record.backedUp, 'manifest')} saved: ${backup}` : []),
      ...(goesOn || options.unfolded ? undo : []),
    ]),
    ...section('Other commands', others.flat()),
  ];
  return [
    ...firstScreen,
    ...(options.unfolded ? [...sections, ...section('Next', recommended)] : withSectionsFolded(sections)),
  ];
}

export function cancellation({ id, cancelled }: RunRecord): Text {
  if (cancelled?.supersededBy) return t`Plan ${id} was superseded by plan ${cancelled.supersededBy}.`;
  return t`Plan ${id} was cancelled${cancelled ? t` by ${cancelled.by} at ${moment(cancelled.at)}` : []}.`;
}

export function targetOutcomeList({ targets }: Attempt): Document {
  const verdicts = {
    gone: t`is gone, verified.`,
    unlocked: t`is unlocked, and can be upgraded again.`,
    unverified: t`seems gone, but that could not be verified.`,
    replaced: t`is gone. A new one has its name and was not touched.`,
    remains: t`is still there.`,
    restored: t`is complete, verified.`,
    incomplete: t`is not complete.`,
  };
  const items = targets
    .toSorted((a, b) => +isWhollyGone(a) - +isWhollyGone(b))
    .map(({ words, outcome, hasSurvivors, detail }) => {
      if (words === EXPIRED && outcome === 'gone') return joined([t`What had expired is released.`, detail], ' ');
      const verdict =
        outcome === 'gone' && hasSurvivors ? t`is gone, but not all that was to go with it.` : verdicts[outcome];
      return joined([t`${words}`, verdict, detail], ' ');
    });
  return items.length === 1 ? paragraph(items[0]) : firstFew(items, 2, 'targets');
}

/** The ways to go on, the recommended one first. */
function resume(attempt: Attempt, { command, allow }: Pick<Offer, 'command' | 'allow'>): Document[] {
  if (attempt.outcome === 'done' || attempt.outcome === 'running') return [];
  const way = (lead: Text, consent: Consent[], skip: number[]) => [
    ...paragraph(lead),
    ...code([[command, ...approvalWords({ consent, skip })].join(' ')]),
  ];
  const leftOut = attempt.steps.filter(
    ({ status, needs, error }) => status === 'left-out' && !error && covers(allow, needs),
  );
  const numbers = stepNumbers(leftOut.map(({ number }) => number));
  const consent = [...attempt.consent, ...leftOut.flatMap(({ needs }) => needs)];
  const wider = leftOut.length ? [way(t`To run ${numbers} too:`, consent, [])] : [];
  if (attempt.outcome === 'blocked') return wider;
  const without = leftOut.length ? t`, and still without ${numbers}` : [];
  return [way(t`To continue, with no finished step repeated${without}:`, attempt.consent, attempt.skip), ...wider];
}
