import type { Target } from '../../commands/target.ts';
import { targetWords } from '../../commands/words.ts';
import type { Plan } from '../../model/plan.ts';
import type { MarkdownOptions } from '../../render/markdown-inline.ts';
import type { Repository } from '../repository.ts';
import { statusOf } from '../retry.ts';
import { hasTakenIn, takeIn } from './body.ts';
import { type IncidentEvent, newState } from './events.ts';
import { type Incident, isAbout } from './state.ts';
import { amendIncident, createIncident, readIncident } from './store.ts';
import { incidentTitle } from './views.ts';

export interface Subject {
  cluster: Plan['cluster'];
  targets: Target[];
  event: IncidentEvent;
  options: MarkdownOptions;
}

/** `isSame` recognises an incident that makes this one a duplicate. */
export function openIncident(repository: Repository, subject: Subject, isSame: (incident: Incident) => boolean) {
  const { cluster, targets, event, options } = subject;
  const title = incidentTitle(targets.map(targetWords), cluster.name);
  return createIncident(repository, { title, ...takeIn('', newState(cluster), event, options) }, isSame);
}

/**
 * The incident for a plan: the target's open one, else the issue to `adopt`, else a new one. `update` writes the event
 * into it, once the plan is posted. Undefined in a repository that has issues turned off.
 */
export async function incidentFor(repository: Repository, subject: Subject, related: Incident[], adopt?: number) {
  const { cluster, targets, event, options } = subject;
  const known = related.find(({ number }) => number === adopt) ?? related.at(-1);
  if (!known && adopt !== undefined && (await isAdoptable(repository, adopt, cluster.uid))) {
    return { number: adopt, update: () => amendIncident(repository, adopt, event, options, newState(cluster)) };
  }
  try {
    const { number, state } =
      known ?? (await openIncident(repository, subject, (each) => isAbout(each, cluster.uid, targets)));
    return {
      number,
      update: async () => hasTakenIn(state, event) || amendIncident(repository, number, event, options),
    };
  } catch (error) {
    if (statusOf(error) !== 410) throw error;
    return undefined;
  }
}

/** One cluster's run says nothing about another's incident. */
async function isAdoptable(repository: Repository, number: number, clusterUid: string): Promise<boolean> {
  const incident = await readIncident(repository, number);
  return !incident || incident.state.cluster.uid === clusterUid;
}
