import type { Cluster } from '../../kube/api/cluster.ts';
import { listAll, surveyAll } from '../../leftovers/list.ts';
import { byClusterName, noAim } from '../../render/choices.ts';
import { askCluster, type Fleet } from '../../scan/fleet.ts';
import { scan } from '../../scan/scan.ts';
import { digest } from '../../text/json.ts';
import { statusOf } from '../client.ts';
import { openerFor } from '../cluster.ts';
import { logFailure } from '../failure.ts';
import type { ClusterPolicy } from '../policy.ts';
import { timeLeft } from '../runs/comment.ts';
import { READ_LIMIT, type Schedule, type ScheduledScan } from '../schedule/scan.ts';
import { writeDashboard } from './issue.ts';
import { type ClusterState, dashboardView, fingerprint, hasFindings } from './view.ts';

/** What the repositories of one scheduled scan have read, so that fifty of them do not read one cluster fifty times. */
export type SharedStates = Map<string, Promise<ClusterState>>;

interface Options {
  /** The milliseconds that each further look at a cluster may take. */
  limit?: number;
  states?: SharedStates;
}

/**
 * Brings a repository's dashboard up to date, and gives its number. `scanned` is what this schedule has seen already.
 * A failure fails no scan.
 */
export async function updateDashboard(schedule: Schedule, scanned: Fleet<ScheduledScan>, options: Options = {}) {
  const { limit = READ_LIMIT, states: shared } = options;
  const { repository, policies, settings, log } = schedule;

  async function stateOf(policy: ClusterPolicy): Promise<ClusterState> {
    const name = policy.cluster;
    if (scanned.unreachable.some((one) => one.name === name)) return { name };
    // The repository that scanned the cluster may have changed it since the others looked.
    if (scanned.clusters.some(({ cluster }) => cluster.name === name)) return read(policy);
    const key = digest(name, policy.rules);
    const state = shared?.get(key) ?? read(policy);
    shared?.set(key, state);
    return state;
  }

  async function read(policy: ClusterPolicy): Promise<ClusterState> {
    const name = policy.cluster;
    const ask = <T>(question: (cluster: Cluster) => Promise<T>) =>
      askCluster(openerFor(settings, policy), question, Math.min(limit, timeLeft(settings)), settings.signal).catch(
        (error) => void logFailure(log, `Could not read ${name} for the dashboard`, error),
      );
    // What the schedule has finished since is no longer stuck.
    const known = scanned.clusters.find(({ cluster, finished }) => cluster.name === name && !finished.length);
    const [found, survey] = await Promise.all([known ?? ask(scan), ask(surveyAll)]);
    return { name, scan: found, leftovers: survey && listAll(survey) };
  }

  const isSecondName = ({ cluster }: ClusterPolicy) =>
    scanned.duplicates.some(
      ({ name, sameAs }) => name === cluster && policies.some((one) => one.cluster === sameAs && one.dashboard),
    );
  const states = await Promise.all(policies.filter((one) => one.dashboard && !isSecondName(one)).map(stateOf));
  if (settings.signal?.aborted || timeLeft(settings) <= 0) return undefined;
  const content = {
    fingerprint: fingerprint(states),
    document: dashboardView(states, policies.length > 1 ? byClusterName : noAim),
    isWorthAnIssue: states.some(hasFindings),
  };
  return writeDashboard(repository, states.length ? content : undefined).catch((error) => {
    // The repository has its issues turned off.
    if (statusOf(error) !== 410) logFailure(log, 'Could not update the dashboard', error);
    return undefined;
  });
}
