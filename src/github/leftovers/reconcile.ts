import type { Logger } from 'probot';
import { groupBy, unique, uniqueBy } from '../../collections.ts';
import type { Person } from '../../engine/approval/types.ts';
import { isTicked } from '../../leftovers/sighting.ts';
import {
  addTicks,
  isOpen,
  type Survey,
  saveTicks,
  surveyLeftovers,
  type Tracked,
  toDoOf,
} from '../../leftovers/survey.ts';
import type { Leftover } from '../../leftovers/types.ts';
import { moment, paragraph } from '../../render/document.ts';
import { expected, flatten, list, Problem, type Text, t, words } from '../../text/text.ts';
import { type RepositoryCluster, withCluster } from '../cluster.ts';
import { logFailure } from '../failure.ts';
import { hasEvent } from '../incident/body.ts';
import { type BoxTest, boxesIn, boxOf, isOverflowBox, untickedIn } from '../incident/boxes.ts';
import type { IncidentEvent } from '../incident/events.ts';
import { isTrusted } from '../incident/runs.ts';
import type { Incident } from '../incident/state.ts';
import { amendIncident, closeIfTicked, readIncident } from '../incident/store.ts';
import { accessOf } from '../people.ts';
import { loadPolicies } from '../policy.ts';
import type { IssueJson, Repository } from '../repository.ts';
import type { Settings } from '../settings.ts';
import { incidentIndex, linkIncident } from './incidents.ts';

/** Checks a cluster's leftovers, and brings them and the boxes of these incidents into step. */
export async function reconcile(opened: RepositoryCluster, survey: Survey, all: Incident[], editor?: Person) {
  const incidents = all.filter(({ state }) => state.cluster.uid === opened.cluster.uid);
  const index = incidentIndex(incidents);
  const records = unique(survey.tracked.flatMap(({ sightings }) => sightings.map(({ record }) => record)));
  await Promise.all(records.flatMap((record) => index.ofRun(record).map((one) => linkIncident(opened, record, one))));

  const pairs = survey.tracked.flatMap((one) =>
    unique(one.sightings.flatMap(index.ofSighting)).map((incident) => ({ incident, one })),
  );
  const told = [...groupBy(pairs, ({ incident }) => incident)].map(([incident, own]) => ({
    incident,
    own: own.map(({ one }) => one),
  }));
  await Promise.all(
    told.map(({ incident, own }) => {
      const isNews = (one: Tracked) =>
        one.sightings.some((each) => !isTicked(each, one.kind) && index.ofSighting(each).includes(incident));
      return takeTicks(opened, incident, own.filter(isNews), editor);
    }),
  );

  const closed: number[] = [];
  // GitHub limits writes that come at once.
  for (const { incident, own } of told) {
    const event = incident.open && noteCheck(incident, own, new Date().toISOString(), !survey.unreadable.length);
    if (!event) continue;
    await amendIncident(opened, incident.number, event);
    if (!(await readIncident(opened.repository, incident.number))?.open) closed.push(incident.number);
  }
  return closed;
}

/** A person's tick counts for what is outside the cluster. What is in it speaks for itself. */
async function takeTicks(opened: RepositoryCluster, incident: Incident, own: Tracked[], editor?: Person) {
  const outside = own.filter(({ check }) => !check);
  if (!outside.length) return;
  const { ticked } = boxesIn(incident.body);
  const done = outside.filter((one) => ticked.some(boxesOf(one)));
  if (!done.length || !(editor || (await isTrusted(opened.repository, incident)))) return;
  const ticks = addTicks(opened.cluster, done, editor?.login ?? `#${incident.number}`);
  // The box stays ticked, so what cannot be saved now is taken again by the next check.
  if (!opened.policy.readOnly) await saveTicks(opened.cluster, ticks).catch(expected);
}

/** For whatever looks at a cluster anyway. It reads no record unless an open incident has an empty box. */
export async function reconcileOpen(opened: RepositoryCluster, incidents: Incident[]): Promise<number[]> {
  const waiting = incidents.filter(
    ({ open, state, body }) => open && state.cluster.uid === opened.cluster.uid && untickedIn(body),
  );
  // Records that cannot be read tick nothing, and hold up nothing else.
  const survey = waiting.length ? await surveyLeftovers(opened.cluster).catch(expected) : undefined;
  return !survey || survey instanceof Problem ? [] : reconcile(opened, survey, waiting);
}

/** A disk's box is not the box of the volume that it came from. */
function toDosOf(one: Tracked): Leftover[] {
  return [toDoOf(one), ...one.sightings.filter(({ kind }) => kind === one.kind).map(({ leftover }) => leftover)];
}

function boxesOf(one: Tracked): BoxTest {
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

interface Edit {
  settings: Settings;
  log: Logger;
  repository: Repository;
  issue: IssueJson;
  sender: Person;
}

/**
 * Somebody has edited an incident. A new tick goes into the cluster's records, and a volume that has gone gets the box
 * for its disk before the incident can close.
 */
export async function afterEdit(edit: Edit, previousBody: string): Promise<void> {
  const { repository, issue, log } = edit;
  if (untickedIn(issue.body ?? '') < untickedIn(previousBody)) {
    // An incident can be closed while its cluster is down. The next check takes the ticks then.
    await reconcileEdited(edit).catch((error) => logFailure(log, 'Could not check the leftovers', error));
  }
  await closeIfTicked(repository, issue, previousBody);
}

async function reconcileEdited(edit: Edit): Promise<void> {
  const { repository, settings, issue, sender } = edit;
  if (!(await accessOf(repository, sender)).write) return;
  const [incident, policies] = await Promise.all([
    readIncident(repository, issue.number),
    loadPolicies(repository, settings.config),
  ]);
  const policy = policies.find(({ cluster }) => cluster === incident?.state.cluster.name);
  if (!incident || !policy) return;
  await withCluster(edit, policy, async (opened) =>
    reconcile(opened, await surveyLeftovers(opened.cluster), [incident], sender),
  );
}
