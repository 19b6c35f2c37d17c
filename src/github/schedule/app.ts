import type { Logger } from 'probot';
import type { AppCredentials } from '../../config/app.ts';
import { clusterConfig } from '../../config/operator.ts';
import type { Environment } from '../../environment.ts';
import type { Fleet } from '../../scan/fleet.ts';
import { stuckIn } from '../../scan/types.ts';
import { sameName } from '../../syntax/names.ts';
import { flatten, Problem } from '../../text/text.ts';
import { unlessMissing } from '../client.ts';
import { type SharedStates, updateDashboard } from '../dashboard/update.ts';
import { asProblem } from '../failure.ts';
import { appClient, configuredRepositories, notInstalled } from '../installation.ts';
import { type ClusterPolicy, loadPolicies } from '../policy.ts';
import { ownerAndRepo, type Repository, repositoryOf } from '../repository.ts';
import type { Settings } from '../settings.ts';
import { SCHEDULE_LIMIT, type Schedule, type ScheduledScan, scheduledScan, tidyUp } from './scan.ts';

export interface AppHost {
  app: AppCredentials;
  settings: Settings;
  log: Logger;
}

/**
 * The scheduled scan of a host that runs as a GitHub App, for every repository in the configuration. It reports to the
 * log, and resolves to whether it got to every cluster.
 */
export async function scanAsApp({ app, settings, log }: AppHost): Promise<boolean> {
  const endsAt = settings.deadline?.() ?? Date.now() + SCHEDULE_LIMIT;
  const states: SharedStates = new Map();
  const outcomes = await Promise.all(
    configuredRepositories(settings.config).map((name) => {
      const ownLog = log.child({ repository: name });
      return scanFor(app, name, { ...settings, deadline: () => endsAt }, ownLog, states).catch(failed(ownLog));
    }),
  );
  const ok = outcomes.every(Boolean);
  log.info({ ok }, 'The scheduled scan has ended');
  return ok;
}

async function scanFor(
  app: AppCredentials,
  name: string,
  settings: Schedule['settings'],
  log: Logger,
  states: SharedStates,
) {
  const repository = await installedRepository(app, name, settings.env);
  const policies = await loadPolicies(repository, settings.config);
  const schedule = { repository, policies, settings, log };
  // Were every repository of a cluster to get its incidents, each would be opened several times.
  const isFirst = ({ cluster }: ClusterPolicy) =>
    sameName(clusterConfig(settings.config, cluster).repositories[0] ?? '', name);
  async function tidy(policy: ClusterPolicy): Promise<boolean> {
    const { previews, resolved } = await tidyUp(schedule, policy);
    log.info({ cluster: policy.cluster, previews: previews.map(flatten), resolved }, 'Tidied up');
    return true;
  }
  const scanning = scheduledScan(schedule, policies.filter(isFirst));
  const outcomes = await Promise.all([
    scanning.then((fleet) => logScans(fleet, log)),
    ...policies
      .filter((policy) => !isFirst(policy))
      .map((policy) => tidy(policy).catch(failed(log.child({ cluster: policy.cluster })))),
  ]);
  await updateDashboard(schedule, await scanning, { states });
  return outcomes.every(Boolean);
}

async function installedRepository(app: AppCredentials, name: string, env: Environment): Promise<Repository> {
  const where = ownerAndRepo(name);
  const installation = await appClient(app, env).rest.apps.getRepoInstallation(where).catch(unlessMissing);
  if (!installation) throw new Problem(notInstalled(name));
  const github = appClient(app, env, { installationId: installation.data.id });
  return repositoryOf(github, (await github.rest.repos.get(where)).data);
}

function logScans({ clusters, unreachable }: Fleet<ScheduledScan>, log: Logger): boolean {
  for (const each of clusters) {
    const { cluster, incidents, hazards, previews, finished, notes } = each;
    const said = { previews: previews.map(flatten), finished: finished.map(flatten), notes: notes.map(flatten) };
    log.info({ cluster: cluster.name, stuck: stuckIn(each).length, ...incidents, ...said }, 'Scanned');
    for (const { key, summary } of hazards)
      log.warn({ cluster: cluster.name, key, summary: flatten(summary) }, 'Hazard');
  }
  for (const { name, reason } of unreachable) log.error({ cluster: name, reason: flatten(reason) }, 'Not scanned');
  return !unreachable.length;
}

const failed = (log: Logger) => (error: unknown) => {
  log.error({ reason: flatten(asProblem(error, log).text) }, 'Not scanned');
  return false;
};
