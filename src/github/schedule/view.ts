import { aimed, byClusterName } from '../../render/choices.ts';
import { bullets, type Document, paragraph, section } from '../../render/document.ts';
import { fleetJson, type JsonOutput, sayWith } from '../../render/json/common.ts';
import { scanJson } from '../../render/json/lists.ts';
import { inComment } from '../../render/markdown.ts';
import { fleetSize, onCluster, scanView } from '../../render/scan.ts';
import type { Fleet } from '../../scan/fleet.ts';
import { count, t } from '../../text/text.ts';
import { incidentList } from '../incident/events.ts';
import type { ScheduledScan } from './scan.ts';

export function scheduledView(fleet: Fleet<ScheduledScan>, dashboard?: number): Document {
  const { clusters } = fleet;
  const incidents = (which: 'opened' | 'known' | 'resolved') => clusters.flatMap((each) => each.incidents[which]);
  const deferred = clusters.reduce((sum, each) => sum + each.incidents.deferred, 0);
  const lines = (which: 'previews' | 'finished') =>
    clusters.flatMap((each) => each[which].map((line) => onCluster(fleet, each, line)));
  return [
    ...scanView(fleet, byClusterName),
    ...incidentList('Opened', incidents('opened')),
    ...incidentList('Open already', incidents('known')),
    ...incidentList('Resolved, since the target has gone', incidents('resolved')),
    ...incidentList('Dashboard', dashboard ? [dashboard] : []),
    ...paragraph(deferred ? t`The next scan opens ${count(deferred, 'more incident')}.` : []),
    ...section('Previews', bullets(lines('previews'))),
    ...section('Approved automatically', bullets(lines('finished'))),
  ];
}

/** A repository that has one cluster gets that cluster's document, as `scan` by itself prints it. */
export function scheduledJson(fleet: Fleet<ScheduledScan>): JsonOutput {
  const say = sayWith({ request: inComment });
  function clusterJson(each: ScheduledScan) {
    const { incidents, previews, finished, ...scan } = aimed(each, byClusterName(each.cluster.name));
    return { ...scanJson(scan, say), incidents, previews: previews.map(say), finished: finished.map(say) };
  }
  const json = fleetJson('fleet-scan', fleet, clusterJson, say);
  return (fleetSize(fleet) === 1 && json.clusters[0]) || json;
}
