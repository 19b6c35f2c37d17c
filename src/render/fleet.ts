import type { Answer, Fleet } from '../scan/fleet.ts';
import type { Text } from '../text/text.ts';
import { count, t } from '../text/text.ts';
import { alert, bullets, type Document, paragraph, section } from './document.ts';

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
