import { logins, supersedes, whyWithdrawn } from '../../engine/approval/quorum.ts';
import type { Ticket } from '../../engine/approval/types.ts';
import { cancelPlan } from '../../records/journal.ts';
import { readRecord } from '../../records/records.ts';
import type { RunRecord } from '../../records/types.ts';
import { inline, issue, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { cancellation } from '../../render/run.ts';
import { Problem, type Text, t } from '../../text/text.ts';
import { unlessLocked } from '../client.ts';
import type { ClusterRequest, PlanRequest } from '../cluster.ts';
import { logFailure } from '../failure.ts';
import type { Incident } from '../incident/state.ts';
import { listIncidents, openAbout, readIncident } from '../incident/store.ts';
import { notesOf, type Thread } from '../thread.ts';
import { plansAround } from './find.ts';
import { type PostedPlan, plansIn } from './store.ts';

/** The cluster's record says so too, unless the cluster could not be written to. */
export async function withdrawal({ id, thread }: PostedPlan, record?: RunRecord): Promise<Text | undefined> {
  if (record?.cancelled) return cancellation(record);
  return whyWithdrawn(id, notesOf(await thread.comments(), 'withdrawal'), await plansIn(thread));
}

/** Those of the plans that a new one replaces. Asking for a plan never stops a run. */
export async function predecessors({ cluster, policy }: ClusterRequest, plans: PostedPlan[], newer: Ticket) {
  const found: PostedPlan[] = [];
  for (const plan of plans) {
    if (!supersedes(newer, plan, policy, Date.now()) || (await withdrawal(plan))) continue;
    const { id } = plan;
    const record = await readRecord(cluster, id);
    const outcome = record?.attempts.at(-1)?.outcome;
    if (outcome === 'running') {
      throw new Problem(
        t`Plan ${id} for this target is running now. Wait for its report, or stop it with ${`/unstick cancel ${id}`}.`,
      );
    }
    if (!record?.cancelled && outcome !== 'done') found.push(plan);
  }
  return found;
}

/** Records it in the cluster, so that deleting a comment cannot revive the plan. */
export function recordWithdrawal({ cluster, person }: ClusterRequest, plan: PostedPlan, supersededBy?: string) {
  const asked = { ticket: plan.ticket, source: plan.thread.url, requestedBy: logins(plan.requesters) };
  return cancelPlan(cluster, asked, person.login, supersededBy);
}

/** The cluster hears of all of them first, so that trouble with GitHub leaves none standing. */
export async function supersede(
  request: ClusterRequest,
  older: PostedPlan[],
  successor: { id: string; thread: Thread },
) {
  // A dead webhook can block the record. The signed comments still say it.
  const complain = (error: unknown) =>
    logFailure(request.log, 'Could not record a superseded plan in the cluster', error);
  const records = await Promise.all(older.map((old) => recordWithdrawal(request, old, successor.id).catch(complain)));
  for (const [at, { id, thread }] of older.entries()) {
    const record = records[at];
    if (record && !record.cancelled) {
      const sequel =
        record.attempts.at(-1)?.outcome === 'running'
          ? t`Its run goes on: wait for its report, or stop it with ${`/unstick cancel ${id}`}.`
          : t`It is done.`;
      const text = t`Plan ${id} began to run before plan ${successor.id} could supersede it. ${sequel}`;
      await successor.thread.post(markdown(paragraph(text)), { kind: 'reply', key: `overtaken:${id}:${successor.id}` });
    } else if (thread.number !== successor.thread.number) {
      const text = inline`Plan ${id} is superseded by plan ${successor.id} in ${issue(successor.thread.number)}.`;
      const note = { key: `withdrawal:${id}`, id, by: request.person.login, supersededBy: successor.id };
      await thread.post(markdown(paragraph(text)), { kind: 'withdrawal', ...note }).catch(unlessLocked);
    }
  }
}

/** The plan's own incident. If that is not open any more, a later plan for the target has opened another. */
async function incidentsOf(request: PlanRequest): Promise<Incident[]> {
  const { repository, plan } = request;
  const own = await readIncident(repository, plan.incident);
  if (own?.open) return [own];
  const open = await listIncidents(repository, 'open');
  const later = await openAbout(request, open, plan.ticket.targets);
  return own ? [own, ...later] : later;
}

/** A later plan cannot name one that was being posted at the same time, or that GitHub did not list yet. */
export async function requireLatest(request: PlanRequest, record?: RunRecord): Promise<void> {
  // A new plan neither stops a run nor undoes one.
  if (record?.attempts.some(({ outcome }) => outcome === 'done' || outcome === 'running')) return;
  const { plan, policy } = request;
  const successor = (await plansAround(request, await incidentsOf(request))).findLast(
    ({ head, barred, ticket }) =>
      head.id > plan.head.id && barred !== 'forecast' && supersedes(ticket, plan, policy, Date.now()),
  );
  if (!successor) return;
  await supersede(request, [plan], successor);
  throw new Problem(t`Plan ${plan.id} was superseded by plan ${successor.id}. It cannot be approved.`);
}
