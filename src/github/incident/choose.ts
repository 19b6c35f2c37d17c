import type { RepositoryCluster } from '../cluster.ts';
import { statusOf } from '../retry.ts';
import { hasEvent } from './body.ts';
import { newState } from './events.ts';
import { type Incident, isAbout } from './state.ts';
import { amendIncident, type IncidentSubject, openIncident, readIncident } from './store.ts';

/**
 * The incident for a plan: the target's open one, else the issue to `adopt`, else a new one. `update` writes the event
 * into it, once the plan is posted. Undefined in a repository that has issues turned off.
 */
export async function incidentFor(
  opened: RepositoryCluster,
  subject: IncidentSubject,
  related: Incident[],
  adopt?: number,
) {
  const { repository, cluster } = opened;
  const { targets, event } = subject;
  const known = related.find(({ number }) => number === adopt) ?? related.at(-1);
  if (!known && adopt !== undefined) {
    // One cluster's run says nothing about another's incident.
    const incident = await readIncident(repository, adopt);
    if (!incident || incident.state.cluster.uid === cluster.uid) {
      return { number: adopt, update: () => amendIncident(opened, adopt, event, newState(cluster)) };
    }
  }
  try {
    const { number, state } =
      known ?? (await openIncident(opened, subject, (each) => isAbout(each, cluster.uid, targets)));
    return { number, update: async () => hasEvent(state, event) || amendIncident(opened, number, event) };
  } catch (error) {
    if (statusOf(error) !== 410) throw error;
    return undefined;
  }
}
