import type { Leftovers, ListedLeftover } from '../leftovers/survey.ts';
import { count, list, t, words } from '../text/text.ts';
import { adviceItem, firstFew } from './advice.ts';
import { alert, bullets, type Document, issue, type ListItem, paragraph, section, table, title } from './document.ts';
import { duration } from './time.ts';
import { unreadableCount, unreadableWarning } from './unreadable.ts';

const stateWords = { unused: 'unused', shared: 'may be needed', unknown: 'not checked', outside: 'outside' };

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
  const rows = shown.map(({ id, kind, identifier, size, ageSeconds, run, incident, state }) => [
    t`${id}`,
    words(kind),
    t`${identifier}`,
    size ? t`${size}` : [],
    duration(ageSeconds * 1000),
    t`${run}`,
    incident ? issue(incident.number) : [],
    words(stateWords[state]),
  ]);
  const clearing = clear.map(({ kind, count: many, command }) => {
    const disks = kind === 'volume' ? t`, whose disks stay listed` : [];
    return t`To delete ${count(many, `unused ${kind}`)}${disks}: ${command}`;
  });
  const ticking = t`To take off the list what you have dealt with, or mean to keep: ${`${tickCommand} ID`}`;
  const byHand = shown.filter(({ state }) => state !== 'unused');
  return [
    ...title(t`${count(leftovers.length, 'leftover')} on ${place}`),
    ...warning,
    ...table(['ID', 'Kind', 'Identifier', 'Size', 'Age', 'Run', 'Incident', 'State'], rows),
    ...paragraph(
      leftovers.length > most ? t`These are the oldest. ${'unstick leftovers'} in a terminal lists them all.` : [],
    ),
    ...section('To do by hand', firstFew(byHand.map(toDoItem), 10, 'to-dos')),
    ...section('Next', bullets([...clearing, ticking])),
  ];
}

/** What may be needed, or could not be read, is not offered for deletion. */
function toDoItem({ id, identifier, state, text, commands, note = [] }: ListedLeftover): ListItem {
  if (state !== 'outside') return { text: t`${id}: ${identifier}. ${note}` };
  return adviceItem({ text: t`${id}: ${text}${note.length ? t` ${note}` : []}`, commands });
}

export const tickedView = (ids: string[]): Document => paragraph(ids.length ? t`Ticked ${list(ids, 20)}.` : []);
