import type { Leftover, Plan, Scan, TargetStatus } from '../../model/plan.ts';
import type { Attempt, RunRecord } from '../../model/record.ts';
import { adviceItem, firstFew } from '../../render/advice.ts';
import { flagWords } from '../../render/choices.ts';
import { causeItem, state } from '../../render/diagnosis.ts';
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
import { outcomeWords, stepOutcomeList, targetOutcomeList } from '../../render/run.ts';
import { requestsFor } from '../../render/scan.ts';
import { between, moment } from '../../render/time.ts';
import { count, list, t, words } from '../../text/text.ts';
import { logins, type Person } from '../people.ts';
import { abridged } from '../runs/view.ts';
import { type Incident, isAbout } from './state.ts';

export const introduction =
  'unstick adds to this record and never rewrites it, so your edits stay. It closes when the target is verified gone and every box is ticked.';

/** A title has no code spans and can still mention or link, so it keeps only what a plain name is made of. */
export function incidentTitle(targets: string[], cluster: string): string {
  const [first = 'a deletion', ...more] = targets;
  const name = first.replace(/[^\w .:-]/g, '_').slice(0, 120);
  return `unstick ${name}${more.length ? ` and ${more.length} more` : ''} on ${cluster}`;
}

const targetLines = (targets: TargetStatus[], now: string): Inline =>
  list(
    targets.map((each) => t`${each.title} (${state(each, now)})`),
    5,
  );

/** `told` are the keys of the causes that the incident has already. */
export function planEntry(
  plan: Plan,
  asked: { id?: string; thread: number; requesters: Person[] },
  told: string[],
): Document {
  return [
    ...title(t`${moment(plan.at)} · ${asked.id ? t`Plan ${asked.id}` : t`Diagnosis`}`),
    ...paragraph(
      inline`${list(logins(asked.requesters))} asked in ${issue(asked.thread)} about ${targetLines(plan.targets, plan.at)} on ${plan.cluster.name}.`,
    ),
    ...section(
      'Cause',
      firstFew(
        plan.causes
          .filter(({ key }) => !told.includes(key))
          .slice(0, 20)
          .map((cause) => causeItem(cause, true)),
        3,
        'causes',
      ),
    ),
  ];
}

export const findingEntry = ({ at, cluster }: Scan, { cause, targets }: Scan['findings'][number]): Document => [
  ...title(t`${moment(at)} · Found by a scan`),
  ...paragraph(inline`${targetLines(targets, at)} on ${cluster.name}.`),
  ...section('Cause', bullets([causeItem(cause, true)])),
  ...section(
    'Next',
    bullets(
      requestsFor(targets)
        .slice(0, 10)
        .map((command) => t`Comment ${command} for a plan.`),
    ),
  ),
];

export function runEntry(record: RunRecord, attempt: Attempt): Document {
  const { startedAt, endedAt, outcome, approvedBy, consent, skip } = attempt;
  const flags = [...flagWords(consent), ...(skip.length ? [`--skip ${skip.join()}`] : [])];
  const took = endedAt ? t` ${outcome === 'done' ? t`in` : t`after`} ${between(startedAt, endedAt)}` : [];
  const backup = t` ${count(record.backedUp, 'manifest')} saved: ${`unstick backup ${record.id}`}.`;
  return [
    ...title(t`${moment(startedAt)} · ${words(outcomeWords[outcome])}${took}`),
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
const noCause = ['live', 'in-progress', 'unknown'];
const ordinals = ['Second', 'Third', 'Fourth', 'Fifth'];

/** Such as "Third time for `finalizer example.com/drain`: #30, #12." */
export function seenBefore(plan: Plan, earlier: Incident[]): Document {
  const targets = plan.targets.map(({ target }) => target);
  const line = (what: Inline, same: Incident[]): Inline[] => {
    const ordinal = ordinals[same.length - 1];
    const times = ordinal ? t`${words(ordinal)} time` : t`${same.length} earlier incidents`;
    const numbers = joined(
      same.slice(0, 5).map(({ number }) => issue(number)),
      ', ',
    );
    return same.length ? [inline`${times} for ${what}: ${numbers}.`] : [];
  };
  const lines = [
    ...line(
      t`this target`,
      earlier.filter((incident) => isAbout(incident, plan.cluster.uid, targets)),
    ),
    ...plan.causes
      .filter(({ kind }) => !noCause.includes(kind))
      .flatMap(({ key }) =>
        line(
          t`${key}`,
          earlier.filter(({ state }) => state.causes.some((cause) => cause.key === key)),
        ),
      ),
  ];
  return paragraph(joined(lines.slice(0, 3), ' '));
}

export const incidentList = (lead: string, numbers: number[]): Document =>
  paragraph(numbers.length ? inline`${words(lead)}: ${joined(numbers.map(issue), ', ')}.` : []);
