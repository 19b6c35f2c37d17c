import type { Logger } from 'probot';
import { surveyLeftovers } from '../../leftovers/survey.ts';
import type { Person } from '../../model/approval.ts';
import { withCluster } from '../cluster.ts';
import { logFailure } from '../failure.ts';
import { untickedIn } from '../incident/boxes.ts';
import { closeIfTicked, readIncident } from '../incident/store.ts';
import { accessOf } from '../people.ts';
import { loadPolicies } from '../policy.ts';
import type { IssueJson, Repository } from '../repository.ts';
import type { Settings } from '../settings.ts';
import { reconcile } from './reconcile.ts';

interface Edit {
  settings: Settings;
  log: Logger;
  repository: Repository;
  issue: IssueJson;
  sender: Person;
}

/**
 * Somebody has edited an incident. A new tick goes into the cluster's records, and a volume that has gone gets the box
 * for its disk before the incident can close.
 */
export async function afterEdit(edit: Edit, previousBody: string): Promise<void> {
  const { repository, issue, log } = edit;
  if (untickedIn(issue.body ?? '') < untickedIn(previousBody)) {
    // An incident can be closed while its cluster is down. The next check takes the ticks then.
    await reconcileEdited(edit).catch((error) => logFailure(log, 'Could not check the leftovers', error));
  }
  await closeIfTicked(repository, issue, previousBody);
}

async function reconcileEdited(edit: Edit): Promise<void> {
  const { repository, settings, issue, sender } = edit;
  if (!(await accessOf(repository, sender)).write) return;
  const [incident, policies] = await Promise.all([
    readIncident(repository, issue.number),
    loadPolicies(repository, settings.config),
  ]);
  const policy = policies.find(({ cluster }) => cluster === incident?.state.cluster.name);
  if (!incident || !policy) return;
  await withCluster(edit, policy, async (opened) =>
    reconcile(opened, await surveyLeftovers(opened.cluster), [incident], sender),
  );
}
