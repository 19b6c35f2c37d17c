import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../cluster/cluster.ts';
import { targetWords } from '../../commands/words.ts';
import type { Scan } from '../../model/plan.ts';
import type { MarkdownOptions } from '../../render/markdown-inline.ts';
import { Problem } from '../../text/problem.ts';
import type { Repository } from '../repository.ts';
import { openIncident } from './choose.ts';
import { noteFinding } from './events.ts';
import { type Incident, isAbout } from './state.ts';
import { amendIncident, listIncidents } from './store.ts';
import { recheck } from './verify.ts';

/** Well inside GitHub's limit on creating content. The next scan opens the rest. */
const MOST_OPENED = 20;
const PAUSE = 1000;

const unresolved = (incidents: Incident[], uid: string) =>
  incidents.filter(({ state }) => state.cluster.uid === uid && state.stage !== 'resolved');

/** Resolves the open incidents whose targets have gone, and returns their numbers. */
export async function resolveGone(repository: Repository, cluster: Cluster, scan: Scan, options: MarkdownOptions) {
  const stuck = scan.findings.flatMap(({ targets }) => targets.map(({ target }) => target));
  const resolved: number[] = [];
  for (const incident of unresolved(await listIncidents(repository, 'open'), cluster.uid)) {
    if (isAbout(incident, cluster.uid, stuck)) continue;
    const outcome = await recheck(repository, cluster, incident, options).catch((error: unknown) => {
      // One incident whose target cannot be looked up stays open, and holds up no other.
      if (!(error instanceof Problem)) throw error;
    });
    if (outcome?.resolved) resolved.push(incident.number);
  }
  return resolved;
}

/** Gives each root cause an incident: the open one that has the cause or all of its targets, or else a new one. */
export async function openForFindings(repository: Repository, scan: Scan, options: MarkdownOptions) {
  const { cluster } = scan;
  const open = unresolved(await listIncidents(repository, 'open'), cluster.uid);
  const result = { opened: [] as number[], known: [] as number[], deferred: 0 };
  for (const finding of scan.findings.filter(({ targets }) => targets.length)) {
    const targets = finding.targets.map(({ target }) => target);
    const hasCause = ({ state }: Incident) => state.causes.some(({ key }) => key === finding.cause.key);
    const hasTargets = ({ state }: Incident) => {
      const held = new Set(state.targets.map(targetWords));
      return targets.every((target) => held.has(targetWords(target)));
    };
    const isSame = (incident: Incident) =>
      unresolved([incident], cluster.uid).length > 0 && (hasCause(incident) || hasTargets(incident));
    const event = noteFinding(scan, finding);
    const same = open.find(hasTargets) ?? open.findLast(isSame);
    if (same) {
      const covered = new Set(open.filter(hasCause).flatMap(({ state }) => state.targets.map(targetWords)));
      const isNews =
        !hasCause(same) || (!same.state.partial && targets.some((each) => !covered.has(targetWords(each))));
      if (isNews) await amendIncident(repository, same.number, event, options);
      if (![...result.opened, ...result.known].includes(same.number)) result.known.push(same.number);
    } else if (result.opened.length < MOST_OPENED) {
      if (result.opened.length) await sleep(PAUSE);
      const incident = await openIncident(repository, { cluster, targets, event, options }, isSame);
      open.unshift(incident);
      result.opened.push(incident.number);
    } else result.deferred++;
  }
  return result;
}
