import { uniqueBy } from '../../data/collections.ts';
import { isOpen, type Tracked, toDoOf } from '../../leftovers/track.ts';
import type { Leftover } from '../../model/plan.ts';
import { paragraph } from '../../render/document.ts';
import { moment } from '../../render/time.ts';
import { flatten, list, type Text, t, words } from '../../text/text.ts';
import { hasEvent } from '../incident/body.ts';
import { type BoxTest, boxesIn, boxOf, isOverflowBox } from '../incident/boxes.ts';
import type { IncidentEvent } from '../incident/events.ts';
import type { Incident } from '../incident/state.ts';

/** A disk's box is not the box of the volume that it came from. */
function toDosOf(one: Tracked): Leftover[] {
  return [toDoOf(one), ...one.sightings.filter(({ kind }) => kind === one.kind).map(({ leftover }) => leftover)];
}

export function boxesOf(one: Tracked): BoxTest {
  const tests = toDosOf(one).map(boxOf);
  return (line) => tests.some((test) => test(line));
}

/**
 * What a check has to tell an incident about its own leftovers. Undefined if that is nothing new. `isComplete`: every
 * record could be read, so the incident has no leftover besides these.
 */
export function noteCheck(
  { body, state }: Incident,
  own: Tracked[],
  at: string,
  isComplete: boolean,
): IncidentEvent | undefined {
  const { empty } = boxesIn(body);
  // Until the deletion is over, what is in use has only not been let go yet.
  const isDone = (one: Tracked) => !isOpen(one) && (state.stage === 'resolved' || one.check?.standing !== 'in-use');
  const done = own.filter((one) => isDone(one) && empty.some(boxesOf(one)));
  const isWritten = (leftover: Leftover) => hasEvent(state, leftover);
  const disks = own
    .filter((one) => one.kind === 'disk' && isOpen(one) && !toDosOf(one).some(isWritten))
    .filter(({ sightings }) => sightings.some(({ leftover }) => isWritten(leftover)));
  const isAllDone = isComplete && own.every(isDone) && empty.some(isOverflowBox);
  if (!done.length && !disks.length && !isAllDone) return undefined;

  const lost = disks.map(({ origin }) => t`volume ${origin.volume ?? ''} has gone`);
  const news = uniqueBy([...done.map(outcomeOf), ...lost], flatten);
  const tests = [...done.map(boxesOf), ...(isAllDone ? [isOverflowBox] : [])];
  return {
    key: JSON.stringify(['check', idsOf(done), idsOf(disks), isAllDone]),
    entry: () => paragraph(t`Leftovers checked at ${moment(at)}${news.length ? t`: ${list(news, 10)}` : []}.`),
    leftovers: disks.map(toDoOf),
    ticks: (line) => tests.some((test) => test(line)),
    change: () => ({}),
  };
}

const idsOf = (entries: Tracked[]) => entries.map(({ id }) => id).sort();

function outcomeOf({ kind, origin, check }: Tracked): Text {
  const what = t`${words(kind)} ${origin.identifier}`;
  if (check?.standing === 'gone') return t`${what} has gone`;
  if (check?.standing === 'in-use') return t`${what} is in use again`;
  const tick = origin.record.ticked?.findLast(({ key }) => key === origin.leftover.key);
  return t`${what} was ticked${tick ? t` by ${tick.by}` : []}`;
}
