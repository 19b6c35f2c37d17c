import { isVerified, type Plan } from '../../engine/plan/types.ts';
import type { Attempt, RunRecord } from '../../records/types.ts';
import type { Target } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { proposeAgain } from '../../targets/propose.ts';
import type { RepositoryCluster } from '../cluster.ts';
import { linkIncident } from '../leftovers/incidents.ts';
import { accessOf } from '../people.ts';
import type { Repository } from '../repository.ts';
import { noteGone, noteRun } from './events.ts';
import { type Incident, MOST_TARGETS } from './state.ts';
import { amendIncident, readIncident } from './store.ts';

/** Writes runs for some targets into their incident. */
export async function noteRuns(
  opened: RepositoryCluster,
  number: number | undefined,
  targets: Target[],
  runs: { record: RunRecord; attempt: Attempt }[],
) {
  for (const { record, attempt } of runs) {
    const incident = await readIncident(opened.repository, number);
    if (incident?.state.cluster.uid !== opened.cluster.uid) return;
    const resolved = await isResolvedBy(opened, incident, attempt, targets);
    await amendIncident(opened, incident.number, noteRun(record, attempt, resolved));
    await linkIncident(opened, record, incident);
  }
}

const isAllGone = ({ targets }: Plan) => targets.every(isVerified);

/** An issue's author can edit its targets. Looking those up for a stranger would tell them what the cluster holds. */
export const isTrusted = async (repository: Repository, { author }: Incident) =>
  !author || (await accessOf(repository, author)).write;

function besides({ state }: Incident, targets: Target[]): Target[] {
  const known = new Set(targets.map(targetWords));
  return state.targets.filter((target) => !known.has(targetWords(target)));
}

/** Whether a run has ended the incident, which may have more targets than the run's plan. */
async function isResolvedBy(
  { repository, cluster }: RepositoryCluster,
  incident: Incident,
  { outcome }: Attempt,
  planned: Target[],
): Promise<boolean> {
  if (outcome !== 'done' || (incident.state.partial && planned.length <= MOST_TARGETS)) return false;
  const others = besides(incident, planned);
  return !others.length || ((await isTrusted(repository, incident)) && isAllGone(await proposeAgain(cluster, others)));
}

/**
 * Looks at an incident's targets again, and resolves it if they have gone since. `signed` are those of its latest
 * plan, which come before its own list: that is unsigned, and may be cut short.
 */
export async function recheck(opened: RepositoryCluster, incident: Incident, signed: Target[] = []) {
  const { repository, cluster } = opened;
  const { number, state } = incident;
  const listed = !state.partial && (await isTrusted(repository, incident));
  const targets = [...signed, ...(listed ? besides(incident, signed) : [])];
  if (!targets.length || state.cluster.uid !== cluster.uid) return { resolved: false };
  const fresh = await proposeAgain(cluster, targets);
  const complete = !besides(incident, targets).length && (!state.partial || targets.length > MOST_TARGETS);
  const resolved = complete && isAllGone(fresh);
  if (resolved && state.stage !== 'resolved') await amendIncident(opened, number, noteGone(fresh));
  return { fresh, resolved };
}
