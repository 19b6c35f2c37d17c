import type { Cluster } from '../../cluster/cluster.ts';
import type { Target } from '../../commands/target.ts';
import { targetWords } from '../../commands/words.ts';
import { isVerified, type Plan } from '../../model/plan.ts';
import type { Attempt } from '../../model/record.ts';
import type { MarkdownOptions } from '../../render/markdown-inline.ts';
import { proposeAgain } from '../../workflow/propose.ts';
import { accessOf } from '../people.ts';
import type { Repository } from '../repository.ts';
import { noteGone } from './events.ts';
import { type Incident, MOST_TARGETS } from './state.ts';
import { amendIncident } from './store.ts';

const isOver = ({ targets }: Plan) => targets.every(isVerified);

/** An issue's author can edit its targets. Looking those up for a stranger would tell them what the cluster holds. */
const isTrusted = async (repository: Repository, { author }: Incident) =>
  !author || (await accessOf(repository, author)).write;

function besides({ state }: Incident, words: string[]): Target[] {
  const known = new Set(words);
  return state.targets.filter((target) => !known.has(targetWords(target)));
}

/** Whether a run has ended the incident, which may have more targets than the run's plan. */
export async function isResolvedBy(
  repository: Repository,
  cluster: Cluster,
  incident: Incident,
  { outcome }: Attempt,
  planned: Target[],
): Promise<boolean> {
  if (incident.state.cluster.uid !== cluster.uid) return false;
  if (outcome !== 'done' || (incident.state.partial && planned.length <= MOST_TARGETS)) return false;
  const others = besides(incident, planned.map(targetWords));
  return !others.length || ((await isTrusted(repository, incident)) && isOver(await proposeAgain(cluster, others)));
}

/**
 * Looks at an incident's targets again, and resolves it if they have gone since. `signed` are those of its latest
 * plan, which come before its own list: that is unsigned, and may be cut short.
 */
export async function recheck(
  repository: Repository,
  cluster: Cluster,
  incident: Incident,
  options: MarkdownOptions,
  signed: Target[] = [],
): Promise<{ fresh?: Plan; resolved: boolean }> {
  const { number, state } = incident;
  const listed = !state.partial && (await isTrusted(repository, incident));
  const targets = [...signed, ...(listed ? besides(incident, signed.map(targetWords)) : [])];
  if (!targets.length || state.cluster.uid !== cluster.uid) return { resolved: false };
  const fresh = await proposeAgain(cluster, targets);
  const complete =
    !besides(incident, targets.map(targetWords)).length && (!state.partial || targets.length > MOST_TARGETS);
  const resolved = complete && isOver(fresh);
  if (resolved && state.stage !== 'resolved') await amendIncident(repository, number, noteGone(fresh), options);
  return { fresh, resolved };
}
