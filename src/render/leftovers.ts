import { bytesIn } from '../kube/storage.ts';
import type { AllLeftovers, ListedFind } from '../leftovers/list.ts';
import type { ListedLeftover } from '../leftovers/survey.ts';
import { KEPT } from '../syntax/leftovers.ts';
import { byteSize, count, duration, list, listOf, request, type Text, t, words } from '../text/text.ts';
import { adviceItem, firstFew } from './advice.ts';
import {
  alert,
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
import { unreadableCount, unreadableWarning } from './lists.ts';

export const TICK_IN_COMMENT = '/unstick leftovers --tick';

const stateWords = {
  unused: 'unused',
  kept: 'kept',
  shared: 'may be needed',
  unknown: 'not checked',
  outside: 'outside',
};

export function stateText({ state, keptUntil }: Pick<ListedLeftover, 'state' | 'keptUntil'>): Text {
  if (keptUntil && state === 'kept') return t`until ${moment(keptUntil)}`;
  return keptUntil && state === 'unused' ? t`expired ${moment(keptUntil)}` : words(stateWords[state]);
}

/** Such as ", with 550 GiB of storage". */
export function totalSize(entries: { size?: string }[]): Text {
  const bytes = entries.reduce((sum, { size }) => sum + bytesIn(size), 0);
  return bytes ? t`, with ${byteSize(bytes)} of storage` : [];
}

export const leftoverWarnings = ({ unreadable, unchecked }: AllLeftovers): Text[] => [
  ...unreadableWarning(unreadable),
  ...(unchecked.length
    ? [
        t`Not checked, so more may be left behind: ${listOf(unchecked, ({ type, reason }) => t`${type} (${words(reason)})`, 10)}.`,
      ]
    : []),
];

/** The commands that each clear a kind. */
export function clearing({ clear, clearFound }: AllLeftovers): Text[] {
  const line = ({ kind, count: many, command }: AllLeftovers['clear'][number], which: Text) => {
    if (kind === KEPT) return t`To release what has expired, which destroys its data: ${command}`;
    const disks = kind === 'volume' ? t`, whose disks stay listed` : [];
    return t`To delete ${count(many, `unused ${kind}`)}${which}${disks}: ${command}`;
  };
  return [...clear.map((one) => line(one, [])), ...clearFound.map((one) => line(one, t`, counting what was found`))];
}

const cellsOf = ({ id, kind, size, ageSeconds }: ListedLeftover | ListedFind, name: string): Text[] => [
  t`${id}`,
  words(kind),
  t`${name}`,
  size ? t`${size}` : [],
  ageSeconds === undefined ? [] : duration(ageSeconds * 1000),
];

/** `tickCommand` takes an entry off the list, once its id is added. */
export function leftoversView(all: AllLeftovers, tickCommand: string, most = Infinity): Document {
  const { cluster, leftovers, found, unreadable, unchecked } = all;
  const gaps = t`${unreadableCount(unreadable)}${unchecked.length ? t`; ${count(unchecked.length, 'type')} not checked` : []}`;
  const warning = alert('warning', leftoverWarnings(all));
  const total = leftovers.length + found.length;
  if (!total)
    return [...title(t`No leftovers${gaps.length ? t` are known` : []} on ${cluster.name}${gaps}`), ...warning];

  // A row of what was found comes with its evidence, and so takes the room of three.
  const shownFinds = found.slice(0, Math.ceil(most / 6));
  const shown = leftovers.slice(0, Math.max(1, most - 3 * shownFinds.length));
  const head = ['ID', 'Kind', 'Identifier', 'Size', 'Age'];
  const rows = shown.map((entry) => [
    ...cellsOf(entry, entry.claim ?? entry.identifier),
    t`${entry.run}`,
    entry.incident ? issue(entry.incident.number) : [],
    stateText(entry),
  ]);
  const foundRows = shownFinds.map((entry) => [...cellsOf(entry, entry.identifier), stateText(entry)]);
  const evidence = shownFinds.map(({ id, text, note }) => t`${id}: ${text}${note ? t` ${note}` : []}`);
  const ticking = t`To take off the list what you have dealt with, or mean to keep: ${`${tickCommand} ID`}`;
  const byHand = shown.filter(({ state }) => state !== 'unused' && state !== 'kept');
  const restoring = shown.some(({ kind }) => kind === KEPT)
    ? [t`To bring back what a deletion has kept, give the id of its run: ${request(['restore', 'ID'])}`]
    : [];
  const omitted = total - shown.length - shownFinds.length;
  return [
    ...title(t`${count(total, 'leftover')} on ${cluster.name}${totalSize([...leftovers, ...found])}${gaps}`),
    ...warning,
    ...table([...head, 'Run', 'Incident', 'State'], rows),
    ...section('To do by hand', firstFew(byHand.map(toDoItem), 10, 'to-dos')),
    ...section('Found in the cluster', [...table([...head, 'State'], foundRows), ...bullets(evidence)]),
    ...paragraph(omitted ? t`${'unstick leftovers'} in a terminal lists ${omitted} more.` : []),
    ...section('Next', bullets([...restoring, ...clearing(all), ticking])),
  ];
}

/** What may be needed, or could not be read, is not offered for deletion. */
function toDoItem({ id, identifier, state, text, commands, note = [] }: ListedLeftover): ListItem {
  if (state !== 'outside') return { text: t`${id}: ${identifier}. ${note}` };
  return adviceItem({ text: t`${id}: ${text}${note.length ? t` ${note}` : []}`, commands });
}

export const tickedView = (ids: string[]): Document => paragraph(ids.length ? t`Ticked ${list(ids, 20)}.` : []);
