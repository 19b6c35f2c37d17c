import { groupBy, unique } from '../../data/collections.ts';
import type { Tracked } from '../../leftovers/track.ts';
import type { Person } from '../../model/approval.ts';
import { isTicked } from '../../model/sighting.ts';
import { expected, Problem } from '../../text/problem.ts';
import { type Survey, surveyLeftovers } from '../../workflow/leftovers.ts';
import { addTicks, saveTicks } from '../../workflow/ticks.ts';
import type { RepositoryCluster } from '../cluster.ts';
import { boxesIn, untickedIn } from '../incident/boxes.ts';
import type { Incident } from '../incident/state.ts';
import { amendIncident, readIncident } from '../incident/store.ts';
import { isTrusted } from '../incident/verify.ts';
import { boxesOf, noteCheck } from './check-event.ts';
import { linkIncident, tellersAmong } from './tellers.ts';

/** Checks a cluster's leftovers, and brings them and the boxes of these incidents into step. */
export async function reconcile(opened: RepositoryCluster, survey: Survey, all: Incident[], editor?: Person) {
  const incidents = all.filter(({ state }) => state.cluster.uid === opened.cluster.uid);
  const tellers = tellersAmong(incidents);
  const records = unique(survey.tracked.flatMap(({ sightings }) => sightings.map(({ record }) => record)));
  await Promise.all(records.flatMap((record) => tellers.ofRun(record).map((one) => linkIncident(opened, record, one))));

  const pairs = survey.tracked.flatMap((one) =>
    unique(one.sightings.flatMap(tellers.ofSighting)).map((incident) => ({ incident, one })),
  );
  const told = [...groupBy(pairs, ({ incident }) => incident)].map(([incident, own]) => ({
    incident,
    own: own.map(({ one }) => one),
  }));
  await Promise.all(
    told.map(({ incident, own }) => {
      const isNews = (one: Tracked) =>
        one.sightings.some((each) => !isTicked(each, one.kind) && tellers.ofSighting(each).includes(incident));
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
