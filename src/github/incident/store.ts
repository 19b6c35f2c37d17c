import { uniqueBy } from '../../collections.ts';
import { alert, type Document } from '../../render/document.ts';
import type { Target } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { expected, Problem, t } from '../../text/text.ts';
import { createOnce, type GitHub, statusOf } from '../client.ts';
import type { RepositoryCluster } from '../cluster.ts';
import { gitHubProblem } from '../failure.ts';
import { createLabels, newestIssues, readIssue, touchedIssues } from '../issues.ts';
import { INCIDENT_LABEL, type IssueJson, type Repository } from '../repository.ts';
import { hasEvent, withEvent } from './body.ts';
import { untickedIn } from './boxes.ts';
import { type IncidentEvent, incidentTitle, newState } from './events.ts';
import { type Incident, type IncidentState, incidentIn, isAbout, labelsFor, labelsOf } from './state.ts';

/** Newest first. Of several readings of one issue, the first counts. */
const incidentsIn = (issues: IssueJson[]) =>
  uniqueBy(issues, ({ number }) => number)
    .flatMap((issue) => incidentIn(issue) ?? [])
    .sort((a, b) => b.number - a.number);

/** GitHub's search lags much further behind than this. */
const listLabelled = ({ github, where }: Repository, state: 'open' | 'all') =>
  github.paginate(github.rest.issues.listForRepo, { ...where, state, labels: INCIDENT_LABEL, per_page: 100 });

/** The incidents in some listings, and those that the listings may not show yet. */
async function withLatest(repository: Repository, ...listings: Promise<IssueJson[]>[]): Promise<Incident[]> {
  return incidentsIn((await Promise.all([touchedIssues(repository), newestIssues(repository), ...listings])).flat());
}

/** Newest first. */
export async function listIncidents(repository: Repository, state: 'open' | 'all'): Promise<Incident[]> {
  return (await withLatest(repository, listLabelled(repository, state))).filter(({ open }) => open || state === 'all');
}

/** Every open incident and the last hundred closed ones, at a cost that does not grow with the years. */
export function recentIncidents(repository: Repository): Promise<Incident[]> {
  const { github, where } = repository;
  const closed = github.rest.issues.listForRepo({ ...where, state: 'closed', labels: INCIDENT_LABEL, per_page: 100 });
  return withLatest(
    repository,
    listLabelled(repository, 'open'),
    closed.then(({ data }) => data),
  );
}

/** Those of some listed incidents that are open and pass a test, as they are now. */
async function stillOpen(repository: Repository, listed: Incident[], test: (incident: Incident) => boolean) {
  const isWanted = (incident?: Incident): incident is Incident => !!incident?.open && test(incident);
  const fresh = await Promise.all(listed.filter(isWanted).map(({ number }) => readIncident(repository, number)));
  return fresh.filter(isWanted);
}

/** Those of some listed incidents that are open and about any of the targets, as they are now. */
export const openAbout = ({ repository, cluster }: RepositoryCluster, listed: Incident[], targets: Target[]) =>
  stillOpen(repository, listed, (each) => isAbout(each, cluster.uid, targets));

const updateIssue = (
  { github, where }: Repository,
  issue_number: number,
  fields: Partial<Parameters<GitHub['rest']['issues']['update']>[0]>,
) => github.rest.issues.update({ ...where, issue_number, ...fields });

/** An edit that names no field, and so cannot overwrite anybody's. It fails wherever a report could not be added. */
export async function requireEditable(repository: Repository, { number }: Incident): Promise<void> {
  // Without `data`, Octokit would send no body at all, which GitHub refuses.
  await updateIssue(repository, number, { data: {} });
}

export async function readIncident(repository: Repository, number?: number): Promise<Incident | undefined> {
  const issue = number === undefined ? undefined : await readIssue(repository, number);
  return issue && incidentIn(issue);
}

interface IncidentSubject {
  targets: Target[];
  event: IncidentEvent;
}

/**
 * Opens an incident, and returns the oldest open one that `isSame`. Listing and creating is not atomic, so the later
 * of two that were opened together closes itself.
 */
export async function openIncident(
  { repository, cluster, policy }: RepositoryCluster,
  { targets, event }: IncidentSubject,
  isSame: (incident: Incident) => boolean,
): Promise<Incident> {
  const title = incidentTitle(targets.map(targetWords), cluster.name);
  const { body, state } = withEvent('', newState(cluster), event, policy.printing);
  const { github, where } = repository;
  async function oldest(known?: number) {
    const issues = await Promise.all([newestIssues(repository, known), listLabelled(repository, 'open')]);
    const earlier = incidentsIn(issues.flat()).filter(({ number }) => number !== known);
    return (await stillOpen(repository, earlier, isSame)).at(-1);
  }
  const labels = labelsFor(state, []);
  await createLabels(repository, labels);
  const created = await createOnce(async () => {
    const { data } = await github.rest.issues.create({ ...where, title, body, labels });
    const incident = incidentIn(data);
    if (incident) return incident;
    // It could never be found again, so every request would leave another one open.
    await updateIssue(repository, data.number, dropped);
    throw new Problem(t`GitHub opened issue ${data.number} without its labels. Use a token that has write access.`);
  }, oldest);
  const first = await oldest(created.number);
  if (!first || first.number >= created.number) return created;
  const duplicate = { body: `Duplicate of #${first.number}`, labels: [] };
  await updateIssue(repository, created.number, { ...duplicate, ...dropped });
  return first;
}

/** Adds an event to an incident, or with `initial` makes an issue one. Closes it when nothing is left to do. */
export async function amendIncident(
  { repository, policy }: Omit<RepositoryCluster, 'cluster'>,
  number: number,
  event: IncidentEvent,
  initial?: IncidentState,
) {
  // Read just before the write, since GitHub has no conditional update and people edit the body too.
  const issue = await readIssue(repository, number);
  const before = (issue && incidentIn(issue)?.state) ?? initial;
  if (!issue || !before || hasEvent(before, event)) return;
  const { body, state } = withEvent(issue.body ?? '', before, event, policy.printing);
  const finished = state.stage === 'resolved' && !untickedIn(body);
  const reopen = !!initial || untickedIn(body) > untickedIn(issue.body ?? '');
  await updateIssue(repository, number, {
    body,
    labels: labelsFor(state, labelsOf(issue)),
    ...(finished ? closed : reopen && { state: 'open' }),
  });
}

const dropped = { state: 'closed', state_reason: 'not_planned' } as const;
const closed = { state: 'closed', state_reason: 'completed' } as const;

/** Only the edit that ticks the last box closes it, so an incident that someone has reopened can still be edited. */
export async function closeIfTicked(repository: Repository, edited: IssueJson, previousBody: string): Promise<void> {
  if (!untickedIn(previousBody) || untickedIn(edited.body ?? '')) return;
  const issue = await readIssue(repository, edited.number);
  if (!issue || incidentIn(issue)?.state.stage !== 'resolved' || untickedIn(issue.body ?? '')) return;
  await updateIssue(repository, issue.number, closed);
}

interface Chosen {
  /** Absent when none could be opened. The `remarks` then say why, unless the repository has issues turned off. */
  number?: number;
  remarks?: Document;
  /** Writes the event into it, once the plan is posted. */
  update(): Promise<unknown>;
}

/** For `catch`. A plan or a report matters more than its incident, and is posted with this warning. */
export function notRecorded(error: unknown): Document {
  const { text } = gitHubProblem(error) ?? expected(error);
  return alert('warning', [t`No incident records this. ${text}`]);
}

/** The incident for a plan: the target's open one, else the issue to `adopt`, else a new one. */
export async function incidentFor(
  opened: RepositoryCluster,
  subject: IncidentSubject,
  related: Incident[],
  adopt?: number,
): Promise<Chosen> {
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
    return { remarks: statusOf(error) === 410 ? [] : notRecorded(error), update: () => Promise.resolve() };
  }
}
