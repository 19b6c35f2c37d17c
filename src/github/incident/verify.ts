import type { Plan } from '../../model/plan.ts';
import type { Attempt } from '../../model/record.ts';
import { type Target, targetWords } from '../../model/target.ts';
import type { MarkdownOptions } from '../../render/markdown-inline.ts';
import type { Cluster } from '../../workflow/cluster.ts';
import { proposeAgain } from '../../workflow/propose.ts';
import type { Repository } from '../repository.ts';
import { noteGone } from './events.ts';
import { type Incident, MOST_TARGETS } from './state.ts';
import { amendIncident } from './store.ts';

const isOver = ({ targets }: Plan) =>
  targets.every(({ state, unverified }) => /^(gone|replaced|unlocked)$/.test(state) && !unverified.length);

/** Whether a run has ended the incident, which may have more targets than the run had. */
export async function isResolvedBy(cluster: Cluster, { state }: Incident, attempt: Attempt): Promise<boolean> {
  if (attempt.outcome !== 'done' || (state.partial && attempt.targets.length <= MOST_TARGETS)) return false;
  const verified = new Set(attempt.targets.map(({ words }) => words));
  const others = state.targets.filter((target) => !verified.has(targetWords(target)));
  return !others.length || isOver(await proposeAgain(cluster, others));
}

/**
 * Looks at an incident's targets again, and resolves it if they have gone since. `all` is a plan's list of targets,
 * for an incident that could not hold them all.
 */
export async function recheck(
  repository: Repository,
  cluster: Cluster,
  { number, state }: Incident,
  options: MarkdownOptions,
  all: Target[] = [],
): Promise<{ fresh: Plan; resolved: boolean }> {
  const complete = !state.partial || all.length > MOST_TARGETS;
  const fresh = await proposeAgain(cluster, state.partial && complete ? all : state.targets);
  const resolved = complete && isOver(fresh);
  if (resolved && state.stage !== 'resolved') await amendIncident(repository, number, noteGone(fresh), options);
  return { fresh, resolved };
}
