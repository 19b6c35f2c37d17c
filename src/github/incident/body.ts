import { groupBy } from '../../collections.ts';
import { byUrgency } from '../../render/advice.ts';
import { bullets, type Document, type Printing, paragraph } from '../../render/document.ts';
import { markdown, markdownParts } from '../../render/markdown.ts';
import { digest } from '../../text/json.ts';
import { count, t } from '../../text/text.ts';
import { prose } from '../prose.ts';
import { BODY_LIMIT } from '../state.ts';
import { untickedIn, withTicks } from './boxes.ts';
import type { IncidentEvent } from './events.ts';
import { checklist, introduction } from './events.ts';
import { type Incident, type IncidentState, withoutState, withState } from './state.ts';

const ENTRY_LIMIT = 20_000;
const MOST_LEFTOVERS = 50;

const mark = (key: string) => digest(key).slice(0, 8);

export const hasRoom = (body: string): boolean => body.length < BODY_LIMIT - 10_000;

export const hasEvent = (state: IncidentState, event: Pick<IncidentEvent, 'key'>): boolean =>
  state.written.includes(mark(event.key));

/** `hasEvent` for many incidents and many keys. */
export function eventIndex(incidents: Incident[]): (key: string) => Incident[] {
  const marks = incidents.flatMap((incident) => incident.state.written.map((written) => ({ written, incident })));
  const byMark = groupBy(marks, ({ written }) => written);
  return (key) => byMark.get(mark(key))?.map(({ incident }) => incident) ?? [];
}

/** What people wrote above unstick's record. The record holds cluster text, which must never pass for a request. */
export const beforeRecord = (body: string): string => body.slice(0, Math.max(0, body.indexOf(introduction)));

/** The body and state after an event. Text that is there only ever gets a tick, which is how people's edits survive. */
export function withEvent(body: string, before: IncidentState, event: IncidentEvent, options: Printing) {
  const fresh = (event.leftovers ?? []).filter(({ key }) => !before.written.includes(mark(key)));
  const listed = hasRoom(body) ? byUrgency(fresh).slice(0, MOST_LEFTOVERS) : [];
  const written = [...before.written, ...[event, ...listed].map(({ key }) => mark(key))];
  const state = { ...before, ...event.change(before), written };

  const text = withoutState(event.ticks ? withTicks(body, event.ticks) : body).trimEnd();
  const { unclosed } = prose(text);
  const room = Math.min(ENTRY_LIMIT, (BODY_LIMIT - withState(text, state).length) / 2);
  const fit = (blocks: Document) => (room < 2000 ? [] : markdownParts(blocks, room, options).slice(0, 1));
  const document = event.entry(before);
  const [entry, list] = [fit(document), fit(checklist(listed))];

  // Whatever found no room still keeps the incident open.
  const unlisted = fresh.filter(({ followUp }) => followUp).length - untickedIn(list.join(''));
  const rest = { text: t`${count(unlisted, 'more follow-up')}, listed in the run's report`, checked: false };
  const cut = entry.join('') !== markdown(document, options) && room > 100;
  const notes = [
    ...paragraph(cut ? t`There is no room here for more of this.` : []),
    ...bullets(unlisted > 0 ? [rest] : []),
  ];
  const pieces = [
    unclosed ? `${text}\n${unclosed}` : text,
    ...(before.written.length ? [] : [text && '---', introduction]),
    ...entry,
    ...list,
    markdown(notes),
  ];
  return { state, body: withState(pieces.filter(Boolean).join('\n\n'), state) };
}
