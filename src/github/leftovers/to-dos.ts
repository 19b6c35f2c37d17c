import { groupBy, memoize, unique } from '../../collections.ts';
import { Volumes } from '../../kube/builtins.ts';
import { typeName } from '../../kube/objects.ts';
import { createReader } from '../../kube/reader/reader.ts';
import { leftoverKeyOf, sightingsIn } from '../../leftovers/sighting.ts';
import { isSettled, track } from '../../leftovers/survey.ts';
import { listRecords } from '../../records/records.ts';
import type { Attempt, RunRecord } from '../../records/types.ts';
import { inline, issue, moment, paragraph, title } from '../../render/document.ts';
import { outcomeTitle, targetOutcomeList } from '../../render/run.ts';
import type { Target } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { list, t } from '../../text/text.ts';
import type { PlanRequest, RepositoryCluster } from '../cluster.ts';
import { hasEvent } from '../incident/body.ts';
import { boxAskingFor, boxesIn, isOverflowBox } from '../incident/boxes.ts';
import type { IncidentEvent } from '../incident/events.ts';
import type { Incident } from '../incident/state.ts';
import { amendIncident, readIncident } from '../incident/store.ts';
import type { PostedPlan } from '../plans/store.ts';
import { incidentIndex, toDoRunKey } from './incidents.ts';
import { reconcileOpen } from './reconcile.ts';

/** The incidents whose to-dos a plan carries out, and whether it does nothing else. */
export async function toDosIn({ cluster }: RepositoryCluster, targets: Target[], all: Incident[]) {
  const incidents = all.filter(({ state }) => state.cluster.uid === cluster.uid);
  const keys = new Set(targets.map(leftoverKeyOf));
  // Most plans are no to-do, and should not wait for the records.
  const mayHave = ({ state, body }: Incident, key: string) => hasEvent(state, { key }) || isOverflowBox(body);
  const isPossible = [...keys].some((key) => key && incidents.some((incident) => mayHave(incident, key)));
  if (!isPossible) return { incidents: [], isAll: false };

  const { records } = await listRecords(cluster);
  const sightings = records.flatMap(sightingsIn).filter(({ leftover }) => keys.has(leftover.key));
  const tracked = sightings.length ? await track(await createReader(cluster), sightings) : [];
  const byKey = groupBy(tracked, ({ origin }) => origin.leftover.key);
  const index = incidentIndex(incidents);
  const emptyBoxes = memoize(({ body }: Incident) => boxesIn(body).empty);

  /** Undefined for a target that is no leftover, such as a later object of the same name. */
  function incidentsOf(target: Target): Incident[] | undefined {
    const known = byKey.get(leftoverKeyOf(target) ?? '');
    if (known) return known.find((one) => one.check && !isSettled(one))?.sightings.flatMap(index.ofSighting);
    // A deletion that finished by itself has boxes and no record. So, in effect, has one whose record is unreadable.
    const asking = incidents.filter((one) => one.open && emptyBoxes(one).some(boxAskingFor(target)));
    return asking.length ? asking : undefined;
  }
  const found = targets.map(incidentsOf);
  const numbers = unique(found.flatMap((some) => some ?? []).map(({ number }) => number));
  return { incidents: numbers.sort((a, b) => a - b), isAll: numbers.length > 0 && found.every(Boolean) };
}

/** Notes a run in the incidents whose to-dos it carried out. Their stage stays: it is that of their own deletion. */
export async function noteToDoRun(request: PlanRequest, record: RunRecord, attempt: Attempt): Promise<void> {
  const { repository, plan } = request;
  const amended: Incident[] = [];
  for (const number of plan.toDosOf ?? []) {
    const incident = await readIncident(repository, number);
    if (!incident) continue;
    await amendIncident(request, number, toDoEvent(incident, plan, record, attempt));
    amended.push((await readIncident(repository, number)) ?? incident);
  }
  await reconcileOpen(request, amended);
}

function toDoEvent({ state }: Incident, plan: PostedPlan, record: RunRecord, attempt: Attempt): IncidentEvent {
  const own = plan.ticket.targets.filter((target) => hasEvent(state, { key: leftoverKeyOf(target) ?? '' }));
  const ownWords = new Set(own.map(targetWords));
  const outcomes = attempt.targets.filter(({ words }) => ownWords.has(words));
  const diskOfTarget = (target: Target) =>
    attempt.leftovers.filter(({ details }) => isVolume(target) && details?.volume === target.name);
  // A volume's box is never ticked without one for its disk. If this run did not see it go, the check adds that.
  const done = own
    .filter((target) => outcomes.some(({ words, outcome }) => words === targetWords(target) && outcome === 'gone'))
    .filter((target) => !isVolume(target) || diskOfTarget(target).length);
  return {
    key: toDoRunKey(attempt),
    entry: () => [
      ...title(t`${moment(attempt.startedAt)} · To-do · ${outcomeTitle(attempt)}`),
      ...paragraph(
        inline`${list(attempt.approvedBy, 10)} approved plan ${record.id} in ${issue(plan.thread.number)}, to clear what this deletion left behind.`,
      ),
      ...paragraph(attempt.error),
      ...targetOutcomeList({ ...attempt, targets: outcomes }),
    ],
    leftovers: own.flatMap(diskOfTarget),
    ticks: (line) => done.some((target) => boxAskingFor(target)(line)),
    change: () => ({}),
  };
}

const isVolume = (target: Target) => target.kind === 'object' && target.type === typeName(Volumes);
