import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../kube/api/cluster.ts';
import { askCluster } from '../../scan/fleet.ts';
import { scan } from '../../scan/scan.ts';
import type { Scan } from '../../scan/types.ts';
import { targetsIn } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { expected, Problem, t } from '../../text/text.ts';
import { withOrigin } from '../checks/origin.ts';
import { openerFor, type RepositoryCluster } from '../cluster.ts';
import { reconcileOpen } from '../leftovers/reconcile.ts';
import type { ClusterPolicy } from '../policy.ts';
import type { Repository } from '../repository.ts';
import type { Settings } from '../settings.ts';
import { noteFinding } from './events.ts';
import { noteRestores, restoresInTerminals } from './restores.ts';
import { recheck } from './runs.ts';
import { type Incident, isAbout } from './state.ts';
import { amendIncident, listIncidents, openIncident, recentIncidents } from './store.ts';

/** Well inside GitHub's limit on creating content. The next scan opens the rest. */
const MOST_OPENED = 20;
const PAUSE = 1000;

const unresolved = (incidents: Incident[], uid: string) =>
  incidents.filter(({ state }) => state.cluster.uid === uid && state.stage !== 'resolved');

/** A repository, and the settings with which its clusters are opened. */
interface Scanning {
  repository: Repository;
  settings: Pick<Settings, 'config' | 'env' | 'signal'>;
}

/**
 * Scans a cluster, and resolves the open incidents whose targets have gone. Each of the two has `limit` milliseconds,
 * so a cluster that stops answering after the scan does not lose it. It also notes the restores made in terminals.
 */
export async function scanAndResolve(scanning: Scanning, policy: ClusterPolicy, limit?: number) {
  const { repository, settings } = scanning;
  const read = (cluster: Cluster) => Promise.all([scan(cluster), restoresInTerminals(cluster)]);
  const [[found, restores], incidents] = await Promise.all([
    askCluster(openerFor(settings, policy), read, limit, settings.signal),
    listIncidents(repository, 'open'),
  ]);
  const stuck = found.findings.flatMap(targetsIn);
  const candidates = incidents.filter(
    (incident) => incident.state.cluster.uid === found.cluster.uid && !isAbout(incident, found.cluster.uid, stuck),
  );
  const { resolved, failure } = await resolveGone(scanning, policy, candidates, limit);
  if (failure) found.notes.push(t`Not every open incident was looked at again. ${failure.text}`);
  if (restores.length)
    await noteRestores({ repository, policy }, found.cluster.uid, await recentIncidents(repository), restores);
  return { ...found, resolved };
}

/** Resolves those of the incidents whose targets are verified gone. With a `failure`, it did not get to them all. */
export async function resolveGone(
  { repository, settings }: Scanning,
  policy: ClusterPolicy,
  incidents: Incident[],
  limit?: number,
) {
  const resolved: number[] = [];
  async function resolve(cluster: Cluster): Promise<undefined> {
    const opened = { repository, cluster, policy };
    for (const incident of unresolved(incidents, cluster.uid)) {
      // One incident whose target cannot be looked up stays open, and holds up no other.
      const outcome = await recheck(opened, incident).catch(expected);
      if (!(outcome instanceof Problem) && outcome.resolved) resolved.push(incident.number);
    }
    await reconcileOpen(opened, incidents);
  }
  if (!incidents.length) return { resolved };
  const failure = await askCluster(openerFor(settings, policy), resolve, limit, settings.signal).catch(expected);
  return { resolved, failure };
}

/** Gives each root cause an incident: the open one that has the cause or all of its targets, or else a new one. */
export async function openForFindings(opened: RepositoryCluster, found: Scan) {
  const { repository, cluster } = opened;
  const open = unresolved(await listIncidents(repository, 'open'), cluster.uid);
  const result = { opened: [] as number[], known: [] as number[], deferred: 0 };
  for (const finding of found.findings.filter(({ targets }) => targets.length)) {
    const targets = targetsIn(finding);
    const hasCause = ({ state }: Incident) => state.causes.some(({ key }) => key === finding.cause.key);
    const hasTargets = ({ state }: Incident) => {
      const held = new Set(state.targets.map(targetWords));
      return targets.every((target) => held.has(targetWords(target)));
    };
    const isSame = (incident: Incident) =>
      unresolved([incident], cluster.uid).length > 0 && (hasCause(incident) || hasTargets(incident));
    const event = await withOrigin(opened, noteFinding(found, finding), targets, [finding.cause]);
    const same = open.find(hasTargets) ?? open.findLast(isSame);
    if (same) {
      const covered = new Set(open.filter(hasCause).flatMap(({ state }) => state.targets.map(targetWords)));
      const isNews =
        !hasCause(same) || (!same.state.partial && targets.some((each) => !covered.has(targetWords(each))));
      if (isNews) await amendIncident(opened, same.number, event);
      if (![...result.opened, ...result.known].includes(same.number)) result.known.push(same.number);
    } else if (result.opened.length < MOST_OPENED) {
      if (result.opened.length) await sleep(PAUSE);
      const incident = await openIncident(opened, { targets, event }, isSame);
      open.unshift(incident);
      result.opened.push(incident.number);
    } else result.deferred++;
  }
  return result;
}
