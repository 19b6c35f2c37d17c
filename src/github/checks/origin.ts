import type { Forecast } from '../../check/forecast.ts';
import { cachedOn, flatMapAsync, unique } from '../../collections.ts';
import type { Target } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { digest } from '../../text/json.ts';
import { statusOf } from '../client.ts';
import type { RepositoryCluster } from '../cluster.ts';
import { type IncidentEvent, incidentList } from '../incident/events.ts';
import { REMOVAL_LABEL } from '../repository.ts';
import { readPull } from './pull.ts';
import { findCheckRun } from './runs.ts';

// A label finds the pull requests that removed something, and their check runs say what.

const MOST_MARKS = 4000;
const MOST_PULLS = 20;
const REMEMBERED = 30 * 86_400_000;

const marksOf = (clusterUid: string, { targets, causes }: Forecast['concerns']) =>
  unique([...causes, ...targets.map(targetWords)])
    .slice(0, MOST_MARKS)
    .map((key) => digest(clusterUid, key).slice(0, 10));

/** A check run's hidden text. It is not signed, since nothing but a link depends on it. */
export const concernsNote = (clusterUid: string, concerns: Forecast['concerns']): string =>
  `<!-- unstick concerns v1 ${marksOf(clusterUid, concerns).join(' ')} -->`;

const mergedRemovals = cachedOn(async ({ repository, policy }: RepositoryCluster) => {
  const { github, where } = repository;
  const since = new Date(Date.now() - REMEMBERED).toISOString();
  const query = { ...where, state: 'closed', labels: REMOVAL_LABEL, sort: 'updated', since, per_page: 100 } as const;
  const { data } = await github.rest.issues.listForRepo(query);
  const merged = data.filter(({ pull_request }) => (pull_request?.merged_at ?? '') > since).slice(0, MOST_PULLS);
  return flatMapAsync(merged, async ({ number }) => {
    const run = await findCheckRun(repository, await readPull(repository, number), policy.cluster);
    return run ? [{ number, marks: new Set(run.output.text?.split(' ')) }] : [];
  });
});

/** Adds a link to the merged pull requests that removed one of the targets, or the controller behind a cause. */
export async function withOrigin(
  opened: RepositoryCluster,
  event: IncidentEvent,
  targets: Target[],
  causes: { key: string }[],
): Promise<IncidentEvent> {
  if (!opened.policy.paths) return event;
  const removals = await mergedRemovals(opened).catch((error: unknown) => {
    // An incident matters more than its link, and a token may lack the permission to read checks.
    if (statusOf(error) === undefined) throw error;
    return [];
  });
  const wanted = marksOf(opened.cluster.uid, { targets, causes: causes.map(({ key }) => key) });
  const numbers = removals.filter(({ marks }) => wanted.some((mark) => marks.has(mark))).map(({ number }) => number);
  const link = incidentList('It follows a removal that was merged', numbers);
  return { ...event, entry: (before) => [...event.entry(before), ...link] };
}
