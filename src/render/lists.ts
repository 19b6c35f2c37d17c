import type { Leftovers, ListedLeftover } from '../leftovers/survey.ts';
import { outcomeOf, peopleOf, type UnreadableRecord } from '../records/types.ts';
import type { ClusterHistory, Fleet } from '../scan/fleet.ts';
import { KEPT } from '../syntax/leftovers.ts';
import { count, duration, list, request, type Text, t, words } from '../text/text.ts';
import { adviceItem, firstFew } from './advice.ts';
import {
  alert,
  between,
  bullets,
  type Document,
  issue,
  type ListItem,
  moment,
  paragraph,
  section,
  table,
  title,
} from './document.ts';
import { outcomeWords } from './run.ts';
import {
  duplicateNotes,
  fleetSize,
  notesSection,
  onCluster,
  unknownCount,
  unreachableAlert,
  whereAsked,
} from './scan.ts';

const recordWords = { ...outcomeWords, superseded: 'Superseded', cancelled: 'Cancelled', 'not-run': 'Not run' };

export function historyView(fleet: Fleet<ClusterHistory>): Document {
  const { clusters, unreachable } = fleet;
  if (!clusters.length) return [...title(t`No cluster could be read`), ...unreachableAlert(fleet)];
  const runs = clusters
    .flatMap(({ cluster, records }) => records.map((record) => ({ cluster: cluster.name, record })))
    .sort((a, b) => b.record.createdAt.localeCompare(a.record.createdAt));
  const isAlone = fleetSize(fleet) === 1;
  const unreadable = clusters.flatMap((each) => each.unreadable);
  const place = t`${whereAsked(clusters)}${unknownCount(unreachable.length)}${unreadableCount(unreadable)}`;
  const warnings = clusters.flatMap((each) =>
    unreadableWarning(each.unreadable).map((line) => onCluster(fleet, each, line)),
  );
  const head = ['When', ...(isAlone ? [] : ['Cluster']), 'Plan', 'Target', 'Outcome', 'Took', 'Who', 'Cause'];
  const rows = runs.map(({ cluster, record }) => {
    const { id, createdAt, targets, causes, attempts } = record;
    const last = attempts.at(-1);
    return [
      moment(createdAt),
      ...(isAlone ? [] : [t`${cluster}`]),
      t`${id}`,
      list(targets, 2),
      words(recordWords[outcomeOf(record)]),
      last?.endedAt ? between(last.startedAt, last.endedAt) : [],
      list(peopleOf(record)),
      causesOf(causes),
    ];
  });
  return [
    ...(runs.length
      ? title(t`${count(runs.length, 'run')} on ${place}`)
      : paragraph(t`No such run is ${unreadable.length ? t`known` : t`recorded`} on ${place}.`)),
    ...unreachableAlert(fleet),
    ...alert('warning', warnings),
    ...table(head, rows),
    ...notesSection(duplicateNotes(fleet)),
  ];
}

/** A run also notes that its target was live, or on its way out. Neither held anything up. */
function causesOf(keys: string[]): Text {
  const obstacles = keys.filter((key) => key !== 'live' && key !== 'in-progress');
  return keys.length && !obstacles.length ? t`not stuck` : list(obstacles, 2);
}

const stateWords = {
  unused: 'unused',
  kept: 'kept',
  shared: 'may be needed',
  unknown: 'not checked',
  outside: 'outside',
};

function stateText({ state, keptUntil }: ListedLeftover): Text {
  if (keptUntil && state === 'kept') return t`until ${moment(keptUntil)}`;
  return keptUntil && state === 'unused' ? t`expired ${moment(keptUntil)}` : words(stateWords[state]);
}

/** `tickCommand` takes an entry off the list, once its id is added. */
export function leftoversView(
  { cluster, leftovers, unreadable, clear }: Leftovers,
  tickCommand: string,
  most = Infinity,
): Document {
  const place = t`${cluster.name}${unreadableCount(unreadable)}`;
  const warning = alert('warning', unreadableWarning(unreadable));
  if (!leftovers.length) {
    return [...title(t`No leftovers are ${unreadable.length ? t`known` : t`recorded`} on ${place}`), ...warning];
  }
  const shown = leftovers.slice(0, most);
  const rows = shown.map((entry) => {
    const { id, kind, identifier, claim, size, ageSeconds, run, incident } = entry;
    return [
      t`${id}`,
      words(kind),
      t`${claim ?? identifier}`,
      size ? t`${size}` : [],
      duration(ageSeconds * 1000),
      t`${run}`,
      incident ? issue(incident.number) : [],
      stateText(entry),
    ];
  });
  const clearing = clear.map(({ kind, count: many, command }) => {
    if (kind === KEPT) return t`To release what has expired, which destroys its data: ${command}`;
    const disks = kind === 'volume' ? t`, whose disks stay listed` : [];
    return t`To delete ${count(many, `unused ${kind}`)}${disks}: ${command}`;
  });
  const ticking = t`To take off the list what you have dealt with, or mean to keep: ${`${tickCommand} ID`}`;
  const byHand = shown.filter(({ state }) => state !== 'unused' && state !== 'kept');
  const restoring = shown.some(({ kind }) => kind === KEPT)
    ? [t`To bring back what a deletion has kept, give the id of its run: ${request(['restore', 'ID'])}`]
    : [];
  return [
    ...title(t`${count(leftovers.length, 'leftover')} on ${place}`),
    ...warning,
    ...table(['ID', 'Kind', 'Identifier', 'Size', 'Age', 'Run', 'Incident', 'State'], rows),
    ...paragraph(
      leftovers.length > most ? t`These are the oldest. ${'unstick leftovers'} in a terminal lists them all.` : [],
    ),
    ...section('To do by hand', firstFew(byHand.map(toDoItem), 10, 'to-dos')),
    ...section('Next', bullets([...restoring, ...clearing, ticking])),
  ];
}

/** What may be needed, or could not be read, is not offered for deletion. */
function toDoItem({ id, identifier, state, text, commands, note = [] }: ListedLeftover): ListItem {
  if (state !== 'outside') return { text: t`${id}: ${identifier}. ${note}` };
  return adviceItem({ text: t`${id}: ${text}${note.length ? t` ${note}` : []}`, commands });
}

export const tickedView = (ids: string[]): Document => paragraph(ids.length ? t`Ticked ${list(ids, 20)}.` : []);

const MOST_NAMED = 10;

/** For a title, which must not read as if it were about every run. */
const unreadableCount = ({ length }: UnreadableRecord[]): Text =>
  length ? t`; ${count(length, 'run record')} could not be read` : [];

/** A newer unstick can have written hundreds, and the reason is the same for all. */
function unreadableWarning([first, ...others]: UnreadableRecord[]): Text[] {
  if (!first) return [];
  const names = others.map(({ name }) => name);
  const rest = others.length ? t` The same goes for ${list(names, MOST_NAMED)}.` : [];
  return [t`This list may be incomplete. ${first.reason}${rest}`];
}
