import { setTimeout as sleep } from 'node:timers/promises';
import { inWorkspace } from '../../check/build/programs.ts';
import { forecast } from '../../check/forecast.ts';
import { removalsBy } from '../../check/removals.ts';
import type { Change, Workspace } from '../../check/types.ts';
import { memoize, uniqueBy } from '../../collections.ts';
import type { Person } from '../../engine/approval/types.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { createReader } from '../../kube/reader/reader.ts';
import { checkReport, type Report } from '../../render/check.ts';
import { alert, paragraph, section } from '../../render/document.ts';
import { sameName } from '../../syntax/names.ts';
import { flatten, Problem, type Text, t } from '../../text/text.ts';
import { isForbidden, unlessMissing } from '../client.ts';
import { withCluster } from '../cluster.ts';
import { gitHubProblem, logFailure } from '../failure.ts';
import { accessOf, exclusion } from '../people.ts';
import { type ClusterPolicy, loadPolicies } from '../policy.ts';
import { REMOVAL_LABEL, type Repository } from '../repository.ts';
import type { PullEvent } from '../request.ts';
import type { Settings } from '../settings.ts';
import { type Finding, withAcceptance } from './accept.ts';
import { concernsNote } from './origin.ts';
import { changeOf, type Pull, readPull } from './pull.ts';
import { findCheckRun, writeCheckRun } from './runs.ts';

/** A pull request was opened or pushed to, its base has changed, or somebody wants it checked again. */
interface Push extends PullEvent {
  /** Its last commit at the time. */
  head: string;
  /** The sender has not chosen what is in it. */
  isRerun?: boolean;
}

const LONGEST = 300_000;
const TIME_TO_REPORT = 15_000;
/** Requests of this hour that checks leave to commands. An approval and its run take about 30. */
const RESERVE = 200;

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
  const { repository, number, settings } = push;
  const isCurrent = ({ state, head }: Pull) => state === 'open' && head.sha === push.head;
  const pull = await readPull(repository, number);
  if (!isCurrent(pull)) return;
  if (pull.requestsLeft < RESERVE) {
    const report = failedReport(t`GitHub allows few more requests in this hour, and those are kept for commands.`);
    // Even to say so takes requests. A required check that is missing blocks a merge too.
    for (const policy of pull.requestsLeft < RESERVE / 2 ? [] : policies) {
      await writeCheckRun(repository, pull, withAcceptance(push, pull, { policy, report }, undefined));
    }
    return;
  }
  const earlier = await Promise.all(policies.map(({ cluster }) => findCheckRun(repository, pull, cluster)));
  const findings = await inWorkspace(settings.env, (workspace) => {
    const change = memoize(() => changeOf(repository, pull, workspace));
    const hasAccess = memoize(
      async (person: Person) => (await accessOf(repository, person)).write,
      ({ id }) => id,
    );
    return Promise.all(policies.map((policy) => findingOn({ push, pull, policy, workspace, change, hasAccess })));
  });
  const latest = await readPull(repository, number);
  if (!isCurrent(latest) || latest.base.ref !== pull.base.ref) return;
  for (const [at, finding] of findings.entries()) {
    await writeCheckRun(repository, pull, withAcceptance(push, pull, finding, earlier[at]));
  }
  await setLabel(
    repository,
    latest,
    findings.some(({ concerns }) => concerns),
  );
}

interface Inquiry {
  push: Push;
  pull: Pull;
  policy: ClusterPolicy;
  workspace: Workspace;
  change(): Promise<Change>;
  hasAccess(person: Person): Promise<boolean>;
}

async function findingOn(inquiry: Inquiry): Promise<Finding> {
  const { push, pull, policy, hasAccess } = inquiry;
  try {
    // Whoever can push to the branch, as to a fork's, chooses what is looked up.
    for (const person of uniqueBy([pull.user, push.sender], ({ id }) => id)) {
      if (policy.check.bots.some((bot) => sameName(bot, person.login))) continue;
      if (!(await hasAccess(person)) || (await exclusion(push.repository, person, policy.requesters))) {
        return { policy, report: withheldReport(person.login) };
      }
    }
    return await withCluster(push, policy, ({ cluster }) =>
      Promise.race([inspect(inquiry, cluster), timeLimit(push.settings, inquiry.workspace)]),
    );
  } catch (error) {
    if (error instanceof Problem) return { policy, report: failedReport(error.text) };
    logFailure(push.log, 'A check failed', error);
    const reason = gitHubProblem(error)?.text ?? t`unstick met an error of its own, which is in its log.`;
    return { policy, report: failedReport(reason) };
  }
}

async function inspect({ policy, workspace, change }: Inquiry, cluster: Cluster): Promise<Finding> {
  const [reader, sides] = await Promise.all([createReader(cluster), change()]);
  const found = await forecast(reader, await removalsBy(reader, sides, { paths: policy.paths }, workspace));
  const report = checkReport(found);
  if (!found.impact.objects.length) return { policy, report, stakes: found.stakes };
  const next = t`Comment ${`/unstick --cluster ${cluster.name}`} here to finish whatever is left.`;
  return {
    policy,
    report: { ...report, details: [...(report.details ?? []), ...section('After the merge', paragraph(next))] },
    stakes: found.stakes,
    concerns: concernsNote(cluster.uid, found.concerns),
  };
}

/** The cluster's connections are closed then, which ends the reads. */
async function timeLimit({ deadline }: Settings, { signal }: Workspace): Promise<never> {
  const left = (deadline?.() ?? Infinity) - Date.now() - TIME_TO_REPORT;
  await sleep(Math.max(0, Math.min(LONGEST, left)), undefined, { ref: false, signal });
  throw new Problem(t`Rendering and reading the cluster took too long. Run ${'unstick check'} in a checkout.`);
}

/** Made without a look at the cluster or the files. */
const withheldReport = (login: string): Report => ({
  isClear: false,
  title: t`The cluster was not checked`,
  summary: paragraph(
    t`A forecast shows cluster internals, and ${login} may not ask for one. Someone who may can comment ${'/unstick'} here.${login.endsWith('[bot]') ? t` To let a bot ask, list it under ${'check.bots'} in the policy.` : []}`,
  ),
});

const failedReport = (reason: Text): Report => ({
  isClear: false,
  title: t`unstick could not tell what merging will do`,
  summary: [...alert('warning', [reason]), ...paragraph(t`Re-run the check, or push again.`)],
});

async function setLabel({ github, where }: Repository, { number, labels }: Pull, isWanted: boolean): Promise<void> {
  if (labels.some(({ name }) => name === REMOVAL_LABEL) === isWanted) return;
  const pull = { ...where, issue_number: number };
  if (isWanted) await github.rest.issues.addLabels({ ...pull, labels: [REMOVAL_LABEL] });
  else await github.rest.issues.removeLabel({ ...pull, name: REMOVAL_LABEL }).catch(unlessMissing);
}
