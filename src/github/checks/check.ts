import { setTimeout as sleep } from 'node:timers/promises';
import { forecast } from '../../check/forecast.ts';
import { memoize, uniqueBy } from '../../collections.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { createReader } from '../../kube/reader/reader.ts';
import { flatten, Problem, t } from '../../text/text.ts';
import { isForbidden, unlessMissing } from '../client.ts';
import { withCluster } from '../cluster.ts';
import type { Diff } from '../diff/compare.ts';
import { diffReader, type Pull, readPull } from '../diff/diff.ts';
import { removalsIn, removesAnything } from '../diff/removals.ts';
import { gitHubProblem, logFailure } from '../failure.ts';
import { accessOf, exclusion } from '../people.ts';
import { type ClusterPolicy, loadPolicies } from '../policy.ts';
import type { Repository } from '../repository.ts';
import { REMOVAL_LABEL } from '../repository.ts';
import type { PullEvent } from '../request.ts';
import type { Settings } from '../settings.ts';
import { type CheckRun, concernsNote, findCheckRun, writeCheckRun } from './origin.ts';
import { emptyReport, failedReport, forecastReport, withheldReport } from './view.ts';

/** A pull request was opened, or what it changes has changed. */
interface Push extends PullEvent {
  /** Its last commit at the time. */
  head: string;
}

type Outcome = Pick<CheckRun, 'report' | 'text'>;

const LONGEST = 120_000;
const TIME_TO_REPORT = 15_000;

/** Says in a check run for each cluster what merging will do there. */
export async function checkPull(push: Push): Promise<void> {
  const { repository, settings, log } = push;
  try {
    const policies = (await loadPolicies(repository, settings.config)).filter(({ paths }) => paths);
    if (policies.length) await checkClusters(push, policies);
  } catch (error) {
    // Nobody asked for this, so an App or a repository that is not set up for it hears nothing.
    const problem = isForbidden(error) ? gitHubProblem(error) : error;
    if (!(problem instanceof Problem)) throw error;
    log.info({ reason: flatten(problem.text) }, 'Not checked');
  }
}

async function checkClusters(push: Push, policies: ClusterPolicy[]): Promise<void> {
  const { repository, number } = push;
  const isCurrent = ({ state, head }: Pull) => state === 'open' && head.sha === push.head;
  const pull = await readPull(repository, number);
  if (!isCurrent(pull)) return;
  const earlier = await Promise.all(policies.map(({ cluster }) => findCheckRun(repository, pull, cluster)));
  const reader = memoize(() => diffReader(repository, pull));
  const outcomes = await Promise.all(
    policies.map((policy) => outcomeOn(push, pull, policy, async () => (await reader())(policy.paths))),
  );
  const runs = policies.flatMap(({ cluster }, at): CheckRun[] => {
    const outcome = outcomes[at] ?? (earlier[at] && { report: emptyReport });
    return outcome ? [{ ...outcome, cluster, id: earlier[at]?.id }] : [];
  });
  // GitHub lists the files of the latest push, which may by now be another.
  const latest = runs.length ? await readPull(repository, number) : pull;
  if (!isCurrent(latest) || latest.base.ref !== pull.base.ref) return;
  for (const run of runs) await writeCheckRun(repository, pull, run);
  await setLabel(
    repository,
    latest,
    runs.some(({ text }) => text),
  );
}

/** Undefined when the pull request removes nothing from this cluster. */
async function outcomeOn(
  push: Push,
  pull: Pull,
  policy: ClusterPolicy,
  readDiff: () => Promise<Diff>,
): Promise<Outcome | undefined> {
  try {
    const diff = await readDiff();
    if (!removesAnything(diff)) return undefined;
    // Whoever can push to the branch, as to a fork's, chooses what is looked up.
    for (const person of uniqueBy([pull.user, push.sender], ({ id }) => id)) {
      const { write } = await accessOf(push.repository, person);
      if (!write || (await exclusion(push.repository, person, policy.requesters)))
        return { report: withheldReport(person.login) };
    }
    return await withCluster(push, policy, ({ cluster }) =>
      Promise.race([inspect(cluster, diff, pull), timeLimit(push.settings)]),
    );
  } catch (error) {
    if (error instanceof Problem) return { report: failedReport(error.text) };
    logFailure(push.log, 'A check failed', error);
    return {
      report: failedReport(gitHubProblem(error)?.text ?? t`unstick met an error of its own, which is in its log.`),
    };
  }
}

async function inspect(cluster: Cluster, diff: Diff, { base }: Pull): Promise<Outcome> {
  const reader = await createReader(cluster);
  const { removed, undetermined } = removalsIn(diff, reader.discovery);
  const found = await forecast(reader, removed);
  const text = found.objects ? concernsNote(cluster.uid, found.concerns) : undefined;
  return { report: forecastReport(found, undetermined, cluster.name, base.ref), text };
}

/** The cluster's connections are closed then, which ends the reads. */
async function timeLimit({ deadline }: Settings): Promise<never> {
  const left = (deadline?.() ?? Infinity) - Date.now() - TIME_TO_REPORT;
  await sleep(Math.max(0, Math.min(LONGEST, left)), undefined, { ref: false });
  throw new Problem(t`The cluster took too long to read. Comment ${'/unstick'} for a forecast.`);
}

async function setLabel({ github, where }: Repository, { number, labels }: Pull, isWanted: boolean): Promise<void> {
  if (labels.some(({ name }) => name === REMOVAL_LABEL) === isWanted) return;
  const pull = { ...where, issue_number: number };
  if (isWanted) await github.rest.issues.addLabels({ ...pull, labels: [REMOVAL_LABEL] });
  else await github.rest.issues.removeLabel({ ...pull, name: REMOVAL_LABEL }).catch(unlessMissing);
}
