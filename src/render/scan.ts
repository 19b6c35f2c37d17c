import { groups, unique } from '../collections.ts';
import type { TargetStatus } from '../engine/plan/types.ts';
import type { Answer, Fleet } from '../scan/fleet.ts';
import { isPartial, type Scan, stuckIn } from '../scan/types.ts';
import { requestWords, targetWords } from '../syntax/words.ts';
import { commandLine, count, list, request, type Text, t } from '../text/text.ts';
import { adviceItem, causeItem, firstFew, withStates } from './advice.ts';
import { type Aim, type Aims, aimed, noAim } from './choices.ts';
import {
  alert,
  bullets,
  type Document,
  inline,
  type ListItem,
  numbered,
  paragraph,
  section,
  title,
} from './document.ts';

/** What one cluster has of a root cause or a hazard. */
interface Entry {
  key: string;
  cluster: string;
  /** How many deletions it holds. A hazard counts as one. */
  weight: number;
  item: ListItem;
}

export function scanView(fleet: Fleet<Scan>, aims: Aims = noAim): Document {
  const scans = fleet.clusters.map((scan) => aimed(scan, aims(scan.cluster.name)));
  const isAlone = fleetSize(fleet) === 1;
  const findings = scans.flatMap((scan) => findingEntries(scan, aims(scan.cluster.name)));
  const hazards = scans.flatMap(hazardEntries);
  const listed = (entries: Entry[]) => (isAlone ? entries.map(({ item }) => item) : byRootCause(entries));
  const clean = scans.filter((scan) => !scan.findings.length && !isPartial(scan)).map(({ cluster }) => cluster.name);
  const notes = scans.flatMap((scan) => scan.notes.map((note) => onCluster(fleet, scan, note)));
  return [
    ...title(headline(fleet)),
    ...unreachableAlert(fleet),
    ...alert('warning', scans.filter(isPartial).map(partialWarning)),
    ...scans.flatMap((scan) => borrowedAlert(scan, aims(scan.cluster.name))),
    ...numbered(listed(findings)),
    ...paragraph(clean.length && !isAlone ? t`Nothing is stuck on ${list(clean, 50)}.` : []),
    ...section('Hazards: what will make the next deletion hang', bullets(listed(hazards))),
    ...notesSection([...notes, ...duplicateNotes(fleet)]),
  ];
}

function headline({ clusters, unreachable }: Fleet<Scan>): Text {
  if (!clusters.length) return t`No cluster could be scanned`;
  const affected = clusters.filter(({ findings }) => findings.length);
  const causes = unique(affected.flatMap(({ findings }) => findings.map(({ cause }) => cause.key)));
  const hazards = unique(clusters.flatMap((scan) => scan.hazards.map(({ key }) => key)));
  const stuck = affected.length
    ? t`${count(affected.flatMap(stuckIn).length, 'deletion')} stuck on ${whereAsked(affected)}, from ${count(causes.length, 'cause')}`
    : t`No stuck deletion found on ${whereAsked(clusters)}`;
  return t`${stuck}${hazards.length ? t`; ${count(hazards.length, 'hazard')}` : []}${unknownCount(unreachable.length)}`;
}

const partialWarning = ({ cluster }: Scan): Text =>
  t`Only part of ${cluster.name} could be read, so more may be stuck there. The notes name the types.`;

function borrowedAlert({ borrowed }: Scan, aim: Aim): Document {
  const fix = commandLine(['unstick', 'doctor', '--fix', ...aim.unstick]);
  return alert(
    'caution',
    borrowed.length ? [t`A run that died did not put these back; ${fix} does:`, ...borrowed] : [],
  );
}

/** Each target once, together with those that have the very same causes. */
export function stuckGroups(findings: Scan['findings']) {
  const pairs = findings.flatMap(({ cause, targets, told }) =>
    targets.map((status, at) => ({ status, cause: told?.[at] ?? cause })),
  );
  const stuck = groups(pairs, ({ status }) => targetWords(status.target)).map((same) => ({
    status: same[0].status,
    causes: same.map(({ cause }) => cause),
  }));
  return [
    ...groups(stuck, ({ causes }) => keyOf(causes)).map((same) => ({
      causes: same[0].causes,
      targets: same.map(({ status }) => status),
    })),
    ...findings.flatMap(({ cause, targets }) => (targets.length ? [] : { causes: [cause], targets })),
  ];
}

const keyOf = (causes: { key: string }[]): string =>
  causes
    .map(({ key }) => key)
    .sort()
    .join(' and ');

function findingEntries({ cluster, at, findings }: Scan, aim: Aim): Entry[] {
  return stuckGroups(findings).map(({ causes, targets }) => {
    const told = causes.map((cause) => causeItem(cause, false));
    const held = list(withStates(targets, at));
    const commands = aimed(requestsFor(targets), aim).map((text) => t`Plan the fix: ${text}`);
    const [only] = told.length === 1 ? told : [];
    const advice = (only?.blocks ?? []).flatMap((block) => (block.kind === 'list' ? block.items : []));
    const lines = only ? [...(held.length ? [t`Holds ${held}.`] : []), ...advice] : told;
    const item = {
      text: only?.text ?? t`${count(told.length, 'cause')} hold ${held}:`,
      blocks: firstFew([...lines, ...commands], Math.max(8, lines.length + 1), 'commands'),
    };
    return { key: keyOf(causes), cluster: cluster.name, weight: targets.length, item };
  });
}

const hazardEntries = ({ cluster, hazards }: Scan): Entry[] =>
  hazards.map(({ key, summary, advice }) => ({
    key,
    cluster: cluster.name,
    weight: 1,
    item: { text: summary, blocks: bullets([adviceItem(advice)]) },
  }));

/** One item for each root cause, the worst first, with each cluster's share under it. */
function byRootCause(entries: Entry[]): ListItem[] {
  const weightOf = (same: Entry[]) => same.reduce((sum, { weight }) => sum + weight, 0);
  return groups(entries, ({ key }) => key)
    .sort((a, b) => weightOf(b) - weightOf(a))
    .map((same) => ({
      text: t`${same[0].key}, on ${list(unique(same.map(({ cluster }) => cluster)), 12)}`,
      blocks: bullets(same.map(({ cluster, item }) => ({ ...item, text: inline`On ${cluster}: ${item.text}` }))),
    }));
}

const MOST_NAMES = 40;
/** Markdown cuts a line at 4,000 characters, and each front end adds its own words. */
const LONGEST = 3000;

/** As few requests as cover the targets: one for each type and namespace, unless that is too long to show whole. */
export function requestsFor(statuses: TargetStatus[]): Text[] {
  const targets = statuses.map(({ target }) => target);
  return groups(targets, (target) => JSON.stringify(requestWords(target, ['']))).flatMap((group) => {
    const commands: string[][] = [];
    for (const { name } of group) {
      const last = commands.at(-1);
      const fits =
        last && last.length < MOST_NAMES && commandLine(requestWords(group[0], [...last, name])).length <= LONGEST;
      if (fits) last.push(name);
      else commands.push([name]);
    }
    return commands.map((names) => request(requestWords(group[0], names)));
  });
}

/** How many clusters were asked, each counted once. */
export const fleetSize = ({ clusters, unreachable }: Fleet<Answer>): number => clusters.length + unreachable.length;

/** One cluster by its name, and several by their number. */
export function whereAsked(answers: Answer[]): Text {
  const [first, second] = answers;
  return first && !second ? t`${first.cluster.name}` : count(answers.length, 'cluster');
}

/** For a title, which must not read as if it were about every cluster. */
export const unknownCount = (unknown: number): Text =>
  unknown ? t`; ${count(unknown, 'cluster')} could not be read` : [];

export const unreachableAlert = ({ unreachable }: Fleet<Answer>): Document =>
  alert(
    'warning',
    unreachable.map(({ name, reason }) => t`Nothing is known about ${name}. ${reason}`),
  );

export const duplicateNotes = ({ duplicates }: Fleet<Answer>): Text[] =>
  duplicates.map(({ name, sameAs }) => t`${name} is the same cluster as ${sameAs}, and is counted once.`);

export const notesSection = (notes: Text[]): Document =>
  section('Notes', notes.length === 1 ? paragraph(notes[0]) : bullets(notes));

/** Says which cluster a line is about, unless there is only one. */
export const onCluster = (fleet: Fleet<Answer>, { cluster }: Answer, line: Text): Text =>
  fleetSize(fleet) === 1 ? line : t`On ${cluster.name}: ${line}`;
