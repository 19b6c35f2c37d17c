import { outcomeOf, peopleOf, type UnreadableRecord } from '../records/types.ts';
import type { ClusterHistory, Fleet } from '../scan/fleet.ts';
import { count, list, type Text, t, words } from '../text/text.ts';
import { alert, between, type Document, moment, paragraph, table, title } from './document.ts';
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

const MOST_NAMED = 10;

/** For a title, which must not read as if it were about every run. */
export const unreadableCount = ({ length }: UnreadableRecord[]): Text =>
  length ? t`; ${count(length, 'run record')} could not be read` : [];

/** A newer unstick can have written hundreds, and the reason is the same for all. */
export function unreadableWarning([first, ...others]: UnreadableRecord[]): Text[] {
  if (!first) return [];
  const names = others.map(({ name }) => name);
  const rest = others.length ? t` The same goes for ${list(names, MOST_NAMED)}.` : [];
  return [t`This list may be incomplete. ${first.reason}${rest}`];
}
